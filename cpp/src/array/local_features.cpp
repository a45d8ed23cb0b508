#include "array/local_features.h"

#include "base/buffer.h"
#include "base/per_thread.h"
#include "base/statistics.h"
#include "base/thread_pool.h"

namespace flawline::array {
namespace {

using Values = Eigen::Map<Eigen::ArrayXf>;
using ConstValues = Eigen::Map<const Eigen::ArrayXf>;

constexpr float kNearlyWhite = 0.99f;
constexpr float kGainError = 0.02f;
constexpr float kBright = 0.85f;        // of white; a little more light saturates such a place
constexpr float kLeastForTone = 0.8f;   // of a block's light
constexpr float kOrdinary = 0.15f;      // of the level; a dead half must not become the median
constexpr double kLevelSamples = 1500;  // elements that are enough for the median brightness
// Darkness is a loss of light in proportion, so a dead region must lie far out: this times its
// cube.
constexpr float kDarkness = 2.5f;

// A block's own noise is divided out, within these bounds.
constexpr float kLeastRoughness = 0.6f, kMostRoughness = 2;

// The residual's deviation, without the samples of a defect. Those that are hidden are 0.
float roughness(const float* residual, int count, int shown_count) {
  constexpr float kMeanSize = 0.8f, kLimit = 5;
  constexpr float kPrior = 100;  // a sliver says little about its noise, so it is taken as ordinary
  const Eigen::Map<const Eigen::ArrayXf> values(residual, count);
  const float clipped = values.abs().min(kLimit).sum();
  int outliers = 0;
  for (int k = 0; k < count; ++k) outliers += std::abs(residual[k]) >= kLimit;
  return ((clipped - kLimit * outliers) / kMeanSize + kPrior) / (shown_count - outliers + kPrior);
}

}  // namespace

Planes::Planes(int columns, int rows)
    : stride_(columns + 2 * kMargin),
      rows_(rows + 2 * kMargin),
      values_(size_t(kPlanes) * rows_ * stride_) {}

LocalFeatures::LocalFeatures(const FieldReader& fields, const Lattice& lattice)
    : layout_(fields, lattice),
      light_(fields.group("light"), layout_),
      simd_(simd::level()),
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
  for (int y = 0; y < height; ++y) {
    float* to = &out.residuals[(size_t(row * height + y) * across + column) * width];
    if (step == 2) {
      const float *from = residual + y * width, *shown = out.blocks.shown(block) + y * width;
      for (int x = 0; x < width; ++x) to[x] = shown[x] > 0 ? from[x] * (scale * share) : NAN;
    } else {
      const float* sums = out.planes.row(kResidual, row * height + y) + column * width;
      const float* shown = out.planes.row(kShown, row * height + y) + column * width;
      for (int x = 0; x < width; ++x) to[x] = shown[x] == 4 ? sums[x] * (share / 2) : NAN;
    }
  }
}

void LocalFeatures::add_block(int block, Explained& out) const {
  const BlockModel& model = *models_[out.blocks.kinds[block]];
  const int count = model.padded_samples(), shown_count = out.blocks.shown_counts[block];
  const int column = block % out.blocks.across, row = block / out.blocks.across;
  float* scratch = per_thread<Buffer<float>>([] {}).reserve(6 * count);
  Values gains(scratch, count), differences(scratch + count, count);
  Values explained(scratch + 2 * count, count), values(out.blocks.values(block), count);
  float *residual = scratch + 3 * count, *clipped = scratch + 4 * count;
  const float* shown = out.blocks.shown(block);
  const auto usual = ConstValues(model.mean(), count) + ConstValues(out.light.common.data(), count);
  const auto offset = static_cast<float>(out.light.offset);

  const float nearly_white = kNearlyWhite * white_, bright = kBright * white_;
  const float* mean = model.mean();
  for (int k = 0; k < count; ++k)
    clipped[k] = shown[k] * ((values[k] > nearly_white) & (mean[k] < bright));
  out.light.gains(layout_, out.blocks, block, gains.data());
  differences = ((values - offset) / gains - usual) * ConstValues(shown, count);
  // A saturated sample says only that it is at least so bright. And a camera levels off towards
  // white, so a bright place need not darken where the light falls off.
  float cut_off = 0;
  Values excuses(scratch + 5 * count, count);
  excuses.setZero();
  const auto middle_gain = static_cast<float>(out.light.gain);
  // Nothing was learned of how far past white a place lies, so in less light it may end anywhere.
  const float saturated = std::min(nearly_white, (1 - kGainError) * middle_gain * white_);
  for (int k = 0, end = model.brightest() >= bright || values.maxCoeff() > saturated ? count : 0;
       k < end; ++k) {
    const float undimmed =
        mean[k] >= bright ? mean[k] * std::max(middle_gain / gains[k] - 1, 0.f) : 0;
    const float least = values[k] > saturated ? -HUGE_VALF : 0;
    const float excused = std::min(std::max(differences[k], least), undimmed);
    differences[k] -= excused, cut_off += excused;
    excuses[k] = shown[k] > 0 ? excused : undimmed;
  }
  for (size_t k = 0; k < out.light.unrest.size(); ++k)
    differences[k] /= std::max(out.light.unrest[k] / std::max(model.noise(int(k)), 1e-6f), 1.f);
  model.explain(differences.data(), shown, shown_count, explained.data(), residual);
  // Of the fit, which a small defect does not move. A sliver's is taken as partly ordinary.
  const ConstValues in_view(shown, count);
  const float due =
      std::max((usual * in_view).sum(), kLeastForTone * layout_.samples() / level_scale_);
  out.tones[block] =
      ((explained * in_view).sum() + cut_off) / (due * tone_tolerances_.of(out.blocks, block));
  values = offset + gains * (usual + explained + excuses);

  const float scale_of_noise = roughness(residual, count, shown_count);
  const float scale = 1 / std::clamp(scale_of_noise, kLeastRoughness, kMostRoughness);
  const float to_level = level_scale_;
  const int width = layout_.columns / 2, height = layout_.rows / 2, stride = layout_.columns;
  for (int y = 0; y < height; ++y) {
    const auto add = [&](Plane plane, const float* __restrict from, const auto& term) {
      float* __restrict to = out.planes.row(plane, row * height + y) + column * width;
      from += 2 * y * stride;
      for (int x = 0; x < width; ++x) {
        to[x] = term(from[2 * x]) + term(from[2 * x + 1]) + term(from[stride + 2 * x]) +
                term(from[stride + 2 * x + 1]);
      }
    };
    add(kShown, shown, [](float value) { return value; });
    add(kResidual, residual, [=](float value) { return value * scale; });
    add(kEnergy, residual, [=](float value) { return value * value * (scale * scale); });
    add(kBrightness, differences.data(), [=](float value) { return value * to_level; });
    add(kClipped, clipped, [](float value) { return value; });
  }
  const float tolerance = out.tolerances[block] = tolerances_.of(out.blocks, block);
  out.noise_scales[block] = gains[layout_.samples() / 2] * tolerance / scale;
  keep_residuals(block, residual, scale, out);
}

Explained LocalFeatures::explain(const Section& section, const ImageView& channel) const {
  SampledBlocks blocks = layout_.sample(section, channel);
  for (int& kind : blocks.kinds) kind = models_[kind] ? kind : BlockLayout::kInner;
  const int columns = blocks.raster.columns, rows = blocks.raster.rows, count = blocks.count();
  const size_t elements = size_t(columns) * rows;
  Light light = light_.fit(blocks);
  Explained found{std::move(blocks),         std::move(light),
                  Planes(columns, rows),     Buffer<float>(elements * layout_.step * layout_.step),
                  std::vector<float>(count), std::vector<float>(count),
                  std::vector<float>(count)};
  parallel_for(count, [&](int block) { add_block(block, found); });

  std::vector<float> levels;
  const int step = static_cast<int>(std::sqrt(elements / kLevelSamples)) | 1;
  for (int y = 0; y < rows; y += step) {
    for (int x = y % step; x < columns; x += step) {
      const float level = found.planes.row(kBrightness, y)[x] / 4;
      if (found.planes.row(kShown, y)[x] == 4 && std::abs(level) < kOrdinary)
        levels.push_back(level);
    }
  }
  const float usual = levels.empty() ? 0 : quantile(levels, 0.5);
  for (int y = 0; y < rows; ++y) {
    const auto line = [&](Plane plane) { return Values(found.planes.row(plane, y), columns); };
    line(kRelativeBrightness) = line(kBrightness) - usual * line(kShown);
  }
  return found;
}

void LocalFeatures::visit_row(const Explained& explained, int block_row,
                              const std::function<void(int, const float*)>& visit) const {
  const Planes& planes = explained.planes;
  const int width = layout_.columns / 2, height = layout_.rows / 2, stride = planes.stride();
  const int across = explained.blocks.across, band = height * stride;
  const size_t padded = round_up(layout_.elements(), simd::kPadding);
  auto& scratch = per_thread<Buffer<float>>([] {});
  float* blocks = scratch.reserve(across * kFeatureCount * padded + 3 * band);
  float* tall = blocks + across * kFeatureCount * padded;
  const int used = band - 2 * Planes::kMargin;
  Values sums(tall + band, used), counts(tall + 2 * band, used);
  // A band of rows is one run of memory, so each pass over it is one call.
  const auto window_sums = [&](Plane plane, const Feature& window, float* out) {
    const float* first = planes.row(plane, block_row * height - window.reach_y) - Planes::kMargin;
    simd_.residual->sum_taps(first, stride, 2 * window.reach_y + 1, band, tall);
    simd_.residual->sum_taps(tall + Planes::kMargin - window.reach_x, 1, 2 * window.reach_x + 1,
                             used, out);
  };
  for (int index = 0; index < kFeatureCount; ++index) {
    const Feature& feature = kFeatures[index];
    window_sums(feature.plane, feature, sums.data());
    window_sums(kShown, feature, counts.data());
    const float full = 4.f * (2 * feature.reach_x + 1) * (2 * feature.reach_y + 1);
    // Where a window is cut, what is missing counts as ordinary, or its few samples would be noisy.
    if (feature.plane == kResidual) {
      sums /= (counts.max(1.f) * full).sqrt();
    } else if (feature.plane == kEnergy) {
      // Less noise than usual is no defect: resampling and compression smooth it here and there.
      const float least = 1 - 2 * std::sqrt(2 / full);
      sums = (1 + (sums - counts) / (counts.max(1.f) * full).sqrt())
                 .max(least)
                 .sqrt()
                 .sqrt();  // the fourth root is nearly normal
    } else {
      sums /= counts.max(1.f);
      sums += kDarkness * sums.min(0.f).cube();
    }
    for (int column = 0; column < across; ++column) {
      float* plane = blocks + (size_t(column) * kFeatureCount + index) * padded;
      for (int y = 0; y < height; ++y)
        std::copy_n(&sums[y * stride + column * width], width, plane + y * width);
      std::fill(plane + layout_.elements(), plane + padded, 0.f);
    }
  }
  for (int column = 0; column < across; ++column) {
    if (explained.blocks.shown_counts[size_t(block_row) * across + column])
      visit(column, blocks + column * kFeatureCount * padded);
  }
}

}  // namespace flawline::array
