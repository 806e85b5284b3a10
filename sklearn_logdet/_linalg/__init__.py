"""Linear algebra on stacks of matrices: arrays in, arrays out."""
