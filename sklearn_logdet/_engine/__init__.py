"""Factor each sample once, cut the pairs into tiles, and reduce each tile as it is made."""
