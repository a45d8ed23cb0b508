#pragma once

#include <string>
#include <vector>

#include "base/defect.h"

namespace flawline {

enum class Verdict { kPass, kFail, kNotInspected };
constexpr std::array<const char*, 3> kVerdictNames = {"pass", "fail", "not_inspected"};

// What a part may have of one kind of defect. Infinity is no limit.
struct Limit {
  double min_length_px, min_length_um;  // shorter defects are listed, but not counted
  double max_length_px, max_length_um;
  double max_count, max_per_megapixel;
};

struct Acceptance {
  std::array<Limit, kKindNames.size()> limits;
  double min_coverage;

  static Acceptance read(const FieldReader& recipe);
};

// What an inspector saw, before any verdict.
struct Evidence {
  std::vector<Defect> defects;
  double wanted_pixels = 0;  // all but the ignored ones
  double inspected_pixels = 0;
  std::string finding;  // fails the part whatever the limits
  std::string doubt;    // bars a pass: implausible light or noise, overload, an unresolved tile

  double coverage() const { return wanted_pixels > 0 ? inspected_pixels / wanted_pixels : 0; }
};

struct Result : Evidence {
  Verdict verdict = Verdict::kNotInspected;
  std::string reason;
  int width = 0, height = 0;
};

// The one rule that turns evidence into a verdict.
Result judge(Evidence evidence, const Acceptance& acceptance, int width, int height);

}  // namespace flawline
