#include "surface/block_detector.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/per_thread.h"
#include "surface/seams.h"
#include "surface/spots.h"

namespace flawline::surface {
namespace {

constexpr int kDirections = simd::kLineDirections, kTriples = simd::kLineTriples,
              kTaps = 3 * kTriples;
constexpr int kColumns = kBlock / 2, kRows = kBand / 2;
constexpr int kFlank = 3;  // bins from a line to where it must have ended
constexpr int kHalo = kTaps / 2 + kFlank + 1, kSideHalo = 16, kStride = kColumns + 2 * kSideHalo;
constexpr float kCoarseSteps = 3.2f;  // to a deviation, so lines see bins clipped at 2.5
constexpr float kRidgeThreshold = 4, kSpotThreshold = 5.8f, kSpotExtent = 3.7f;  // deviations
constexpr float kMaxCorrelation = 3;  // the most that a filter's deviation exceeds white noise's

constexpr int kPlane = (kRows + 2 * kHalo) * kStride;

// The steps from a triple's middle to its ends. They run along an axis or a diagonal, or bend
// between.
struct Shape {
  int back_x, back_y, ahead_x, ahead_y;
  int back() const { return back_y * kStride + back_x; }
  int ahead() const { return ahead_y * kStride + ahead_x; }
};
constexpr Shape kShapes[] = {{1, 0, 1, 0}, {1, 0, 1, 1},  {1, 1, 1, 1},   {0, 1, 1, 1},
                             {0, 1, 0, 1}, {0, 1, -1, 1}, {-1, 1, -1, 1}, {-1, 0, -1, 1}};
constexpr int kShapeOf[kDirections] = {0, 0, 1, 1, 2, 3, 3, 4, 4, 4, 5, 5, 6, 7, 7, 0};

struct Direction {
  int shape;               // of its triples
  int offsets[kTriples];   // of their middles
  int normal_x, normal_y;  // the step across it
  Vec along;
};

const std::array<Direction, kDirections>& directions() {
  static const auto table = [] {
    std::array<Direction, kDirections> made{};
    for (int d = 0; d < kDirections; ++d) {
      const Vec along = Vec::at_angle(d * kPi / kDirections);
      const bool level = std::abs(along.x) > std::abs(along.y) - 1e-9;
      made[d] = {kShapeOf[d], {}, !level, level, along};
      const Shape& shape = kShapes[kShapeOf[d]];
      const Vec lean{(shape.ahead_x - shape.back_x) / 3.0, (shape.ahead_y - shape.back_y) / 3.0};
      for (int k = 0; k < kTriples; ++k) {
        const Vec tap =
            along * (3 * (k - kTriples / 2) / std::abs(level ? along.x : along.y)) - lean;
        made[d].offsets[k] = static_cast<int>(std::lround(tap.y) * kStride + std::lround(tap.x));
      }
    }
    return made;
  }();
  return table;
}

// Calls visit(i) for each non-zero flag. They are few, so it skips eight at a time.
template <class Visit>
void for_each_flag(const int8_t* flags, int count, const Visit& visit) {
  for (int first = 0; first < count; first += 8) {
    uint64_t eight;
    std::memcpy(&eight, flags + first, 8);
    for (int i = first; eight && i < std::min(first + 8, count); ++i) {
      if (flags[i]) visit(i);
    }
  }
}

// The deviation of noise from the mean of its sizes clipped at `limit`, relative to `white`.
float correlation_factor(double clipped_sum, double count, float white) {
  const double factor = clipped_sum / std::max(count, 1.0) / (0.7971 * white);
  return std::clamp(static_cast<float>(factor), 1.f, kMaxCorrelation);
}

struct Workspace {
  alignas(64) float bins[kPlane];
  alignas(64) int8_t coarse[kPlane];
  alignas(64) int8_t triples[std::size(kShapes) * kPlane];
  alignas(64) float smoothed[kRows * kColumns];
  alignas(64) int8_t marks[kRows * kColumns];
  alignas(64) int8_t sums[kDirections * kColumns];
};

class Block {
 public:
  Block(const Scan& scan, const Background& background, int band, int block, Workspace& space)
      : scan_(scan),
        recipe_(scan.recipe()),
        background_(background),
        space_(space),
        left_(block * kColumns),
        top_(band * kRows),
        columns_(std::min(kColumns, divide_up(scan.width(), 2) - left_)),
        rows_(std::min(kRows, divide_up(scan.height(), 2) - top_)),
        padded_columns_(round_up(columns_, 64)) {}

  BlockFindings detect() {
    standardise();
    remove_seams();
    find_ridges();
    find_spots();
    return std::move(found_);
  }

 private:
  static int index(int x, int y) { return (y + kHalo) * kStride + x + kSideHalo; }

  float scale_at(int x, int y) const {
    const int row = std::clamp(2 * (top_ + y), 0, scan_.height() - 1) / kCell;
    return background_.scale(row, std::clamp(2 * (left_ + x), 0, scan_.width() - 1) / kCell);
  }

  void standardise() {
    constexpr int kCellBins = kCell / 2;
    const int count = padded_columns_ + 2 * kSideHalo, first = left_ - kSideHalo;
    alignas(64) float levels[2][kStride], scale[kStride];
    int held_row = INT32_MIN;
    for (int y = -kHalo; y < rows_ + kHalo; ++y) {
      const auto [row, share] = Background::cells_around(2 * (top_ + y) + 1);
      for (int r = std::max(held_row + 2, row); r < row + 2; ++r) {
        background_.levels(r, first, count, levels[r & 1]);
      }
      held_row = row;
      for (int x = 0; x < count && (y == -kHalo || y % kCellBins == 0); x += kCellBins) {
        std::fill_n(scale + x, kCellBins, 2 * scale_at(x - kSideHalo, y));
      }
      float* bins = space_.bins + index(-kSideHalo, y);
      scan_.prefetch(top_ + y + 3, first, count);
      scan_.bin_row(top_ + y, first, count, bins);
      recipe_.ops.standardise(bins, levels[row & 1], levels[~row & 1], share, scale, kCoarseSteps,
                              count, space_.coarse + index(-kSideHalo, y));
    }
  }

  void remove_seams() {
    const int count = padded_columns_ + 2 * kSideHalo;
    const auto profile = seam_profile(space_.bins + index(-kSideHalo, 0), kStride, count, rows_);
    if (profile.empty()) return;
    const std::vector<float> ones(count, 1);
    for (int y = -kHalo; y < rows_ + kHalo; ++y) {
      float* bins = space_.bins + index(-kSideHalo, y);
      if (top_ + y < 0 || 2 * (top_ + y) >= scan_.height()) continue;
      recipe_.ops.standardise(bins, profile.data(), profile.data(), 0, ones.data(), kCoarseSteps,
                              count, space_.coarse + index(-kSideHalo, y));
    }
  }

  // Every so many rows are enough to measure a filter's deviation.
  int sampling_step() const { return std::max(1, rows_ * columns_ / 3000); }

  int live_bins(int y) const {
    int live = 0;
    for (int x = 0; x < columns_; ++x) live += space_.bins[index(x, y)] != 0;
    return live;
  }

  const int8_t* triples(const Direction& direction, int y) const {
    return space_.triples + direction.shape * kPlane + index(0, y);
  }

  int8_t line_sum(int direction, int x) const {
    return space_.sums[direction * padded_columns_ + x];
  }

  void find_ridges() {
    for (size_t shape = 0; shape < std::size(kShapes); ++shape) {
      const int first = index(-kHalo, 1 - kHalo),
                end = index(padded_columns_ + kHalo, rows_ + kHalo - 2);
      recipe_.ops.triple_sums(space_.coarse + first, kShapes[shape].back(), kShapes[shape].ahead(),
                              end - first, space_.triples + shape * kPlane + first);
    }
    const float white = kCoarseSteps * std::sqrt(float(kTaps)) * 0.993f;  // clipping takes a little
    const auto limit = static_cast<int8_t>(3 * white);
    alignas(64) int8_t excess[kColumns];
    simd::LineFilter filters[kDirections] = {};
    for (int d = 0; d < kDirections; ++d) {
      for (int k = 0; k < kTriples; ++k)
        filters[d].offsets[k] = directions()[d].shape * kPlane + directions()[d].offsets[k];
    }
    const auto filter_row = [&](int y) {
      recipe_.ops.line_sums(space_.triples + index(0, y), filters, padded_columns_, space_.sums,
                            excess);
    };
    int totals[kDirections] = {}, live = 0;
    for (int y = sampling_step() / 2; y < rows_; y += sampling_step()) {
      live += live_bins(y);
      filter_row(y);
      for (int d = 0; d < kDirections; ++d) {
        uint16_t total = 0;
        for (int x = 0; x < columns_; ++x) {
          const auto sum = static_cast<uint8_t>(line_sum(d, x));
          total += std::min({sum, static_cast<uint8_t>(-sum), static_cast<uint8_t>(limit)});
        }
        totals[d] += total;
      }
    }
    for (int d = 0; d < kDirections; ++d) {
      line_scales_[d] = 1 / (white * correlation_factor(totals[d], live, white));
      filters[d].threshold =
          static_cast<int8_t>(std::min(kRidgeThreshold / line_scales_[d], 110.f));
    }
    for (int y = 0; y < rows_; ++y) {
      filter_row(y);
      for_each_flag(excess, columns_, [&](int x) { consider_ridge(x, y); });
    }
  }

  void consider_ridge(int x, int y) {
    int best = 0;
    const auto size = [&](int d) { return std::abs(line_sum(d, x)) * line_scales_[d]; };
    float largest = size(0);
    for (int d = 1; d < kDirections; ++d) {
      best = size(d) > largest ? d : best;
      largest = std::max(largest, size(d));
    }
    const Direction& direction = directions()[best];
    const int sign = line_sum(best, x) > 0 ? 1 : -1, here = index(x, y);
    const int normal = direction.normal_y * kStride + direction.normal_x;
    const auto beside = [&](int steps) {
      int sum = 0;
      for (const int offset : direction.offsets)
        sum += triples(direction, y)[x + steps * normal + offset];
      return sign * sum;
    };
    const int crest = sign * line_sum(best, x);
    if (!recipe_.wants(sign) || scale_at(x, y) == 0) return;
    // On a wide bright line the clipped sums are level, and the crest lies where the bins peak.
    const auto unclipped = [&](int steps) {
      float sum = 0;
      const Shape& shape = kShapes[direction.shape];
      for (int k = 1; k < kTriples - 1; ++k) {
        const float* middle = space_.bins + here + steps * normal + direction.offsets[k];
        sum += middle[-shape.back()] + middle[0] + middle[shape.ahead()];
      }
      return sign * sum;
    };
    const int before = beside(-1), after = beside(1);
    const bool level = crest >= 110 && std::max(before, after) >= 110;
    if (level ? unclipped(-1) > unclipped(0) || unclipped(1) >= unclipped(0)
              : before > crest || after >= crest) {
      return;
    }
    // The inside of a blot is no line, and nor is a step, such as where two camera taps meet.
    const int left = beside(-kFlank), right = beside(kFlank);
    if (std::max(std::abs(left), std::abs(right)) > 0.6 * crest) return;
    const int near = crest < 90 ? beside(1 - kFlank) - beside(kFlank - 1) : 0;
    if (std::abs(near + left - right + beside(-kFlank - 1) - beside(kFlank + 1)) > 1.6 * crest)
      return;
    const double shift =
        double(after - before) / (crest + std::max(before, 0) + std::max(after, 0));
    const Vec across{double(direction.normal_x), double(direction.normal_y)};
    const float* bin = space_.bins + here;
    found_.fragments.ridges.push_back({Vec{2.0 * (left_ + x) + 1, 2.0 * (top_ + y) + 1} +
                                           across * (2 * std::clamp(shift, -0.5, 0.5)),
                                       direction.along, sign * size(best), sign * bin[0],
                                       sign * (bin[-normal] + bin[0] + bin[normal]),
                                       1 / scale_at(x, y)});
  }

  void find_spots() {
    double total = 0;
    int live = 0;
    for (int y = 0; y < rows_; ++y) {
      float* smoothed = space_.smoothed + y * kColumns;
      recipe_.ops.smooth(space_.bins + index(0, y), kStride, columns_, smoothed);
      if (y % sampling_step()) continue;
      // Defects are left out, not clipped: a large stain must not raise its own threshold.
      int sum = 0;  // in fixed point, since compilers vectorise no sum of floats
      for (int x = 0; x < columns_; ++x) {
        const float size = std::abs(smoothed[x]);
        const bool noise = (size < 4) & (size > 0);
        sum += static_cast<int>((noise ? size : 0) * 65536);
        live += noise;
      }
      total += sum / 65536.0;
    }
    spot_deviation_ = correlation_factor(total, live, 1);
    for (int y = 0; y < rows_; ++y) {
      recipe_.ops.flag_beyond(space_.smoothed + y * kColumns, kSpotExtent * spot_deviation_,
                              columns_, space_.marks + y * kColumns);
    }
    for (int y = 0; y < rows_; ++y) {
      for_each_flag(space_.marks + y * kColumns, columns_, [&](int x) { gather_spot(x, y); });
    }
  }

  void gather_spot(int seed_x, int seed_y) {
    members_.assign(1, {seed_x, seed_y});
    space_.marks[seed_y * kColumns + seed_x] = 0;
    Box box;
    float strongest = 0;
    for (size_t next = 0; next < members_.size(); ++next) {
      const auto [x, y] = members_[next];
      box = box.joined({x, y, x + 1, y + 1});
      strongest = std::max(strongest, std::abs(strength(x, y)));
      for (int v = std::max(y - 1, 0); v < std::min(y + 2, rows_); ++v) {
        for (int u = std::max(x - 1, 0); u < std::min(x + 2, columns_); ++u) {
          if (std::exchange(space_.marks[v * kColumns + u], 0)) members_.emplace_back(u, v);
        }
      }
    }
    constexpr int kSmall = 8, kClear = 3;  // bins
    const Box around = box.grown(kClear);
    const bool apart = std::max(box.width(), box.height()) <= kSmall && around.x0 >= 0 &&
                       around.y0 >= 0 && around.x1 <= kColumns && around.y1 <= kRows &&
                       !has_ridge_in(around);
    if (apart && strongest < 1) return;
    std::vector<SpotBin> own;
    own.reserve(apart ? members_.size() : 0);
    for (const auto& [x, y] : members_) {
      if (recipe_.wants(strength(x, y)) && scale_at(x, y) > 0) {
        (apart ? own : found_.fragments.bins).push_back(spot_bin(x, y));
      }
    }
    if (apart) measure_spot(recipe_, own, found_.defects);
  }

  bool has_ridge_in(const Box& box) const {
    const auto& ridges = found_.fragments.ridges;
    // They were found row by row, and lie within a pixel of their rows.
    auto ridge = std::partition_point(ridges.begin(), ridges.end(), [&](const RidgePoint& point) {
      return point.at.y < 2.0 * (top_ + box.y0) - 0.5;
    });
    for (; ridge != ridges.end() && ridge->at.y < 2.0 * (top_ + box.y1) + 0.5; ++ridge) {
      if (ridge->at.x >= 2 * (left_ + box.x0) && ridge->at.x <= 2 * (left_ + box.x1)) return true;
    }
    return false;
  }

  float strength(int x, int y) const {
    return space_.smoothed[y * kColumns + x] * static_cast<float>(recipe_.sensitivity) /
           (kSpotThreshold * spot_deviation_);
  }

  SpotBin spot_bin(int x, int y) const {
    SpotBin bin{left_ + x, top_ + y, strength(x, y), 1 / scale_at(x, y), {}};
    bool shown[4];
    float sum = 0;
    int count = 0;
    for (int k = 0; k < 4; ++k) {
      const int px = 2 * bin.x + k % 2, py = 2 * bin.y + k / 2;
      shown[k] = px < scan_.width() && py < scan_.height() && !scan_.ignores(px, py);
      if (shown[k]) sum += bin.pixels[k] = scan_.corrected(px, py), ++count;
    }
    const float level = sum / std::max(count, 1) - space_.bins[index(x, y)] * bin.noise / 2;
    for (int k = 0; k < 4; ++k) bin.pixels[k] = shown[k] ? bin.pixels[k] - level : 0;
    return bin;
  }

  const Scan& scan_;
  const Recipe& recipe_;
  const Background& background_;
  Workspace& space_;
  const int left_, top_, columns_, rows_, padded_columns_;  // in bins
  float line_scales_[kDirections] = {}, spot_deviation_ = 1;
  std::vector<std::pair<int, int>> members_;
  BlockFindings found_;
};

}  // namespace

BlockFindings detect_block(const Scan& scan, const Background& background, int band, int block) {
  auto& space = per_thread<Buffer<Workspace>>([] {});
  return Block(scan, background, band, block, *space.reserve(1)).detect();
}

}  // namespace flawline::surface
