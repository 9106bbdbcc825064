// A stand-in for libcuda.so that runs kernels on the CPU. scripts/emulate builds it.
// It is one translation unit, as that compiles fastest.
#include "api_cards.h"
#include "api_graphs.h"
#include "api_kernels.h"
#include "api_memory.h"
#include "api_streams.h"
#include "warps.h"
