// The level and the noise against which pixels are judged.
//
// The level is a median over five cells each way, which follows uneven light closely but also
// swallows anything wider than two cells. Where it departs from the trend over a thousand pixels,
// the trend takes its place, so that stains stand out whole.
#pragma once

#include "surface/outline.h"

namespace flawline::surface {

class Background {
 public:
  static constexpr int kPatchCells = kPatch / kCell;

  Background(const FlatRows& scan, const Cells& cells, const Outline& outline);

  // Settles the rows of cells up to `end`: a multiple of kPatchCells, or the last.
  void advance(int end);
  int settled_rows() const { return settled_; }

  // At a cell's centre. The cells just outside the scan are extrapolated.
  float level(int row, int column) const;
  // Of a settled row.
  const float* row_of_levels(int row) const { return levels_[row]; }
  const float* row_of_scales(int row) const { return scales_[row]; }
  // Along one row of cells, at `count` bins from `first`, which are both whole cells.
  void levels(int row, int first, int count, float* out) const;
  // The cell whose centre precedes a bin's, and how far that lies towards the next.
  static std::pair<int, float> cells_around(int bin) {
    constexpr int kBins = kCell / 2, kBefore = 4;  // cells; a halo starts above the scan
    const int place = bin - kBins / 2 + kBefore * kBins;
    return {place / kBins - kBefore, (place % kBins + 0.5f) / kBins};
  }
  // One over the noise of a pixel, or 0 off the part.
  float scale(int row, int column) const { return scales_[row][column]; }
  // As measured, with no floor; NaN if it could not be.
  float patch_noise(int row, int column) const { return noises_[row][column / kPatchCells]; }
  // The most that the light departed from even along a row, as a share of it. Needs a calibration.
  double unevenness() const { return unevenness_; }

 private:
  void measure_noise(int row);
  void scale_by_noise(int row, const std::vector<float>& noises, float usual);
  void smooth(int begin, int end);
  void uncover_stains(int begin, int end, int first_column);

  const FlatRows& scan_;
  const Cells& cells_;
  const Outline& outline_;
  const int columns_;
  int settled_ = 0;
  double unevenness_ = 0;
  CellRing<float> levels_, scales_, noises_;
};

}  // namespace flawline::surface
