// Without a calibration, haze that is too wide to be a stain becomes part of the background. But a
// lamp and a lens give one smooth hump of light: its logarithm is concave, across the scan and
// along it. Where the background sags under its own hull, the cause may be on the glass.
#pragma once

#include <string>

#include "surface/background.h"

namespace flawline::surface {

class Shading {
 public:
  Shading(const Cells& cells, const Background& background);

  // Takes the next band, whose background must be settled.
  void add_band(int band);
  // At the scan's end. Empty if lighting explains the whole background.
  std::string doubt();

 private:
  struct Sample {
    float place;         // pixels along a row or column
    float level, slack;  // grey levels
  };
  struct Sag {
    float share = 0;  // of the light
    int x = 0, y = 0;
  };

  bool shows_glass(int row, int column) const;
  float slack_at(int row, int column) const;
  void look_across(int row);
  void look_along(size_t lane);
  // Its share, and its place among the samples.
  static std::pair<float, int> deepest_sag(const std::vector<Sample>& samples);
  int column_of(size_t lane) const;

  const Cells& cells_;
  const Background& background_;
  std::vector<std::vector<Sample>> lanes_;  // the recent levels of some columns
  Sag deepest_;
};

}  // namespace flawline::surface
