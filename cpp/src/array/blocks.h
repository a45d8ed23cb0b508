// The local method cuts the lattice into blocks: one period each, or several where they are small.
// A block is sampled on a raster, and 2 x 2 samples make one element of the score grid.
#pragma once

#include "array/lattice.h"
#include "array/score_grid.h"

namespace flawline::array {

class BlockLayout {
 public:
  BlockLayout(const FieldReader& fields, const Lattice& lattice);

  int samples() const { return columns * rows; }
  int elements() const { return samples() / 4; }
  // It holds whole blocks.
  ScoreGrid empty_grid(const Frame& frame, const Warp& warp) const;
  // For each block of the grid, row by row: 4 within the frame, else 0 to 8 by the borders it lies
  // on. Where parts are always placed alike, what lies at the border differs from what lies within.
  std::vector<int> kinds(const ScoreGrid& grid) const;
  // Samples a block where the pattern really lies. `shown` is 1 or 0, and this returns their sum.
  int sample(const Frame& frame, const ScoreGrid& grid, int column, int row, float* values,
             float* shown) const;

  static constexpr int kKinds = 9, kInner = 4;
  int periods_across, periods_down;
  int step;           // pixels to a sample, roughly
  int columns, rows;  // samples

 private:
  const Lattice& lattice_;
  const simd::SamplingOps& ops_;
  double clean_match_;  // a block that matches less well may hold a defect, and is not moved
  // The frame's size, and a place near its middle where a period starts; or empty.
  std::vector<double> placement_;
  // 1 for samples clear of the pattern's edges. Filters in a camera or a codec distort an edge in
  // the outermost pixels of a frame, so only these are judged there.
  std::vector<float> flat_;
};

}  // namespace flawline::array
