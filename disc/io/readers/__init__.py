"""One reader for each kind of container. Each returns a `Source`."""
