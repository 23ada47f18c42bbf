"""The analyses that the figures run on counts and imputations."""
