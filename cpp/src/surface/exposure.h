// Accounts for every pixel of a scan: inspected, beside the part, or taken in implausible light.
#pragma once

#include <map>

#include "surface/background.h"

namespace flawline::surface {

class Exposure {
 public:
  Exposure(const Scan& scan, const Cells& cells, const Outline& outline,
           const Background& background);

  // False if the band cannot be inspected at all.
  bool add_band(int band);
  // Sets the evidence's pixel counts and doubt.
  void conclude(Evidence& evidence) const;

  // Of the whole scan, for learning.
  double dark_share() const { return wanted_ > 0 ? dark_ / wanted_ : 0; }
  double mean_noise() const { return noise_pixels_ > 0 ? noise_sum_ / noise_pixels_ : 0; }

 private:
  bool columns_match(int band) const;
  const char* fault(float level, float noise) const;

  const Scan& scan_;
  const Cells& cells_;
  const Outline& outline_;
  const Background& background_;
  // What the calibration expects each column to differ from its neighbours by.
  std::vector<float> column_pattern_;
  double wanted_ = 0, dark_ = 0, noise_sum_ = 0, noise_pixels_ = 0;
  std::map<std::string, double> faults_;
};

}  // namespace flawline::surface
