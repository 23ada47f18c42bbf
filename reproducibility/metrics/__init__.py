"""The scores of the two papers."""
