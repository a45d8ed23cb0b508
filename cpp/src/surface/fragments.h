// What detection hands to linking and measurement. Nothing after it reads pixels.
#pragma once

#include <vector>

#include "base/defect.h"
#include "base/vec.h"
#include "surface/geometry.h"

namespace flawline::surface {

// A bin that stands out together with its neighbours.
struct SpotBin {
  int x, y;         // in bins
  float strength;   // signed; a spot needs a bin beyond 1
  float noise;      // of a pixel, in grey levels
  float pixels[4];  // less the background, row by row
};

// A bin on the crest of a line.
struct RidgePoint {
  Vec at;
  Vec direction;
  float strength;  // of the 15-bin sum along the line, in its own deviations; signed
  float crest;     // the bin alone, in its deviations, times the line's sign
  float across;    // the same, summed with its two neighbours across the line
  float noise;     // of a pixel, in grey levels
};

constexpr size_t kFewestRidges = 6;  // of a scratch

struct Fragments {
  std::vector<SpotBin> bins;
  std::vector<RidgePoint> ridges;

  size_t size() const { return bins.size() + ridges.size(); }
  void absorb(Fragments&& other) {
    if (other.size() > size()) std::swap(*this, other);
    bins.insert(bins.end(), other.bins.begin(), other.bins.end());
    ridges.insert(ridges.end(), other.ridges.begin(), other.ridges.end());
    other = {};
  }
};

}  // namespace flawline::surface
