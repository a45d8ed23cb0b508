#include "detect/responses.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/defect.h"
#include "base/per_thread.h"

namespace flawline::detect {
namespace {

constexpr int kDirections = simd::kLineDirections, kTriples = simd::kLineTriples;
constexpr int kStride = Block::kStride, kPlane = Block::kPlane, kHalo = Block::kHalo;
constexpr float kCoarseSteps = 3.2f;     // to a deviation, so lines see bins clipped at 2.5
constexpr float kClippedShare = 0.993f;  // of white noise's deviation that this leaves
// The most that a filter's deviation exceeds white noise's. More is a defect, and must not hide.
constexpr float kMaxCorrelation = 3;
constexpr int kNoiseSamples = 3000;  // bins that are enough to measure a filter's deviation

static_assert(Block::kColumns <= simd::kMostRowBins);

constexpr int kShapeOf[kDirections] = {0, 0, 1, 1, 2, 3, 3, 4, 4, 4, 5, 5, 6, 7, 7, 0};

std::array<Direction, kDirections> make_directions() {
  std::array<Direction, kDirections> made{};
  for (int d = 0; d < kDirections; ++d) {
    const Vec along = Vec::at_angle(d * kPi / kDirections);
    const bool horizontal = std::abs(along.x) > std::abs(along.y) - 1e-9;
    const simd::Triple& shape = simd::kTriples[kShapeOf[d]];
    made[d] = {kShapeOf[d],
               shape.back_y * kStride + shape.back_x,
               shape.ahead_y * kStride + shape.ahead_x,
               {},
               !horizontal,
               horizontal,
               along};
    const Vec lean{(shape.ahead_x - shape.back_x) / 3.0, (shape.ahead_y - shape.back_y) / 3.0};
    for (int k = 0; k < kTriples; ++k) {
      const Vec tap =
          along * (3 * (k - kTriples / 2) / std::abs(horizontal ? along.x : along.y)) - lean;
      made[d].offsets[k] = static_cast<int>(std::lround(tap.y) * kStride + std::lround(tap.x));
    }
  }
  return made;
}

// The deviation of noise, relative to `white`, from the sum of its sizes without the outliers.
float correlation_factor(double sum, double count, float white) {
  constexpr double kMeanSize = 0.7971;  // of a unit normal that is clipped at 3
  const double factor = sum / std::max(count, 1.0) / (kMeanSize * white);
  return std::clamp(static_cast<float>(factor), 1.f, kMaxCorrelation);
}

int sampled_row_step(const Block& block) {
  return std::max(1, block.rows * block.columns / kNoiseSamples);
}

constexpr int kMargin = simd::kLineRun;  // bins, by which whole runs may overshoot a plane

struct LinePlanes {
  alignas(64) int8_t coarse[kMargin + kPlane + kMargin];
  alignas(64) int8_t triples[simd::kTripleShapes * kPlane];
  alignas(64) int8_t sums[(1 + Block::kRows) * kDirections * Block::kColumns];
  alignas(64) int8_t flags[Block::kColumns];
};

}  // namespace

SpotResponse::SpotResponse(const simd::DetectOps& ops, const Block& block, int channel)
    : ops_(ops), block_(block), bins_(block.deviations(channel)) {
  // Defects are left out, not clipped: a large stain must not raise its own threshold.
  constexpr float kMostNoise = 4;
  double total = 0;
  int live = 0;
  for (int y = 0, step = sampled_row_step(block); y < block.rows; y += step) {
    filter_row(y);
    const simd::SmallSizes noise = ops.small_sizes(row_, block.columns, kMostNoise);
    total += noise.sum, live += noise.count;
  }
  deviation_ = correlation_factor(total, live, 1);
}

const Direction& LineResponse::direction(int index) {
  static const auto table = make_directions();
  return table[index];
}

LineResponse::LineResponse(const simd::DetectOps& ops, const Block& block, int channel,
                           double threshold)
    : ops_(ops), block_(block), step_(sampled_row_step(block)) {
  LinePlanes& planes = *per_thread<Buffer<LinePlanes>>([] {}).reserve(1);
  triples_ = planes.triples, all_sums_ = planes.sums, flags_ = planes.flags;
  const float* bins = block.deviations(channel);
  int8_t* coarse = planes.coarse + kMargin;
  const int rows = block.rows + 2 * kHalo, filled = block.filled_columns();
  // Rows that lie end to end are one loop.
  for (int row = 0, step = filled == kStride ? rows : 1; row < rows; row += step)
    ops.coarsen(bins + row * kStride, kCoarseSteps, step * filled, coarse + row * kStride);
  const int first = Block::index(-kHalo, 1 - kHalo),
            end = Block::index(block.padded_columns + kHalo, block.rows + kHalo - 2);
  const int aligned = first / simd::kLineRun * simd::kLineRun;
  ops.triple_sums(coarse + aligned, kStride, round_up(end - aligned, simd::kLineRun), kPlane,
                  triples_ + aligned);
  for (int d = 0; d < kDirections; ++d) {
    for (int k = 0; k < kTriples; ++k)
      filters_[d].offsets[k] = direction(d).shape * kPlane + direction(d).offsets[k];
  }
  measure_noise(bins, threshold);
}

void LineResponse::select_row(int y) {
  sums_ = all_sums_ + (is_sampled(y) ? 1 + y / step_ : 0) * kDirections * block_.padded_columns;
  strongest_run_ = -1;
}

bool LineResponse::sum_row(int y) {
  const int8_t* row = triples_ + Block::index(0, y);
  return ops_.line_sums(row, filters_, block_.padded_columns, sums_, flags_);
}

const int8_t* LineResponse::filter_row(int y) {
  select_row(y);
  const bool any = sums_ == all_sums_
                       ? sum_row(y)
                       : ops_.line_excess(sums_, filters_, block_.padded_columns, flags_);
  return any ? flags_ : nullptr;
}

int LineResponse::strongest_direction(int x) {
  if (const int run = x / simd::kDirectionRun; run != std::exchange(strongest_run_, run)) {
    ops_.strongest_directions(sums_ + run * simd::kDirectionRun, block_.padded_columns, scales_,
                              strongest_);
  }
  return strongest_[x % simd::kDirectionRun];
}

void LineResponse::measure_noise(const float* bins, double threshold) {
  const float white = kCoarseSteps * std::sqrt(3.f * kTriples) * kClippedShare;
  const auto limit = static_cast<uint8_t>(3 * white);
  const int columns = block_.columns;
  int totals[kDirections] = {}, live = 0;
  for (int y = step_ / 2; y < block_.rows; y += step_) {
    live += ops_.small_sizes(bins + Block::index(0, y), columns, HUGE_VALF).count;
    select_row(y), sum_row(y);
    ops_.add_sizes(sums_, block_.padded_columns, columns, limit, totals);
  }
  for (int d = 0; d < kDirections; ++d) {
    scales_[d] = 1 / (white * correlation_factor(totals[d], live, white));
    filters_[d].threshold =
        static_cast<int8_t>(std::min(float(threshold) / scales_[d], float{kSaturated}));
  }
}

}  // namespace flawline::detect
