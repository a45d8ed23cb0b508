#include "array/local_features.h"

#include "base/buffer.h"
#include "base/per_thread.h"
#include "base/statistics.h"
#include "base/thread_pool.h"

namespace flawline::array {
namespace {

using Values = Eigen::Map<Eigen::ArrayXf>;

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
      level_(simd::level()),
      level_scale_(static_cast<float>(1 / fields.number("level", 1e-3, 1e6))),
      white_(static_cast<float>(fields.number("white_level", 1, 65535))) {
  for (int kind = 0; kind < BlockLayout::kKinds; ++kind) {
    const FieldReader model = fields.group(text("kind", kind));
    if (kind == BlockLayout::kInner || model.has("mean")) models_[kind].emplace(model, layout_);
  }
}

void LocalFeatures::add_block(const Frame& frame, int column, int row, Residuals& out) const {
  const size_t block = size_t(row) * (2 * out.grid.columns / layout_.columns) + column;
  const BlockModel& model = *models_[out.kinds[block]];
  const int count = model.padded_samples(), samples = layout_.samples();
  auto& scratch = per_thread<Buffer<float>>([] {});
  float* values = scratch.reserve(4 * count);
  float *shown = values + count, *residual = shown + count, *clipped = residual + count;
  std::fill(values + samples, shown, 0.f);
  std::fill(shown + samples, residual, 0.f);
  const int shown_count = out.shown[block] =
      layout_.sample(frame, out.grid, column, row, values, shown);
  if (!shown_count) return;
  const float nearly_white = 0.99f * white_;
  for (int k = 0; k < samples; ++k) clipped[k] = shown[k] * (values[k] > nearly_white);
  model.explain(values, shown, shown_count, residual);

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
    add(kBrightness, values, [=](float value) { return value * to_level; });
    add(kClipped, clipped, [](float value) { return value; });
  }
}

Residuals LocalFeatures::explain(const Frame& frame, const Warp& warp) const {
  ScoreGrid grid = layout_.empty_grid(frame, warp);
  const int columns = grid.columns, rows = grid.rows;
  std::vector<int> kinds = layout_.kinds(grid), shown(kinds.size());
  for (int& kind : kinds) kind = has_kind(kind) ? kind : BlockLayout::kInner;
  Residuals found{std::move(grid), std::move(kinds), std::move(shown), Planes(columns, rows)};
  const int across = 2 * columns / layout_.columns;
  parallel_for(static_cast<int>(found.kinds.size()),
               [&](int block) { add_block(frame, block % across, block / across, found); });

  std::vector<float> levels;
  const int step = static_cast<int>(std::sqrt(found.grid.scores.size() / 1500.0)) | 1;
  for (int y = 0; y < rows; y += step) {
    for (int x = y % step; x < columns; x += step) {
      if (found.planes.row(kShown, y)[x] == 4)
        levels.push_back(found.planes.row(kBrightness, y)[x] / 4);
    }
  }
  const float usual = levels.empty() ? 0 : quantile(levels, 0.5);
  for (int y = 0; y < rows; ++y) {
    const auto line = [&](Plane plane) { return Values(found.planes.row(plane, y), columns); };
    line(kRelativeBrightness) = line(kBrightness) - usual * line(kShown);
  }
  return found;
}

void LocalFeatures::visit_row(const Residuals& residuals, int block_row,
                              const std::function<void(int, const float*)>& visit) const {
  const Planes& planes = residuals.planes;
  const int width = layout_.columns / 2, height = layout_.rows / 2, stride = planes.stride();
  const int across = residuals.grid.columns / width, band = height * stride;
  const size_t padded = round_up(layout_.elements(), simd::kPadding);
  auto& scratch = per_thread<Buffer<float>>([] {});
  float* blocks = scratch.reserve(across * kFeatureCount * padded + 3 * band);
  float* tall = blocks + across * kFeatureCount * padded;
  const int used = band - 2 * Planes::kMargin;
  Values sums(tall + band, used), counts(tall + 2 * band, used);
  // A band of rows is one run of memory, so each pass over it is one call.
  const auto window_sums = [&](Plane plane, const Feature& window, float* out) {
    const float* first = planes.row(plane, block_row * height - window.reach_y) - Planes::kMargin;
    level_.residual->sum_taps(first, stride, 2 * window.reach_y + 1, band, tall);
    level_.residual->sum_taps(tall + Planes::kMargin - window.reach_x, 1, 2 * window.reach_x + 1,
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
      sums = (1 + (sums - counts) / (counts.max(1.f) * full).sqrt())
                 .max(0.f)
                 .sqrt()
                 .sqrt();  // the fourth root is nearly normal
    } else {
      sums /= counts.max(1.f);
      // Darkness is a loss of light in proportion, so a dead region must lie far out.
      sums += 2.5f * sums.min(0.f).cube();
    }
    for (int column = 0; column < across; ++column) {
      float* plane = blocks + (size_t(column) * kFeatureCount + index) * padded;
      for (int y = 0; y < height; ++y)
        std::copy_n(&sums[y * stride + column * width], width, plane + y * width);
      std::fill(plane + layout_.elements(), plane + padded, 0.f);
    }
  }
  for (int column = 0; column < across; ++column) {
    if (residuals.shown[size_t(block_row) * across + column])
      visit(column, blocks + column * kFeatureCount * padded);
  }
}

}  // namespace flawline::array
