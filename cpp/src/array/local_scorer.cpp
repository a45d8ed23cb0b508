#include "array/local_scorer.h"

#include <iterator>

#include "base/statistics.h"
#include "base/thread_pool.h"

namespace flawline::array {
namespace {

static_assert(kFeatureCount <= simd::kComponents);

class LocalComparison : public Comparison {
 public:
  LocalComparison(const LocalFeatures& features, Explained explained, float score_scale)
      : Comparison(explained.blocks.raster),
        explained(std::move(explained)),
        features_(features),
        layout_(features.layout()),
        score_scale_(score_scale) {
    drift = this->explained.light.drift;
  }

  Residuals residuals() const override {
    return {explained.residuals.data(), layout_.step, score_scale_};
  }

  float noise(const Point& place) const override {
    const auto [block, sample] = locate(place);
    const BlockModel& model = *features_.model(explained.blocks.kinds[block]);
    // Where samples are single pixels, a residual is the mean of four.
    const auto& unrest = explained.light.unrest;
    return std::max(model.noise(sample), unrest.empty() ? 0 : unrest[sample]) *
           explained.noise_scales[block] * layout_.step / 2;
  }

  float expected(const Point& place) const override {
    const auto [block, sample] = locate(place);
    return explained.blocks.values(block)[sample];
  }

  // Drift raises all scores. The section cannot pass, so this lists what stands out from the drift.
  void discount_drift() {
    constexpr float kUsualScore = 0.3f, kMostFactor = 4;
    std::vector<float> known;
    std::copy_if(scores.begin(), scores.end(), std::back_inserter(known),
                 [](float score) { return score == score; });
    if (known.empty()) return;
    // Against another pattern nothing can be said of any one place.
    constexpr float kNothingStandsOut = 1e4f;
    const float factor = explained.light.is_foreign
                             ? kNothingStandsOut
                             : std::clamp(quantile(known, 0.5) / kUsualScore, 1.f, kMostFactor);
    for (float& score : scores) score /= factor;
    for (float& scale : explained.noise_scales) scale *= factor;
    for (size_t k = 0; k < scores.size() * layout_.step * layout_.step; ++k)
      explained.residuals[k] /= factor;
  }

  Explained explained;

 private:
  std::pair<int, int> locate(const Point& place) const {
    const int x = std::clamp(static_cast<int>(2 * place.x()), 0, 2 * raster.columns - 1);
    const int y = std::clamp(static_cast<int>(2 * place.y()), 0, 2 * raster.rows - 1);
    return {y / layout_.rows * explained.blocks.across + x / layout_.columns,
            y % layout_.rows * layout_.columns + x % layout_.columns};
  }

  const LocalFeatures& features_;
  const BlockLayout& layout_;
  float score_scale_;
};

}  // namespace

LocalScorer::LocalScorer(const FieldReader& fields, const Lattice& lattice)
    : features_(fields, lattice),
      ops_(*simd::level().residual),
      score_scale_(static_cast<float>(1 / fields.number("unit", 1e-3, 1e9))),
      tone_scale_(static_cast<float>(1 / fields.number("tone_unit", 1e-3, 1e9))) {
  const int elements = features_.layout().elements();
  for (int kind = 0; kind < BlockLayout::kKinds; ++kind) {
    if (!features_.model(kind)) continue;
    const FieldReader model = fields.group(text("kind", kind));
    gaussians_[kind] = {
        padded_planes(model, "feature_means", kFeatureCount, elements),
        padded_planes(model, "whitening", kFeatureCount * (kFeatureCount + 1) / 2, elements)};
  }
}

std::unique_ptr<Comparison> LocalScorer::compare(const Section& section,
                                                 const ImageView& channel) const {
  // An overflow is as bad as can be, and must not read as "not inspected".
  constexpr float kWorst = 1e30f;
  auto found = std::make_unique<LocalComparison>(features_, features_.explain(section, channel),
                                                 score_scale_);
  const Explained& explained = found->explained;
  const BlockLayout& layout = features_.layout();
  const int width = layout.columns / 2, height = layout.rows / 2;
  const int padded = round_up(layout.elements(), simd::kPadding);
  parallel_for(explained.blocks.down, [&](int row) {
    std::vector<float> distances(padded);
    features_.visit_row(explained, row, [&](int column, const float* features) {
      const size_t block = size_t(row) * explained.blocks.across + column;
      const Gaussians& model = gaussians_[explained.blocks.kinds[block]];
      ops_.mahalanobis(features, model.means.data(), model.whitening.data(), kFeatureCount, padded,
                       distances.data());
      const float scale = score_scale_, share = 1 / explained.tolerances[block];
      const float tone = std::abs(explained.tones[block]) * tone_scale_;
      for (int y = 0; y < height; ++y) {
        const float* shown = explained.planes.row(kShown, row * height + y) + column * width;
        float* out =
            &found->scores[size_t(row * height + y) * found->raster.columns + column * width];
        for (int x = 0; x < width; ++x) {
          // The tolerance takes in what is faint, and leaves what is twice as strong.
          const float raw = distances[y * width + x] * scale;
          const float plain = std::min(std::max(raw * share - 1, 0.f), 1.f);
          const float score = std::max(raw * (share + plain * (1 - share)), tone);
          out[x] = shown[x] == 0 ? NAN : score < kWorst ? score : kWorst;
        }
      }
    });
  });
  if (!found->drift.empty()) found->discount_drift();
  found->explained.planes = {0, 0};
  return found;
}

}  // namespace flawline::array
