"""One writer for each result format."""
