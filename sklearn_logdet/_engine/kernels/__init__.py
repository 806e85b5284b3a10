"""Numba kernels that put one matrix, or one pair of matrices, in each SIMD lane.

Nothing here is imported until a job is large enough to repay it: see `..backends`.
"""
