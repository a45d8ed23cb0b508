#pragma once

#include <array>

#include "simd/ops.h"
#include "simd/pixel_math.h"

namespace flawline::surface {

// A quadratic surface through most of some levels: the light, without the stains.
class Trend {
 public:
  class Samples {
   public:
    static constexpr int kMost = 1152;
    // x and y lie within about -1 to 1.
    void add(float x, float y, float level) {
      x_[size_] = x, y_[size_] = y, levels_[size_++] = level;
    }
    int size() const { return size_; }

   private:
    friend Trend;
    alignas(64) float x_[kMost], y_[kMost], levels_[kMost];
    int size_ = 0;
  };

  // Residuals under `negligible` need no robust fit.
  Trend(const simd::SurfaceOps& ops, Samples& samples, float negligible);
  float at(float x, float y) const { return simd::quadratic(terms_.data(), x, y); }
  float scatter() const { return scatter_; }  // robust, of the samples around it

 private:
  void fit(const simd::SurfaceOps& ops, const simd::TrendSamples& samples, const float* misses,
           float reach);

  std::array<float, simd::kTrendTerms> terms_{};
  float scatter_ = 0;
};

}  // namespace flawline::surface
