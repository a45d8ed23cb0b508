#include "array/block_model.h"

#include <Eigen/Cholesky>
#include <utility>

#include "base/buffer.h"
#include "base/per_thread.h"

namespace flawline::array {
namespace {

using simd::kComponents;
using Values = Eigen::Map<Eigen::ArrayXf>;
using ConstValues = Eigen::Map<const Eigen::ArrayXf>;

// A fit that took in residuals this large would smear their defect over the whole block.
constexpr float kOutlier = 12;
constexpr int kMaxRefits = 8;

}  // namespace

std::vector<float> padded_planes(const FieldReader& fields, const std::string& name, int planes,
                                 int count) {
  const auto stored = fields.floats(name, {planes, count}, -1e9, 1e9);
  const size_t stride = round_up(count, simd::kPadding);
  std::vector<float> padded(planes * stride);
  for (size_t k = 0; k < size_t(planes); ++k)
    std::copy_n(&stored[k * count], count, &padded[k * stride]);
  return padded;
}

BlockModel::BlockModel(const FieldReader& fields, const BlockLayout& layout)
    : ops_(*simd::level().residual),
      samples_(layout.samples()),
      mean_(padded_planes(fields, "mean", 1, samples_)),
      weight_(padded_planes(fields, "weight", 1, samples_)),
      directions_(padded_planes(fields, "directions", kComponents, samples_)),
      ridge_(fields.floats("ridge", {kComponents}, 1e-6, 1e6)) {}

void BlockModel::fit(const float* scaled, const float* used, int used_count, float* amounts) const {
  const int count = padded_samples();
  auto& scratch = per_thread<Buffer<float>>([] {});
  Values work(scratch.reserve(count), count);
  work = ConstValues(scaled, count) * ConstValues(used, count);
  Eigen::Map<Eigen::Matrix<float, kComponents, 1>> solution(amounts);
  ops_.project(directions_.data(), work.data(), count, amounts);
  const Eigen::Map<const Eigen::Array<float, kComponents, 1>> ridge(ridge_.data());
  if (used_count == samples_) {
    solution.array() /= ridge + 1;
    return;
  }
  // From the samples that are used or from the others, whichever are fewer.
  Eigen::Matrix<float, kComponents, kComponents> normal;
  const bool most = 2 * used_count > samples_;
  if (most) work = 1 - ConstValues(used, count);
  ops_.gram(directions_.data(), most ? work.data() : used, count, normal.data());
  if (most) normal = decltype(normal)::Identity() - normal;
  normal.diagonal().array() += ridge + 1e-5f;
  normal.llt().solveInPlace(solution);
}

void BlockModel::explain(float* values, const float* shown, int shown_count,
                         float* residual) const {
  const int count = padded_samples();
  auto& scratch = per_thread<Buffer<float>>([] {});
  Values scaled(scratch.reserve(2 * count), count), used(scaled.data() + count, count);
  const ConstValues in_view(shown, count), rest(residual, count);
  Values(values, count) = (Values(values, count) - ConstValues(mean_.data(), count)) * in_view;
  scaled = Values(values, count) * ConstValues(weight_.data(), count);
  float amounts[kComponents];
  fit(scaled.data(), shown, shown_count, amounts);
  ops_.subtract(directions_.data(), amounts, scaled.data(), shown, count, residual);
  if (rest.abs().maxCoeff() < kOutlier) return;
  used = in_view;
  for (int round = 0, used_count = shown_count; round < kMaxRefits; ++round) {
    const float spread = (rest.abs() * used).sum() / used_count;
    const float limit = std::max(4.f, 2.5f * spread);
    for (int k = 0; k < count; ++k) used[k] = std::abs(residual[k]) < limit ? shown[k] : 0;
    const int before = std::exchange(used_count, static_cast<int>(used.sum()));
    if (2 * used_count < shown_count ||
        (round && std::abs(before - used_count) < shown_count / 300 + 2))
      return;
    fit(scaled.data(), used.data(), used_count, amounts);
    ops_.subtract(directions_.data(), amounts, scaled.data(), shown, count, residual);
  }
}

}  // namespace flawline::array
