#pragma once

#include <array>
#include <vector>

namespace flawline::surface {

// A quadratic surface through most of some levels: the light, without the stains.
class Trend {
 public:
  struct Sample {
    float x, y, level;  // x and y within about -1 to 1
  };

  // Residuals under `negligible` need no robust fit.
  Trend(const std::vector<Sample>& samples, float negligible);
  float at(float x, float y) const {
    return terms_[0] + x * (terms_[1] + terms_[3] * x + terms_[4] * y) +
           y * (terms_[2] + terms_[5] * y);
  }
  float scatter() const { return scatter_; }  // robust, of the samples around it

 private:
  void fit(const std::vector<Sample>& samples, const std::vector<float>& misses, float reach);
  std::vector<float> misses(const std::vector<Sample>& samples) const;

  std::array<float, 6> terms_{};
  float scatter_ = 0;
};

}  // namespace flawline::surface
