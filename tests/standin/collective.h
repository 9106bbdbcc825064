// The meeting of a warp's lanes. It is inlined into the kernels, as it is their hottest path.
#pragma once

#include "interface.h"

namespace standin {

inline Lane& my_lane() { return block.lanes[block.current->number % unsigned(WARP)]; }

// Each lane hands over to the next. The last computes for all, and hands back to the first.
__attribute__((no_sanitize("thread"))) inline const uint32_t* take_part(Collective* collective) {
    Fiber *me = block.current, *next = me + 1;
    if (block.arrived++ == 0) block.collective = collective;
    if (block.collective != collective) diverged();
    if (me->ends_warp) {
        if (block.arrived != WARP) diverged();
        collective(block.lanes, block.results);
        block.arrived = 0;
        next = me->first_of_warp;
    }
    if (next->exited) diverged();
    block.current = next;
    switch_stacks(&me->stack_pointer, next->stack_pointer);
    return block.results[block.current->number % unsigned(WARP)];
}

}  // namespace standin
