"""Compiling with Numba."""

from numba import njit

# For a function that Python calls.
kernel = njit(cache=True, error_model="numpy", no_cfunc_wrapper=True)
# For one that only compiled code may call. It is stored inside its callers, and compiles sooner.
inner = njit(error_model="numpy", no_cfunc_wrapper=True, no_cpython_wrapper=True)
