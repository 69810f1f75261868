"""What a model says: adjusted means, their contrasts, and marginal effects."""
