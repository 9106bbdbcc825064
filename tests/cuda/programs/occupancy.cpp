// occupancy SM THREADS REGISTERS STATIC_BYTES DYNAMIC_BYTES
// Prints how many blocks of such a kernel fit on one SM, by NVIDIA's own calculator.
#include <cuda_occupancy.h>

#include <cstdio>
#include <cstdlib>

#include "../../standin/settings.h"

int main(int, char** arguments) {
    auto number = [&](int place) { return atoi(arguments[place]); };
    int sm = number(1);
    cudaOccDeviceProp card;
    card.computeMajor = sm / 10, card.computeMinor = sm % 10;
    card.maxThreadsPerBlock = 1024, card.warpSize = 32, card.numSms = 1;
    card.maxThreadsPerMultiprocessor = sm == 75 ? 1024 : sm == 86 || sm == 89 || sm == 120 ? 1536 : 2048;
    card.regsPerBlock = card.regsPerMultiprocessor = 65536;
    // From Ampere on, the driver keeps a kilobyte of each block's shared memory.
    card.reservedSharedMemPerBlock = sm >= 80 ? 1024 : 0;
    card.sharedMemPerBlock = standin::DEFAULT_SHARED;
    card.sharedMemPerBlockOptin = standin::shared_kilobytes(sm) << 10;
    card.sharedMemPerMultiprocessor = card.sharedMemPerBlockOptin + card.reservedSharedMemPerBlock;
    cudaOccFuncAttributes kernel;
    kernel.maxThreadsPerBlock = number(2), kernel.numRegs = number(3), kernel.sharedSizeBytes = number(4);
    kernel.shmemLimitConfig = FUNC_SHMEM_LIMIT_OPTIN, kernel.maxDynamicSharedSizeBytes = number(5);
    kernel.numBlockBarriers = 1;
    cudaOccDeviceState state;
    cudaOccResult result;
    if (cudaOccMaxActiveBlocksPerMultiprocessor(&result, &card, &kernel, &state, number(2), number(5))) return 1;
    printf("%d\n", result.activeBlocksPerMultiprocessor);
}
