// Per-pixel arithmetic of the surface inspector. Static, so that each instruction set keeps its
// own.
#pragma once

#include <math.h>

namespace flawline::simd {

static inline float corrected(float pixel, float gain, float offset) {
  return pixel * gain + offset;
}

// The network's input, from a pixel's distance to the background in noise deviations. The root
// keeps both faint scratches and the shapes of bright bubbles within reach of 8-bit arithmetic.
static inline float network_input(float deviations) {
  const float size = fabsf(deviations);
  return copysignf(0.25f * (sqrtf(1 + (size < 120 ? size : 120)) - 1), deviations);
}

}  // namespace flawline::simd
