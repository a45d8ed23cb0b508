#include "array/paper_scorer.h"

#include "base/statistics.h"

namespace flawline::array {
namespace {

// A cell with this share of the usual contrast scores 1, whatever its detector says: the damping of
// drift would take most of that away.
constexpr float kBareContrast = 0.4f;
// Shares of the cells. Drift flags many of them faintly, and then only what stands this many times
// as far out as nearly all of them is a defect.
constexpr double kDriftedShare = 0.3, kNearlyAll = 0.9;
constexpr float kFaintScore = 2.5f, kAboveDrift = 3;
constexpr double kAllFlagged = 0.85;
// Times the range of a pixel, in a cell that is cut: filters distort an edge at the frame's rim.
constexpr double kCutSlack = 1.8;

// What the detectors' scores are to be divided by: 1, unless they show drift.
float drift_in(std::vector<float> scores) {
  if (scores.empty() || quantile(scores, 1 - kDriftedShare) <= 1) return 1;
  const float high = quantile(scores, kNearlyAll);
  const bool drifted = high < kFaintScore || quantile(scores, 1 - kAllFlagged) > 1;
  return drifted ? kAboveDrift * high : 1;
}

}  // namespace

PaperScorer::PaperScorer(const FieldReader& fields, const Point& pitch) : cutter_(fields, pitch) {
  for (int index = 0; index < cutter_.regions(); ++index) {
    const FieldReader region = fields.group(text("region", index));
    const svdd::Detector& detector = detectors_.emplace_back(region);
    typical_scores_.push_back(region.number("typical_score"));
    require<RecipeError>(
        detector.dims() == CellCutter::kDims && typical_scores_.back() > detector.threshold(),
        "a detector in the recipe does not fit its cells");
    Ranges& ranges = ranges_.emplace_back();
    if (!region.has("middles")) continue;
    const auto read = [&](const char* name, double least) -> Eigen::ArrayXf {
      const auto values = region.floats(name, {CellCutter::kDims}, least, 1e6);
      return Eigen::ArrayXf::Map(values.data(), CellCutter::kDims);
    };
    ranges = {read("middles", 0), read("reaches", 1).inverse()};
  }
}

std::unique_ptr<Comparison> PaperScorer::compare(const Section& section,
                                                 const ImageView& channel) const {
  constexpr int kDims = CellCutter::kDims;
  auto found = std::make_unique<Comparison>(cutter_.raster(section));
  const auto regions = cutter_.cut(section, channel);
  struct Judged {
    float *score, contrast;
  };
  std::vector<Judged> judged;
  std::vector<float> whole_scores, contrasts;
  for (size_t index = 0; index < regions.size(); ++index) {
    const CellCutter::Cells& cells = regions[index];
    const int count = static_cast<int>(cells.rows.size());
    std::vector<double> scores(count);
    detectors_[index].score({cells.pixels.data(), count, kDims, kDims}, scores.data());
    const double typical = typical_scores_[index];
    for (int k = 0; k < count; ++k) {
      double relative = (typical - scores[k]) / (typical - detectors_[index].threshold());
      if (const auto& [middles, scales] = ranges_[index]; middles.size()) {
        const auto pixels = Eigen::ArrayX<uint8_t>::Map(&cells.pixels[size_t(k) * kDims], kDims);
        const Eigen::Array<float, kDims, 1> values = pixels.cast<float>();
        const double beyond =
            ((values - middles).abs() * scales).maxCoeff() / (cells.shown[k] < 1 ? kCutSlack : 1);
        if (beyond > 1) relative = std::max(relative, beyond);
      }
      float& score =
          found->scores[size_t(cells.rows[k]) * found->raster.columns + cells.columns[k]];
      // A corner too small to hold a sample has nothing against it.
      score = cells.shown[k] > 0 ? static_cast<float>(std::clamp(relative, 0.0, 1e30)) : 0;
      judged.push_back({&score, cells.contrasts[k]});
      if (std::isnan(cells.contrasts[k])) continue;
      contrasts.push_back(cells.contrasts[k]);
      whole_scores.push_back(score);
    }
  }
  const float drift = drift_in(std::move(whole_scores));
  if (drift > 1) found->drift = kDrift;
  const float usual =
      contrasts.empty() ? 1 : std::clamp(quantile(contrasts, kNearlyAll), 0.1f, 1.f);
  for (const auto& [score, contrast] : judged) {
    const float loss = (1 - contrast / usual) / (1 - kBareContrast);
    *score = std::max(*score / drift, loss > 1 ? loss : 0);
  }
  return found;
}

}  // namespace flawline::array
