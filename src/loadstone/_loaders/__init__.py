"""Models of the systems' loaders. They know no framework and no cause."""
