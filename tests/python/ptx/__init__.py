"""An interpreter for the PTX of the tensor-core kernels. test_ptx.py runs it."""
