// The one translation unit, so that nvcc reads CUDA's headers once for each architecture.
#include "coins.cu"
#include "gemm.cu"
#include "jacobian.cu"
#include "layout.cu"
#include "map.cu"
#include "norm.cu"
#include "rows.cu"
#include "tensors.cu"
