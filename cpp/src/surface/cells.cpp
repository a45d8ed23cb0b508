#include "surface/cells.h"

#include <algorithm>

#include "base/thread_pool.h"

namespace flawline::surface {
namespace {

using simd::kRunCells;

constexpr int kSide = kCell / 2, kStride = kSide * kRunCells;
// From the mean absolute difference of two bins to the deviation of one pixel.
constexpr float kRootPi = 1.7725f, kToPixelNoise = kRootPi / (kSide * (kSide - 2));
// Bins have half a pixel's noise, so the extremes of plain noise are about 2.4 of it apart. A cell
// that goes beyond these, in deviations of a pixel, may hold a defect.
constexpr float kPlainRange = 4, kPlainExtreme = 2.2f;
constexpr float kRounding = 0.5f;  // grey levels
// A bin is near the median within so many median distances, or so many grey levels.
constexpr float kNearDistances = 4, kNearLevels = 0.8f;

// The mean of the bins near their median, so that it stays fractional when most are equal.
void measure_robustly(const simd::SurfaceOps& ops, const float* bins, Cell& cell) {
  float values[kSide * kSide];
  for (int k = 0; k < kSide; ++k) std::copy_n(bins + k * kStride, kSide, values + k * kSide);
  int count = kSide * kSide;
  if (std::isnan(cell.level)) {
    const auto is_unknown = [](float value) { return std::isnan(value); };
    count = static_cast<int>(std::remove_if(values, values + count, is_unknown) - values);
    if (!count) return void(cell.peak = NAN);
    cell.peak = *std::max_element(values, values + count);
  }
  cell.level = ops.robust_mean(values, count, kNearDistances, kNearLevels);
}

}  // namespace

Cells::Cells(const FlatRows& scan)
    : scan_(scan), columns_(divide_up(scan.width(), kCell)), cells_(columns_) {}

void Cells::measure_run(int row, int first, int count) {
  alignas(64) float bins[kSide * kStride];
  for (int k = 0; k < kSide; ++k) {
    scan_.prefetch(row * kSide + k, (first + count) * kSide, kStride);
    scan_.bin_row(row * kSide + k, first * kSide, round_up(count, 2) * kSide, bins + k * kStride);
  }
  simd::CellSummaries summaries;
  scan_.ops().summarise_cells(bins, count, &summaries);
  const Box run{first * kCell, row * kCell, (first + count) * kCell, (row + 1) * kCell};
  const bool whole = scan_.wanted_pixels(run) == count * kCell * kCell;
  float levels[kRunCells], noises[kRunCells], leans[kRunCells];
  int is_plain[kRunCells];
  for (int k = 0; k < kRunCells; ++k) {
    const float level = levels[k] = summaries.sum[k] / (kSide * kSide);
    const float noise = noises[k] = summaries.roughness[k] * kToPixelNoise;
    const float above = summaries.most[k] - level, below = level - summaries.least[k];
    leans[k] = above - below;
    is_plain[k] = (above + below <= kPlainRange * noise + kRounding) &
                  (std::max(above, below) <= kPlainExtreme * noise + kRounding);
  }
  Cell* cells = cells_[row] + first;
  for (int k = 0; k < count; ++k) {
    const int x0 = run.x0 + k * kCell;
    cells[k] = {levels[k], noises[k], summaries.most[k],
                whole ? kCell * kCell : scan_.wanted_pixels({x0, run.y0, x0 + kCell, run.y1}),
                leans[k]};
    if (!is_plain[k]) measure_robustly(scan_.ops(), bins + k * kSide, cells[k]);
  }
}

void Cells::measure_band() {
  const int count = std::min(kBand / kCell, divide_up(scan_.height(), kCell) - rows_);
  parallel_for(count, [&](int k) {
    for (int first = 0; first < columns_; first += kRunCells) {
      measure_run(rows_ + k, first, std::min(kRunCells, columns_ - first));
    }
  });
  const Blocking blocking = blocking_of(scan_, rows_ * kCell, (rows_ + count) * kCell);
  for (int k = 0; k < count; ++k) *blockings_[rows_ + k] = blocking;
  rows_ += count;
}

}  // namespace flawline::surface
