// The optimisers' rules, for the update kernel and for a GEMM's epilogue.
#pragma once

#include "arrays.cuh"

constexpr float MOMENTUM = 0.9f;
constexpr float ADAM_SECOND_DECAY = 0.999f;
constexpr float ADAM_EPSILON = 1e-8f;

DEVICE void update_quad(const Update& update, int index, int count, const Quad& value) {
    if (update.guard && *update.guard != 0.0f) return;
    Quad state = load_quad(update.state, index, count);
    if (update.rule == Rule::Blend) {
        FOR_QUAD(lane) state.at[lane] = update.keep * state.at[lane] + update.take * value.at[lane];
    } else {
        const Quad rates = load_quad(floats(update.rates), 0, QUAD);
        const float rate = rates.at[0], correction = rates.at[1], unscale = rates.at[2], decay = rates.at[3];
        Quad gradient, first = load_quad(floats(update.first_moment), index, count);
        FOR_QUAD(lane) gradient.at[lane] = value.at[lane] * unscale + decay * state.at[lane];
        if (update.rule == Rule::Sgd) {
            FOR_QUAD(lane) {
                first.at[lane] = MOMENTUM * first.at[lane] + gradient.at[lane];
                state.at[lane] -= rate * first.at[lane];
            }
        } else {
            Quad second = load_quad(floats(update.second_moment), index, count);
            FOR_QUAD(lane) {
                const float g = gradient.at[lane];
                first.at[lane] = MOMENTUM * first.at[lane] + (1.0f - MOMENTUM) * g;
                second.at[lane] = ADAM_SECOND_DECAY * second.at[lane] + (1.0f - ADAM_SECOND_DECAY) * g * g;
                state.at[lane] -= rate * first.at[lane] / (sqrtf(second.at[lane]) * correction + ADAM_EPSILON);
            }
            store_quad(floats(update.second_moment), index, count, second);
        }
        store_quad(floats(update.first_moment), index, count, first);
    }
    store_quad(update.state, index, count, state);
    if (update.copy.data) store_quad(update.copy, index, count, state);
}
