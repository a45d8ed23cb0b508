#include "surface/trend.h"

#include <Eigen/Cholesky>
#include <cmath>
#include <utility>

#include "base/statistics.h"

namespace flawline::surface {
namespace {

constexpr float kRidge = 1e-3f;  // keeps a fit to one row or column of samples solvable
// The fit first keeps this share of the samples, and then all within so many deviations.
constexpr double kKeptShare = 0.55;
constexpr float kKeptDeviations = 3;
constexpr float kToDeviation = 1.32f;  // from that quantile of a normal's size
constexpr int kRounds = 4;             // of each

}  // namespace

void Trend::fit(const simd::SurfaceOps& ops, const simd::TrendSamples& samples, const float* misses,
                float reach) {
  using Terms = Eigen::Matrix<float, simd::kTrendTerms, 1>;
  using Products = Eigen::Matrix<float, simd::kTrendTerms, simd::kTrendTerms>;
  float products[simd::kTrendTerms][simd::kTrendTerms];
  Terms sums;
  ops.normal_equations(samples, misses, reach, products, sums.data());
  const Products normal = Eigen::Map<Products>(*products) + kRidge * Products::Identity();
  Eigen::Map<Terms>(terms_.data()) += normal.llt().solve(sums);
}

Trend::Trend(const simd::SurfaceOps& ops, Samples& samples, float negligible) {
  static_assert(Samples::kMost % simd::kPadding == 0);
  const int count = samples.size_;
  while (samples.size_ % simd::kPadding) samples.add(0, 0, NAN);
  const simd::TrendSamples padded{samples.x_, samples.y_, samples.levels_,
                                  std::exchange(samples.size_, count)};
  alignas(64) float misses[Samples::kMost], sizes[Samples::kMost];
  terms_[0] = samples.levels_[0];
  ops.misses(padded, terms_.data(), misses);
  fit(ops, padded, misses, HUGE_VALF);
  ops.misses(padded, terms_.data(), misses);
  int notable = 0;
  for (int k = 0; k < count; ++k) notable += std::abs(misses[k]) >= negligible;
  if (!notable) return;

  // Least trimmed squares from a flat start, which a large stain cannot have bent.
  std::copy_n(samples.levels_, count, sizes);
  terms_ = {quantile(sizes, sizes + count, 0.5)};
  for (int round = 0; round < 2 * kRounds; ++round) {
    ops.misses(padded, terms_.data(), misses);
    for (int k = 0; k < count; ++k) sizes[k] = std::abs(misses[k]);
    const float middle = quantile(sizes, sizes + count, kKeptShare);
    scatter_ = kToDeviation * middle;
    fit(ops, padded, misses, round < kRounds ? middle : kKeptDeviations * scatter_);
  }
}

}  // namespace flawline::surface
