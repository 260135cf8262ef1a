"""Which column holds what, and its cells as values of known units."""
