"""The Alpha-Beta log-det divergence with its centroid, maps and bounds."""
