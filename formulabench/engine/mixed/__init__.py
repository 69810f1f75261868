"""Mixed models, from the cross-products of their columns: the algebra, the search, and the two likelihoods."""
