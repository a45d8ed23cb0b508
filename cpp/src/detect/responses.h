// The filters that run over a block's deviations.
//
// Spots come from a 3 x 3 filter. Lines come from sums of 15 bins in 16 directions, clipped so that
// dust counts for little. Real noise is correlated, so each filter's deviation is measured in the
// block, with white noise as the floor.
#pragma once

#include <cstring>

#include "base/vec.h"
#include "detect/block.h"
#include "simd/dispatch.h"

namespace flawline::detect {

// Calls visit(i) for each non-zero flag. They are few, so it skips many at a time.
template <class Visit>
void for_each_flag(const int8_t* flags, int count, const Visit& visit) {
  for (int first = 0; first < count; first += 8) {
    for (uint64_t words[4]; first % sizeof words == 0 && first + int(sizeof words) < count;
         first += sizeof words) {
      std::memcpy(words, flags + first, sizeof words);
      if (words[0] | words[1] | words[2] | words[3]) break;
    }
    uint64_t eight;
    std::memcpy(&eight, flags + first, 8);
    if (!eight) continue;
    int places[8], found = 0;
    for (int i = first; i < first + 8; ++i)
      places[found] = i, found += (flags[i] != 0) & (i < count);
    for (int k = 0; k < found; ++k) visit(places[k]);
  }
}

class SpotResponse {
 public:
  SpotResponse(const simd::DetectOps& ops, const Block& block, int channel);

  // Calls visit(x, y, response), row by row, where that is beyond so many of its deviations.
  template <class Visit>
  void for_each_beyond(float threshold, const Visit& visit) {
    alignas(64) int8_t flags[Block::kColumns];
    const float least = threshold * deviation_;
    for (int y = 0; y < block_.rows; ++y) {
      if (filter_row(y) <= least) continue;
      ops_.flag_beyond(row_, least, block_.padded_columns, flags);
      for_each_flag(flags, block_.columns, [&](int x) { visit(x, y, row_[x] / deviation_); });
    }
  }

 private:
  // Returns its largest size.
  float filter_row(int y) {
    return ops_.smooth(bins_ + Block::index(0, y), Block::kStride, block_.padded_columns, row_);
  }

  const simd::DetectOps& ops_;
  const Block& block_;
  const float* bins_;
  alignas(64) float row_[Block::kColumns];
  float deviation_;
};

struct Direction {
  int shape;                        // of its triples, the sums of three bins that it is made of
  int back, ahead;                  // from a triple's middle to its ends
  int offsets[simd::kLineTriples];  // of their middles
  int normal_x, normal_y;           // the step across it
  Vec along;

  int normal() const { return normal_y * Block::kStride + normal_x; }
};

// Lasts until this thread makes another.
class LineResponse {
 public:
  // A sum of 15 clipped bins reaches 120. From here on it no longer tells strong from stronger.
  static constexpr int kSaturated = 110;

  // `threshold` is in deviations.
  LineResponse(const simd::DetectOps& ops, const Block& block, int channel, double threshold);

  static const Direction& direction(int index);
  // Filters a row, and flags its bins that pass the threshold in any direction; null if none do.
  const int8_t* filter_row(int y);
  // In the row last filtered.
  int sum(int direction, int x) const { return sums_[direction * block_.padded_columns + x]; }
  float deviations(int direction, int x) const { return sum(direction, x) * scales_[direction]; }
  int strongest_direction(int x);
  // Anywhere, by the bin's index.
  int sum_at(const Direction& direction, int index) const {
    int total = 0;
    for (const int offset : direction.offsets)
      total += triples_[direction.shape * Block::kPlane + index + offset];
    return total;
  }

 private:
  bool is_sampled(int y) const { return y % step_ == step_ / 2; }
  // Returns false if no bin passes its threshold.
  bool sum_row(int y);
  void select_row(int y);
  void measure_noise(const float* bins, double threshold);

  const simd::DetectOps& ops_;
  const Block& block_;
  const int step_;  // between the rows that give the noise
  int8_t *triples_, *sums_, *flags_;
  int8_t* all_sums_;  // of any other row, and then of each of those
  int32_t strongest_[simd::kDirectionRun], strongest_run_ = -1;
  simd::LineFilter filters_[simd::kLineDirections] = {};
  float scales_[simd::kLineDirections] = {};
};

}  // namespace flawline::detect
