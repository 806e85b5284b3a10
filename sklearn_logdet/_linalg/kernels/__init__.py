"""Numba kernels that put one matrix in each SIMD lane, or spread a large one over all lanes.

Nothing here is imported until a job is large enough to repay it: see `..backends`.
"""
