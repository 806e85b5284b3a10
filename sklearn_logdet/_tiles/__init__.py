"""Running any function of pairs over many pairs, a tile at a time."""
