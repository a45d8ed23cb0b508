#include "array/recipe.h"

#include "array/local_scorer.h"
#include "array/paper_scorer.h"
#include "base/statistics.h"

namespace flawline::array {

namespace {

// Drift flags nearly every period, or very many of them faintly. If it has, this keeps only the
// defects that stand out from it.
bool take_out_drift(const ScoreGrid& scores, std::vector<Defect>& defects) {
  constexpr size_t kMany = 20;
  if (defects.empty()) return false;
  std::vector<double> strengths;
  for (const Defect& defect : defects) strengths.push_back(defect.score);
  const double usual = quantile(strengths, 0.5), share = scores.flagged_share();
  if (share < 0.85 && !(share > 0.3 && defects.size() >= kMany && usual < 2.5)) return false;
  const double limit = defects.size() >= kMany ? 3 * quantile(strengths, 0.9) : HUGE_VAL;
  const auto weak = [&](const Defect& defect) { return defect.score < limit; };
  defects.erase(std::remove_if(defects.begin(), defects.end(), weak), defects.end());
  return true;
}

}  // namespace

Recipe::Recipe(const FieldReader& fields)
    : bits_(fields.integer("bits", 8, 16)),
      pixel_size_(PixelSize::read(fields)),
      acceptance_(Acceptance::read(fields)),
      lattice_(fields.group("lattice")) {
  const std::string method = fields.string("method");
  if (method == "paper") {
    scorer_ = std::make_unique<PaperScorer>(fields.group(method), lattice_.pattern());
  } else {
    require<RecipeError>(method == "local", "the recipe has an unknown method");
    scorer_ = std::make_unique<LocalScorer>(fields.group(method), lattice_);
  }
}

Inspection Recipe::inspect(const Frame& frame) const {
  check_mask(frame.ignore, frame.image);
  check_depth(frame.image, bits_);
  Inspection inspection;
  Evidence evidence;
  evidence.wanted_pixels = frame.wanted_pixels();
  const Registration found = lattice_.find(frame);
  evidence.doubt = found.problem;
  if (found.warp) {
    inspection.scores = scorer_->score(frame, *found.warp);
    inspection.scores->hide(frame.ignore);
    evidence.defects = inspection.scores->defects();
    if (take_out_drift(*inspection.scores, evidence.defects)) {
      evidence.doubt =
          "the image differs from the recipe throughout: light or focus has drifted beyond what "
          "was learned, or it shows another lattice";
    } else {
      evidence.inspected_pixels = evidence.wanted_pixels;
    }
    for (Defect& defect : evidence.defects) {
      defect.complete_sizes(pixel_size_);
      defect.crop = crop_around(defect.box, frame.image);
    }
  }
  inspection.result =
      judge(std::move(evidence), acceptance_, frame.image.width, frame.image.height);
  return inspection;
}

}  // namespace flawline::array
