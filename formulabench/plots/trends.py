"""Pictures of a trend."""
