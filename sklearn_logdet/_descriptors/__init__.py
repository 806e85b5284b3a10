"""Transformers from signals, tables, tensors and images to descriptors."""
