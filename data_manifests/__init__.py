"""Data, not logic: a manifest for each data set, the published numbers and the marker tables."""
