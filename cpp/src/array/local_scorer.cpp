#include "array/local_scorer.h"

#include <iterator>

#include "base/statistics.h"
#include "base/thread_pool.h"

namespace flawline::array {
namespace {

class LocalComparison : public Comparison {
 public:
  LocalComparison(const LocalFeatures& features, Explained explained, float score_scale)
      : Comparison(explained.blocks.raster),
        explained(std::move(explained)),
        features_(features),
        layout_(features.layout()),
        score_scale_(score_scale) {
    drift = this->explained.light.drift;
    const SampledBlocks& blocks = this->explained.blocks;
    for (int x = 0; x < 2 * raster.columns; ++x)
      columns_.push_back(offsets(x / layout_.columns, x % layout_.columns));
    for (int y = 0; y < 2 * raster.rows; ++y)
      rows_.push_back(
          offsets(y / layout_.rows * blocks.across, y % layout_.rows * layout_.columns));
  }

  Residuals residuals() const override {
    return {explained.residuals.data(), layout_.step, score_scale_};
  }

  float noise(const Point& place) const override {
    const Offsets &column = columns_[column_of(place)], &row = rows_[row_of(place)];
    const int block = column.block + row.block, sample = column.sample + row.sample;
    const BlockModel& model = *features_.model(explained.blocks.kinds[block]);
    // Where samples are single pixels, a residual is the mean of four.
    const auto& unrest = explained.light.unrest;
    return std::max(model.noise(sample), unrest.empty() ? 0 : unrest[sample]) *
           explained.noise_scales[block] * layout_.step / 2;
  }

  float expected(const Point& place) const override { return at(column_of(place), row_of(place)); }

  std::pair<float, float> expected_range(const Point& place, const Box& around) const override {
    const int x = column_of(place), y = row_of(place);
    const Box box = Box{x + around.x0, y + around.y0, x + around.x1, y + around.y1}.clipped(
        {0, 0, 2 * raster.columns, 2 * raster.rows});
    float low = HUGE_VALF, high = -HUGE_VALF;
    for (int u = box.x0; u < box.x1; ++u) {
      float least = HUGE_VALF, most = -HUGE_VALF;  // apart, so that columns need not wait in turn
      for (int v = box.y0; v < box.y1; ++v)
        least = std::min(least, at(u, v)), most = std::max(most, at(u, v));
      low = std::min(low, least), high = std::max(high, most);
    }
    return {low, high};
  }

  bool draw(const Point& first, const Point& step, int count, float* out) const override {
    const auto between = [](double place, int samples, float& share) {
      const double middle = std::clamp(2 * place - 0.5, 0.0, samples - 1.0);
      const int before = std::min(static_cast<int>(middle), samples - 2);
      return share = float(middle - before), before;
    };
    for (int k = 0; k < count; ++k) {
      float right, down;
      const int x = between(first.x() + k * step.x(), 2 * raster.columns, right);
      const int y = between(first.y() + k * step.y(), 2 * raster.rows, down);
      const auto along = [&](int row) {
        return at(x, row) + right * (at(x + 1, row) - at(x, row));
      };
      out[k] = along(y) + down * (along(y + 1) - along(y));
    }
    return true;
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
    for (size_t k = 0; k < size_t(raster.columns) * raster.rows * layout_.step * layout_.step; ++k)
      explained.residuals[k] /= factor;
  }

  Explained explained;

 private:
  // Those of a sample's column and of its row add up to its own.
  struct Offsets {
    int block, sample;
    size_t value;
  };

  Offsets offsets(int block, int sample) const {
    return {block, sample, size_t(block) * explained.blocks.padded + sample};
  }
  int column_of(const Point& place) const {
    return std::clamp(static_cast<int>(2 * place.x()), 0, 2 * raster.columns - 1);
  }
  int row_of(const Point& place) const {
    return std::clamp(static_cast<int>(2 * place.y()), 0, 2 * raster.rows - 1);
  }
  float at(int x, int y) const {
    return explained.blocks.samples[columns_[x].value + rows_[y].value];
  }

  std::vector<Offsets> columns_, rows_;
  const LocalFeatures& features_;
  const BlockLayout& layout_;
  float score_scale_;
};

}  // namespace

LocalScorer::LocalScorer(const FieldReader& fields, const Lattice& lattice)
    : features_(fields, lattice),
      ops_(*simd::level().local),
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
  auto found = std::make_unique<LocalComparison>(features_, features_.explain(section, channel),
                                                 score_scale_);
  const Explained& explained = found->explained;
  const BlockLayout& layout = features_.layout();
  const int width = layout.columns / 2, height = layout.rows / 2;
  const int padded = round_up(layout.elements(), simd::kPadding);
  std::vector<simd::BlockScoring> blocks;
  for (int block = 0; block < explained.blocks.count(); ++block) {
    const Gaussians& model = gaussians_[explained.blocks.kinds[block]];
    blocks.push_back({model.means.data(), model.whitening.data(), 1 / explained.tolerances[block],
                      std::abs(explained.tones[block]) * tone_scale_});
  }
  constexpr int kTaskRows = 16;
  const Raster& raster = found->raster;
  const int across = explained.blocks.across;
  parallel_for(divide_up(raster.rows, kTaskRows), [&](int task) {
    for (int y = task * kTaskRows; y < std::min((task + 1) * kTaskRows, raster.rows); ++y) {
      const float* shown = explained.planes.row(simd::kShown, y);
      if (std::all_of(shown, shown + raster.columns, [](float count) { return count == 0; }))
        continue;
      const FeatureRow row = features_.row(explained, y);
      ops_.score(row.first, row.stride, shown, &blocks[size_t(y / height) * across], across, width,
                 y % height * width, padded, score_scale_,
                 &found->scores[size_t(y) * raster.columns]);
    }
  });
  if (!found->drift.empty()) found->discount_drift();
  if (found->drift.empty()) found->drift = found->explained.light.doubt;
  found->explained.planes.release();
  return found;
}

}  // namespace flawline::array
