// What is compiled ahead of time: the products' tiles, and the epilogues and maps that have code of
// their own. build.rs reads these lists too, so one more line here is all that a new entry takes.
// Whatever matches no line runs on the interpreter, and tests/cuda/forms.rs prints the line that a
// large product or map of the built-in recipes lacks.
#pragma once

// Rows, columns, the blocks that should share an SM, and the stages of cp.async. Smallest first.
#define FOR_EACH_TILE(TILE) \
    TILE(64, 64, 4, 4) \
    TILE(128, 128, 2, 3)

// The product's own output; its tail, and the tail's function, input and output; and the other array
// of its column dots. Every form also takes a scale and an optional f32 addend, and an update keeps
// its 16-bit copy if it has one.
#define FOR_EACH_EPILOGUE(EPILOGUE) \
    EPILOGUE(Wide, None, Identity, Absent, Absent, Absent) \
    EPILOGUE(Narrow, None, Identity, Absent, Absent, Absent) \
    EPILOGUE(Absent, Adam, Identity, Absent, Absent, Absent) \
    EPILOGUE(Absent, Sgd, Identity, Absent, Absent, Absent) \
    EPILOGUE(Wide, RowDots, Identity, Absent, Wide, Absent) \
    EPILOGUE(Narrow, RowDots, Identity, Wide, Wide, Absent) \
    EPILOGUE(Narrow, None, Identity, Absent, Absent, Narrow) \
    EPILOGUE(Absent, MultiplyAdd, Identity, Wide, Narrow, Narrow)

// A name, the kernel that it specialises, and the formula: the output, then terms that are products
// of factors. `n` is narrow, `w` is wide, and `l` is one value for a whole row. Factors stand
// in that order, and any of them may repeat its rows.
#define FOR_EACH_MAP(MAP) \
    MAP(map_narrow, map, "n=w") \
    MAP(map_scale, map, "n=nw") \
    MAP(map_scale_rows, map, "n=wl") \
    MAP(map_mask, map, "n=ww") \
    MAP(sum_across_dots, sum_across, "w=ww") \
    MAP(sum_down_rows, sum_down, "w=nl") \
    MAP(sum_down_parts, sum_down, "w=w") \
    MAP(sum_down_scaled_parts, sum_down, "w=wl")
