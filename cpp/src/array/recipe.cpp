#include "array/recipe.h"

#include "array/paper_scorer.h"

namespace flawline::array {

constexpr double kMaxFlagged = 0.8;

Recipe::Recipe(const FieldReader& fields)
    : bits_(fields.integer("bits", 8, 16)),
      pixel_size_(PixelSize::read(fields)),
      acceptance_(Acceptance::read(fields)),
      lattice_(fields.group("lattice")) {
  const std::string method = fields.string("method");
  require<RecipeError>(method == "paper", "the recipe has an unknown method");
  scorer_ = std::make_unique<PaperScorer>(fields.group(method), lattice_.pattern());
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
    if (inspection.scores->flagged_share() > kMaxFlagged) {
      inspection.scores.reset();
      evidence.doubt =
          "the image differs from the recipe throughout: light or focus has drifted beyond what "
          "was "
          "learned, or it shows another lattice";
    }
  }
  if (inspection.scores) {
    evidence.inspected_pixels = evidence.wanted_pixels;
    evidence.defects = inspection.scores->defects();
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
