#include "surface/seams.h"

#include <Eigen/Core>
#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/statistics.h"

namespace flawline::surface {
namespace {

// In deviations of a bin. A larger step is no camera's doing.
constexpr float kMinSide = 0.5f, kMaxSide = 7;
constexpr int kSide = 3, kReach = 12;  // bins
constexpr float kMostLopsided = 4;     // one side of a step over the other; more is a line
constexpr float kPeakOverSide = 1.5f;  // a step's first bin, over the mean of its side
// Taps differ by a few percent. A larger step is a coating's edge, unless it is near the noise.
constexpr float kMostTapShare = 0.12f, kFaintStep = 8;  // of the level; deviations of a bin
constexpr float kSidesOverStep = 0.4f;                  // both sides together, over their step
constexpr int kLeastRows = 32, kRoughStep = 8;  // rows of bins; a first look takes every eighth

std::vector<float> column_means(const float* bins, ptrdiff_t stride, int columns, int rows,
                                int step) {
  std::vector<float> means(columns);
  const float share = 1.f / ((rows + step - 1) / step);
  for (int y = 0; y < rows; y += step) {
    const float* row = bins + y * stride;
    using Row = Eigen::Map<const Eigen::ArrayXf>;
    Eigen::Map<Eigen::ArrayXf>(means.data(), columns) +=
        share * Row(row, columns).max(-kMaxSide - 1).min(kMaxSide + 1);
  }
  return means;
}

float side_of(const float* means) {
  return std::accumulate(means, means + kSide, 0.f) * (1.f / kSide);
}

// How far the columns on both sides of x lie from zero, if on opposite sides of it.
float step_at(const std::vector<float>& means, int x, float level) {
  const float left = side_of(&means[x - kSide]), right = side_of(&means[x + 1]);
  if (std::min(std::abs(left), std::abs(right)) <= kMinSide) return 0;
  const float least = std::min(std::abs(left), std::abs(right));
  const float most = std::max(std::abs(left), std::abs(right));
  if (least + most > kSidesOverStep * std::fmax(kMostTapShare * level, kFaintStep)) return 0;
  return left * right < 0 && most < kMaxSide && most < kMostLopsided * least ? most : 0;
}

}  // namespace

std::vector<float> seam_profile(const float* bins, ptrdiff_t stride, int columns, int rows,
                                const float* levels, const float* scales) {
  std::vector<float> profile, means;
  if (rows < kLeastRows) return profile;
  const std::vector<float> rough = column_means(bins, stride, columns, rows, kRoughStep);
  // Nearly always, no side is far enough from zero.
  int sides = 0;
  for (int x = 0; x + kSide <= columns; ++x) sides += std::abs(side_of(&rough[x])) > kMinSide;
  for (int x = kSide; sides > 1 && x < columns - kSide; ++x) {
    const float level = levels[x] * scales[x];
    if (step_at(rough, x, level) == 0) continue;
    if (means.empty()) means = column_means(bins, stride, columns, rows, 1);
    const float size = kPeakOverSide * step_at(means, x, level);
    if (size == 0) continue;
    profile.resize(columns);
    for (int k = std::max(x - kReach, 0); k < std::min(x + kReach + 1, columns); ++k) {
      if (std::abs(profile[k]) < size) profile[k] = std::clamp(means[k], -size, size);
    }
  }
  return profile;
}

std::vector<float> column_profile(const float* bins, ptrdiff_t stride, int columns, int rows) {
  std::vector<float> profile(columns), column(rows);
  for (int x = 0; x < columns; ++x) {
    for (int y = 0; y < rows; ++y) column[y] = bins[y * stride + x];
    profile[x] = quantile(column, 0.5);
  }
  return profile;
}

}  // namespace flawline::surface
