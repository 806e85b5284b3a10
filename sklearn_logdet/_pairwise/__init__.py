"""The public functions, the sources of divergences, and the neighbour search."""
