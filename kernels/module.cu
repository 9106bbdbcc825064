// The one translation unit, so that nvcc reads CUDA's headers once for each architecture.
#include "flag.cu"
