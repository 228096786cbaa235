"""Forests and lattices: the packed graph, the passes over it, and the search space that they make."""
