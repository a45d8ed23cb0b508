// Per-pixel arithmetic of the surface inspector, for the CPU and for CUDA.
#pragma once

// Static, so that each instruction set keeps its own.
#ifdef __CUDACC__
#define FLAWLINE_SHARED static inline __device__
#else
#include <math.h>
#define FLAWLINE_SHARED static inline
#endif

namespace flawline::simd {

FLAWLINE_SHARED float corrected(float pixel, float gain, float offset) {
  return pixel * gain + offset;
}

FLAWLINE_SHARED float between(float from, float to, float share) {
  return from + share * (to - from);
}

// With the terms 1, x, y, xx, xy and yy.
FLAWLINE_SHARED float quadratic(const float* terms, float x, float y) {
  return terms[0] + x * (terms[1] + terms[3] * x + terms[4] * y) + y * (terms[2] + terms[5] * y);
}

// The network's input; `scale` is one over the noise. The root keeps both faint scratches and the
// shapes of bright bubbles within reach of 8-bit arithmetic. An unknown background is NaN.
FLAWLINE_SHARED float network_input(float pixel, float background, float scale) {
  const float deviations = (pixel - background) * scale, size = fabsf(deviations);
  const float root = copysignf(0.25f * (sqrtf(1 + (size < 120 ? size : 120)) - 1), deviations);
  return background == background ? root : 0;
}

}  // namespace flawline::simd
