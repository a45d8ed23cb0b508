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
// A refit leaves out residuals over both of these: in deviations, and in times their mean size.
constexpr float kLeastLeftOut = 4, kLeftOutSpreads = 2.5f;
constexpr int kMaxRefits = 8;
constexpr int kSettledShare = 300;  // refits end when fewer than one sample in so many changes side

}  // namespace

Buffer<float> padded_planes(const FieldReader& fields, const std::string& name, int planes,
                            int count) {
  const auto stored = fields.floats(name, {planes, count}, -1e9, 1e9);
  const size_t stride = round_up(count, simd::kPadding);
  Buffer<float> padded(planes * stride + simd::kOverrun);
  std::fill_n(padded.data(), planes * stride + simd::kOverrun, 0.f);
  for (size_t k = 0; k < size_t(planes); ++k)
    std::copy_n(&stored[k * count], count, &padded[k * stride]);
  return padded;
}

BlockModel::BlockModel(const FieldReader& fields, const BlockLayout& layout, double max_variation)
    : ops_(*simd::level().residual),
      samples_(layout.samples()),
      mean_(padded_planes(fields, "mean", 1, samples_)),
      weight_(padded_planes(fields, "weight", 1, samples_)),
      directions_(padded_planes(fields, "directions", kComponents, samples_)),
      ridge_(fields.floats("ridge", {kComponents}, 1e-6, 1e6)),
      noise_(padded_samples()),
      most_amounts_(float(max_variation) * decltype(most_amounts_)(ridge_.data()).rsqrt()) {
  for (int k = 0; k < samples_; ++k) {
    require<RecipeError>(weight_[k] > 1e-9f, "the recipe's noise must be finite");
    noise_[k] = 1 / weight_[k];
  }
  std::fill(&noise_[0] + samples_, &noise_[0] + padded_samples(), 0.f);
}

void BlockModel::fit(const float* scaled, const float* used, int used_count, float* amounts) const {
  const int count = padded_samples();
  Eigen::Map<Eigen::Matrix<float, kComponents, 1>> solution(amounts);
  ops_.project(directions_.data(), scaled, count, amounts);
  const Eigen::Map<const Eigen::Array<float, kComponents, 1>> ridge(ridge_.data());
  if (used_count == samples_) {
    solution.array() /= ridge + 1;
  } else {
    // From the samples that are used or from the others, whichever are fewer.
    Eigen::Matrix<float, kComponents, kComponents> normal;
    const bool most = 2 * used_count > samples_;
    Values work(per_thread<Buffer<float>>([] {}).reserve(count), count);
    if (most) work = 1 - ConstValues(used, count);
    ops_.gram(directions_.data(), most ? work.data() : used, count, normal.data());
    if (most) normal = decltype(normal)::Identity() - normal;
    normal.diagonal().array() += ridge + 1e-5f;
    normal.llt().solveInPlace(solution);
  }
  solution = solution.array().max(-most_amounts_).min(most_amounts_);
}

void BlockModel::explain(const float* differences, const float* shown, int shown_count,
                         float* explained, float* residual) const {
  const int count = padded_samples();
  if (!shown_count)
    return std::fill_n(explained, count, 0.f), void(std::fill_n(residual, count, 0.f));
  auto& scratch = per_thread<Buffer<float>>([] {});
  Values scaled(scratch.reserve(3 * count), count), used(scaled.data() + count, count);
  Values kept(used.data() + count, count), rest(residual, count);
  scaled = ConstValues(differences, count) * ConstValues(weight_.data(), count);
  const auto fit_to = [&](const Values& values, const float* chosen, int chosen_count) {
    float amounts[kComponents];
    fit(values.data(), chosen, chosen_count, amounts);
    return ops_.subtract(directions_.data(), amounts, scaled.data(), noise_.data(), shown, count,
                         explained, residual);
  };
  if (fit_to(scaled, shown, shown_count) < kOutlier) return;
  used = ConstValues(shown, count);
  for (int round = 0, used_count = shown_count; round < kMaxRefits; ++round) {
    const float spread = (rest.abs() * used).sum() / used_count;
    const float limit = std::max(kLeastLeftOut, kLeftOutSpreads * spread);
    for (int k = 0; k < count; ++k) used[k] = std::abs(residual[k]) < limit ? shown[k] : 0;
    const int before = std::exchange(used_count, static_cast<int>(used.sum()));
    if (2 * used_count < shown_count ||
        (round && std::abs(before - used_count) < shown_count / kSettledShare + 2))
      break;
    fit_to(kept = scaled * used, used.data(), used_count);
  }
}

}  // namespace flawline::array
