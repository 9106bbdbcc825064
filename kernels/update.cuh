// The optimisers' rules, for the update kernel and for a product's epilogue.
#pragma once

#include "arrays.cuh"

constexpr float MOMENTUM = 0.9f;
constexpr float ADAM_SECOND_DECAY = 0.999f;
constexpr float ADAM_EPSILON = 1e-8f;

DEVICE bool is_blocked(const Update& update, int member) {
    // As a loop, since reading both guards at once makes a product's kernel spill registers.
#pragma unroll 1
    for (const float* guard : update.guards) {
        if (guard && guard[member] != 0.0f) return true;
    }
    return false;
}

struct Rates {
    float rate, correction, unscale, decay;
};

DEVICE Rates read_rates(const Update& update, Rule rule, int member) {
    if (rule == Rule::Blend) return {};
    const Quad rates = load_whole<QUAD>(floats(update.rates), member * QUAD);
    return {rates.at[0], rates.at[1], rates.at[2], rates.at[3]};
}

// Four values of a state, with their moments. Reading is a step of its own, so that a caller can
// have the loads of several quads in flight before it changes the first. `rule` is passed beside
// `update` so that it can be a constant.
template <Storage STATE, Storage COPY, Type NARROW = Type::F32>
struct UpdatedQuad {
    using State = Access<STATE, QUAD>;

    Quad state, first, second;

    DEVICE void read(const Update& update, Rule rule, int index, int count) {
        state = State::read(floats(static_cast<float*>(update.state.data)), index, count);
        if (rule != Rule::Blend) first = State::read(floats(update.first_moment), index, count);
        if (rule == Rule::Adam) second = State::read(floats(update.second_moment), index, count);
    }

    DEVICE void change(const Update& update, Rule rule, const Rates& rates, const Quad& value) {
        if (rule == Rule::Blend) {
            FOR_QUAD(lane) state.at[lane] = fmaf(update.keep, state.at[lane], update.take * value.at[lane]);
            return;
        }
        FOR_QUAD(lane) {
            const float gradient = fmaf(value.at[lane], rates.unscale, rates.decay * state.at[lane]);
            float step;
            if (rule == Rule::Sgd) {
                step = first.at[lane] = fmaf(MOMENTUM, first.at[lane], gradient);
            } else {
                first.at[lane] = fmaf(MOMENTUM, first.at[lane], (1.0f - MOMENTUM) * gradient);
                second.at[lane] = fmaf(ADAM_SECOND_DECAY, second.at[lane], (1.0f - ADAM_SECOND_DECAY) * gradient * gradient);
                step = quick_divide(first.at[lane], fmaf(quick_sqrt(second.at[lane]), rates.correction, ADAM_EPSILON));
            }
            state.at[lane] = fmaf(-rates.rate, step, state.at[lane]);
        }
    }

    DEVICE void write(const Update& update, Rule rule, int index, int count) const {
        State::write(floats(static_cast<float*>(update.state.data)), index, count, state);
        if (rule != Rule::Blend) State::write(floats(update.first_moment), index, count, first);
        if (rule == Rule::Adam) State::write(floats(update.second_moment), index, count, second);
        if (COPY != Storage::Absent && update.copy.data) Access<COPY, QUAD, NARROW>::write(update.copy, index, count, state);
    }
};
