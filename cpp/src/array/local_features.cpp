#include "array/local_features.h"

#include "base/buffer.h"
#include "base/per_thread.h"
#include "base/statistics.h"
#include "base/thread_pool.h"

namespace flawline::array {
namespace {

constexpr float kNearlyWhite = 0.99f;
constexpr float kGainError = 0.02f;
constexpr float kBright = 0.85f;        // of white; a little more light saturates such a place
constexpr float kLeastForTone = 0.8f;   // of a block's light
constexpr float kOrdinary = 0.15f;      // of the level; a dead half must not become the median
constexpr double kLevelSamples = 1500;  // elements that are enough for the median brightness

// A block's own noise is divided out, within these bounds.
constexpr float kLeastRoughness = 0.6f, kMostRoughness = 2;

constexpr float kMostNoise = 5;  // deviations; a larger residual is a defect's

// The residual's deviation, without the samples of a defect.
float roughness(const simd::BlockTotals& totals, int shown_count) {
  constexpr float kMeanSize = 0.8f;
  constexpr float kPrior = 100;  // a sliver says little about its noise, so it is taken as ordinary
  return (totals.sizes / kMeanSize + kPrior) / (shown_count - totals.outliers + kPrior);
}

float usual_brightness(const Planes& planes, int columns, int rows) {
  std::vector<float> levels;
  const int step = static_cast<int>(std::sqrt(double(columns) * rows / kLevelSamples)) | 1;
  for (int y = 0; y < rows; y += step) {
    for (int x = y % step; x < columns; x += step) {
      const float level = planes.row(simd::kBrightness, y)[x] / 4;
      if (planes.row(simd::kShown, y)[x] == 4 && std::abs(level) < kOrdinary)
        levels.push_back(level);
    }
  }
  return levels.empty() ? 0 : quantile(levels, 0.5);
}

}  // namespace

Planes::Planes(int columns, int rows, const SpareMemory& memory)
    : stride_(columns + 2 * kMargin),
      plane_step_((rows + 2 * kMargin) * stride_),
      values_(memory.lend(simd::kPlanes * plane_step_)) {
  const ptrdiff_t above = kMargin * stride_ + kMargin;
  for (int plane = 0; plane < simd::kPlanes; ++plane) {
    float* first = row(simd::Plane(plane), 0);
    std::fill_n(first - above, above, 0.f);
    for (int y = 0; y < rows; ++y) std::fill_n(first + y * stride_ + columns, 2 * kMargin, 0.f);
    std::fill(first + rows * stride_, first - above + plane_step_, 0.f);
  }
}

LocalFeatures::LocalFeatures(const FieldReader& fields, const Lattice& lattice)
    : layout_(fields, lattice),
      light_(fields.group("light"), layout_),
      ops_(*simd::level().local),
      tolerances_(fields, "tolerances"),
      tone_tolerances_(fields, "tone_tolerances"),
      level_scale_(static_cast<float>(1 / fields.number("level", 1e-3, 1e6))),
      white_(static_cast<float>(fields.number("white_level", 1, 65535))) {
  const double max_variation = fields.number("max_variation", 0, 1e6);
  for (int kind = 0; kind < BlockLayout::kKinds; ++kind) {
    const FieldReader model = fields.group(text("kind", kind));
    if (kind == BlockLayout::kInner || model.has("mean"))
      models_[kind].emplace(model, layout_, max_variation);
  }
}

void LocalFeatures::keep_residuals(int block, const float* residual, float scale,
                                   Explained& out) const {
  const int step = layout_.step, width = step * layout_.columns / 2,
            height = step * layout_.rows / 2;
  const int across = out.blocks.across, column = block % across, row = block / across;
  const float share = 1 / out.tolerances[block];
  const ptrdiff_t stride = ptrdiff_t{across} * width;
  float* to = &out.residuals[row * height * stride + column * width];
  if (step == 2) {
    ops_.lay_out(residual, out.blocks.shown(block), width, 1, scale * share, width, height, to,
                 stride);
  } else {
    const simd::PlanesAt sums = out.planes.at(column * width, row * height);
    ops_.lay_out(sums.first + simd::kResidual * sums.plane_step, sums.first, sums.stride, 4,
                 share / 2, width, height, to, stride);
  }
}

void LocalFeatures::add_block(int block, Explained& out) const {
  const BlockModel& model = *models_[out.blocks.kinds[block]];
  const int count = model.padded_samples(), shown_count = out.blocks.shown_counts[block];
  float* gains = per_thread<Buffer<float>>([] {}).reserve(6 * count + simd::kOverrun);
  const auto scratch = [&](int index) { return gains + index * count; };
  const simd::BlockWork work{count,
                             out.blocks.shown(block),
                             gains,
                             model.mean(),
                             out.light.common.data(),
                             float(out.light.offset),
                             out.blocks.values(block),
                             scratch(1),
                             scratch(2),
                             scratch(3),
                             scratch(4),
                             scratch(5)};
  light_.gains(out.light, out.blocks, block, gains);
  const auto gain = static_cast<float>(out.light.gain);
  // Nothing was learned of how far past white a place lies, so in less light it may end anywhere.
  const float saturated = white_ * std::min(kNearlyWhite, (1 - kGainError) * gain);
  const float cut_off =
      ops_.differ(work, {kNearlyWhite * white_, saturated, kBright * white_, gain});
  for (size_t k = 0; k < out.light.unrest.size(); ++k) {
    work.differences[k] /=
        std::max(out.light.unrest[k] / std::max(model.noise(int(k)), 1e-6f), 1.f);
  }
  model.explain(work.differences, work.shown, shown_count, work.explained, work.residual);
  const simd::BlockTotals totals = ops_.total(work, kMostNoise);
  // Of the fit, which a small defect does not move. A sliver's is taken as partly ordinary.
  const float due = std::max(totals.due, kLeastForTone * layout_.samples() / level_scale_);
  out.tones[block] = (totals.explained + cut_off) / (due * tone_tolerances_.of(out.blocks, block));

  const float scale =
      1 / std::clamp(roughness(totals, shown_count), kLeastRoughness, kMostRoughness);
  const int width = layout_.columns / 2, height = layout_.rows / 2, across = out.blocks.across;
  ops_.add_elements(work, width, height, scale, level_scale_,
                    out.planes.at(block % across * width, block / across * height));
  const float tolerance = out.tolerances[block] = tolerances_.of(out.blocks, block);
  out.noise_scales[block] = gains[layout_.samples() / 2] * tolerance / scale;
  keep_residuals(block, work.residual, scale, out);
}

Explained LocalFeatures::explain(const Section& section, const ImageView& channel) const {
  SampledBlocks blocks = layout_.sample(section, channel);
  for (int& kind : blocks.kinds) kind = models_[kind] ? kind : BlockLayout::kInner;
  const int columns = blocks.raster.columns, rows = blocks.raster.rows, count = blocks.count();
  const size_t elements = size_t(columns) * rows;
  Light light = light_.fit(blocks);
  Explained found{std::move(blocks),
                  std::move(light),
                  Planes(columns, rows, plane_memory_),
                  residual_memory_.lend(elements * layout_.step * layout_.step),
                  std::vector<float>(count),
                  std::vector<float>(count),
                  std::vector<float>(count)};
  parallel_for(count, [&](int block) { add_block(block, found); });
  found.usual_brightness = usual_brightness(found.planes, columns, rows);
  return found;
}

FeatureRow LocalFeatures::row(const Explained& explained, int y) const {
  const int columns = explained.blocks.raster.columns;
  const ptrdiff_t stride = round_up(columns, simd::kPadding) + simd::kPadding;
  float* features =
      per_thread<Buffer<float>>([] {}).reserve((kFeatureCount + simd::kFeatureScratch) * stride);
  ops_.features(explained.planes.at(0, y), columns, explained.usual_brightness, features, stride);
  return {features, stride};
}

}  // namespace flawline::array
