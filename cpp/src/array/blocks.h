// The local method cuts the lattice into blocks: one period each, or several where they are small.
// A block is sampled every pixel or two, and 2 x 2 samples make one element of the raster.
#pragma once

#include "array/lattice.h"
#include "array/section.h"
#include "array/spare_memory.h"

namespace flawline::array {

// All blocks of one channel of a section, row by row.
struct SampledBlocks {
  int count() const { return across * down; }
  // Padded with zeros. `shown` is 1 or 0, and a block of which nothing shows has only zeros.
  float* values(int block) const { return &samples[size_t(block) * padded]; }
  // Most blocks show wholly, and share one plane, the last.
  float* shown(int block) const {
    return values(count() + (shown_counts[block] == whole ? count() : block));
  }
  // A place within a block, from (0, 0) to (1, 1), as a pixel of the frame.
  Point pixel(int block, const Point& within) const;
  Point centre(int block) const { return pixel(block, {0.5, 0.5}); }

  Raster raster;
  Point frame;  // its size
  int across, down;
  int whole, padded;  // samples of a block
  // 4 within the frame, else 0 to 8 by the borders that a block lies on. Where parts are always
  // placed alike, what lies at the border differs from what lies within.
  std::vector<int> kinds;
  std::vector<int> shown_counts;
  SpareMemory::Loan samples;
};

class BlockLayout {
 public:
  BlockLayout(const FieldReader& fields, const Lattice& lattice);

  // How far the features' windows reach beyond a defect.
  static double halo_px(const Point& pitch);
  int samples() const { return columns * rows; }
  int padded_samples() const { return round_up(samples(), simd::kPadding); }
  int elements() const { return samples() / 4; }
  // The blocks must not outlive this. Each is sampled where the pattern really lies. `with_rim`
  // also shows the samples at the frame's rim that are too distorted to compare, for learning what
  // to expect there.
  SampledBlocks sample(Section section, const ImageView& channel, bool with_rim = false) const;

  static constexpr int kKinds = 9, kInner = 4;
  int periods_across, periods_down;
  int step;           // pixels to a sample, roughly
  int columns, rows;  // samples

 private:
  std::vector<int> kinds(const Section& section, const Raster& raster) const;
  int sample_block(const Section& section, const ImageView& channel, Point corner, bool with_rim,
                   float* values, float* shown) const;
  void sample_values(const ImageView& channel, const Warp& warp, const Point& corner,
                     float* values) const;

  const Lattice& lattice_;
  const Pattern pattern_;  // of this channel, which a lens shifts a little against the others
  const EdgeMatcher matcher_;
  const simd::SamplingOps& ops_;
  bool has_own_warp_;
  double clean_match_;  // a block that matches less well may hold a defect, and is not moved
  // The scan's size, and a place near its middle where a period starts; or empty.
  std::vector<double> placement_;
  Point border_;  // in periods: a block that comes this near a side of the frame lies on it
  // 1 for samples clear of the pattern's edges. Filters in a camera or a codec distort an edge in
  // the outermost pixels of a frame, so only these are compared there.
  std::vector<float> flat_;
  SpareMemory memory_;
};

}  // namespace flawline::array
