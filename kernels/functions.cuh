// The elementwise functions. NaN passes through all but the step, so that a fault stays visible.
#pragma once

#include "arrays.cuh"

constexpr float NORM_EPSILON = 1e-5f;

struct Mish {
    float value, slope, curve;
};

// One exponential gives all three: tanh(softplus(x)) = n / (n + 2), where n = eˣ(eˣ + 2).
DEVICE Mish mish(float x) {
    const float bounded = x < -105.0f ? -105.0f : (x > 40.0f ? 40.0f : x);
    const float power = expf(bounded);
    const float n = power * (power + 2.0f);
    const float reciprocal = 1.0f / (n + 2.0f);
    const float gate = n * reciprocal;
    const float sigmoid = power / (1.0f + power);
    const float gate_slope = 2.0f * reciprocal * (1.0f + gate) * sigmoid;
    return {x * gate, gate + bounded * gate_slope,
            gate_slope * (2.0f + bounded * (1.0f - sigmoid - 2.0f * gate * sigmoid))};
}

DEVICE float evaluate(Function function, float x) {
    switch (function) {
        case Function::Identity: return x;
        case Function::Square: return x * x;
        case Function::Sqrt: return x <= 0.0f ? 0.0f : sqrtf(x);
        case Function::Rsqrt: return x <= 0.0f ? 0.0f : 1.0f / sqrtf(x);
        case Function::Exp: return expf(x);
        case Function::Softplus: return (x < 0.0f ? 0.0f : x) + log1pf(expf(-fabsf(x)));
        case Function::Sigmoid: return 1.0f / (1.0f + expf(-x));
        case Function::Relu: return x < 0.0f ? 0.0f : x;
        case Function::Step: return x > 0.0f ? 1.0f : 0.0f;
        case Function::Mish: return mish(x).value;
        case Function::MishSlope: return mish(x).slope;
        case Function::MishCurve: return mish(x).curve;
    }
    return x;
}

// The interpreters share one copy of all the functions.
DEVICE_CALL float look_up_and_evaluate(Function function, float x) { return evaluate(function, x); }

// For a function that is known only as the kernel runs.
DEVICE Quad apply(Function function, Quad quad) {
    if (function == Function::Square) {
        FOR_QUAD(lane) quad.at[lane] *= quad.at[lane];
    } else if (function != Function::Identity) {
        FOR_QUAD(lane) quad.at[lane] = look_up_and_evaluate(function, quad.at[lane]);
    }
    return quad;
}
