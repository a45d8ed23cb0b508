// What a good part looks like, in the coordinates of the scan that it was learned from.
// Only the squares near an edge or print are stored pixel by pixel.
#pragma once

#include <optional>

#include "base/fields.h"
#include "surface/alignment.h"
#include "surface/layout.h"

namespace flawline::surface {

class LearnedPart {
 public:
  static constexpr int kSquare = 32;  // samples

  LearnedPart(const FieldReader& fields, int channels);

  Region region(Vec place) const;
  // Of `count` places, a step apart.
  void regions(Vec first, Vec step, int count, Region* out) const;
  Range range(int channel, Vec place) const;
  // Whether good parts never show a patch of the ground's level here, though their range holds it.
  bool is_solid(Vec place) const;
  // The region of all within `reach` of a place, if that is plainly just one.
  std::optional<Region> sole_region(Vec place, double reach) const;
  // To the silhouette, which takes in the outer half of an edge's glow.
  Vec way_to_edge(Vec place) const;
  double distance(Vec place) const { return way_to_edge(place).length(); }
  // The box in the scan that holds the silhouette.
  Box box(const Pose& pose) const;

  const double tolerance_px;  // by which the edges of good parts differ
  const double glow_px;       // from the silhouette to the edge itself
  const double rim_px;        // from the silhouette to plain glass
  const double blind_px;      // from the silhouette to where the part differs from the ground
  const double least_scale, most_scale;  // of the good scans
  const Pose axes;                       // of the coordinates that zones are given in
  // The channel that shows the outline best, and what follows is of it.
  const int guide;
  const float least_step;            // of an edge to align by
  const float ground, ground_noise;  // the level beside the part, and a bin's deviation from it
  const Aligner aligner;

 private:
  // Into the stored samples; or minus one, less the region of a square that is not stored.
  int square_at(int column, int row) const;
  ptrdiff_t index(Vec place) const;

  double per_px_;  // samples; under 1 for a very large part
  int columns_, rows_;
  std::vector<int> squares_;
  std::vector<uint8_t> regions_, solid_;
  std::vector<std::vector<float>> ranges_;  // for each channel, low and high in turn
  std::vector<std::pair<Vec, Vec>> sides_;
};

}  // namespace flawline::surface
