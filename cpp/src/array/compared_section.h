// One section, compared with a good part and laid back onto the image's bins.
#pragma once

#include "array/bin_map.h"
#include "inspect/model.h"

namespace flawline::array {

// Bins and boxes are counted from the scan's first row.
class ComparedSection {
 public:
  // Rows beyond those that it answers for, which are compared for the sake of the filters.
  static constexpr int kOverlapRows = 64;

  // There is a scorer for each of the channels, whose rows must outlive `expect`.
  ComparedSection(const Section& section, std::vector<ImageView> channels,
                  const std::vector<std::unique_ptr<Scorer>>& scorers, const simd::Level& simd);

  // Empty unless light or focus put the whole section in doubt.
  std::string drift() const;
  // Paints only the pixels that could not be looked at.
  void expect(detect::Block& block, inspect::BlockStatuses& statuses) const;
  // Of a bin, in grey levels.
  float noise(int channel, int x, int y) const;
  // NaN if the method has no picture of a good part.
  float expected(int channel, int x, int y) const;
  // The same for every `step`-th pixel of a row, or false.
  bool draw(int channel, int x, int y, int step, int count, float* out) const;

 private:
  using Bin = std::pair<int, int>;  // x and y in a block

  void pick(int channel, const float* values, int per_element, const detect::Block& block, int halo,
            int side_halo, float* plane) const;
  void mark_masked(const detect::Block& block, float* plane) const;
  std::vector<Bin> fringe_of(const detect::Block& block) const;
  float fringe_deviation(int channel, int x, int y) const;

  Section section_;
  std::vector<ImageView> channels_;
  const simd::SamplingOps& ops_;
  std::vector<std::unique_ptr<Comparison>> comparisons_;
  std::vector<BinMap> maps_;
};

}  // namespace flawline::array
