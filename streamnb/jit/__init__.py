"""Compile kernels with numba, and keep their machine code between runs."""
