#include "array/local_scorer.h"

#include "base/buffer.h"
#include "base/thread_pool.h"

namespace flawline::array {

static_assert(kFeatureCount <= simd::kComponents);

LocalScorer::LocalScorer(const FieldReader& fields, const Lattice& lattice)
    : features_(fields, lattice),
      ops_(*simd::level().residual),
      threshold_(static_cast<float>(fields.number("threshold", 1e-3, 1e9))),
      level_(static_cast<float>(fields.number("level"))) {
  const int elements = features_.layout().elements();
  for (int kind = 0; kind < BlockLayout::kKinds; ++kind) {
    if (!features_.has_kind(kind)) continue;
    const FieldReader model = fields.group(text("kind", kind));
    gaussians_[kind] = {
        padded_planes(model, "feature_means", kFeatureCount, elements),
        padded_planes(model, "whitening", kFeatureCount * (kFeatureCount + 1) / 2, elements)};
  }
}

ScoreGrid LocalScorer::score(const Frame& frame, const Warp& warp) const {
  Residuals residuals = features_.explain(frame, warp);
  ScoreGrid& grid = residuals.grid;
  const BlockLayout& layout = features_.layout();
  const int width = layout.columns / 2, height = layout.rows / 2, across = grid.columns / width;
  const int padded = round_up(layout.elements(), simd::kPadding);
  parallel_for(grid.rows / height, [&](int row) {
    std::vector<float> distances(padded);
    features_.visit_row(residuals, row, [&](int column, const float* features) {
      const Gaussians& model = gaussians_[residuals.kinds[size_t(row) * across + column]];
      ops_.mahalanobis(features, model.means.data(), model.whitening.data(), kFeatureCount, padded,
                       distances.data());
      const float scale = 1 / threshold_;
      for (int y = 0; y < height; ++y) {
        const float* shown = residuals.planes.row(kShown, row * height + y) + column * width;
        float* out = &grid.at(column * width, row * height + y);
        for (int x = 0; x < width; ++x) {
          const float score = distances[y * width + x] * scale;
          // An overflow is as bad as can be, and must not read as "not inspected".
          out[x] = shown[x] == 0 ? NAN : score < 1e30f ? score : 1e30f;
        }
      }
    });
  });
  describe(residuals, grid);
  return std::move(grid);
}

// The windows spread a strong defect's score well beyond it. Each element's own residual shows
// where it really lies.
void LocalScorer::describe(const Residuals& residuals, ScoreGrid& grid) const {
  if (std::none_of(grid.scores.begin(), grid.scores.end(), [](float score) { return score > 1; }))
    return;
  grid.details.resize(grid.scores.size());
  for (int y = 0; y < grid.rows; ++y) {
    const auto plane = [&](Plane which) { return residuals.planes.row(which, y); };
    for (int x = 0; x < grid.columns; ++x) {
      if (!(grid.at(x, y) > 1)) continue;
      const float shown = plane(kShown)[x], change = plane(kRelativeBrightness)[x] / shown;
      const float deviations = std::sqrt(plane(kEnergy)[x] / shown);
      // Brightness and saturation count too: the block's model explains away a wide change of them.
      const float saturated = change > 0 ? plane(kClipped)[x] / shown : 0;
      grid.details[size_t(y) * grid.columns + x] = {
          std::max({deviations, 12 * std::abs(change), 12 * saturated}), change * level_};
    }
  }
}

}  // namespace flawline::array
