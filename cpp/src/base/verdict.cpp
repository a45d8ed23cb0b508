#include "base/verdict.h"

#include <algorithm>
#include <cmath>
#include <tuple>

namespace flawline {
namespace {

std::string broken_limit(const Evidence& evidence, Kind kind, const Limit& limit) {
  const char* name = kKindNames[static_cast<int>(kind)];
  size_t count = 0;
  for (const Defect& defect : evidence.defects) {
    if (defect.kind != kind) continue;
    if (defect.length_px > limit.max_length_px) {
      return text("a ", name, " defect of ", defect.length_px,
                  " px is over the limit max_length_px = ", limit.max_length_px);
    }
    if (defect.length_um > limit.max_length_um) {
      return text("a ", name, " defect of ", defect.length_um,
                  " um is over the limit max_length_um = ", limit.max_length_um);
    }
    count += !(defect.length_px < limit.min_length_px || defect.length_um < limit.min_length_um);
  }
  if (count > limit.max_count) {
    return text(count, " ", name, count == 1 ? " defect is" : " defects are",
                " over the limit max_count = ", limit.max_count);
  }
  const double density = count * 1e6 / std::max(evidence.inspected_pixels, 1.0);
  if (density > limit.max_per_megapixel) {
    return text(density, " ", name, " defects a megapixel are over the limit max_per_megapixel = ",
                limit.max_per_megapixel);
  }
  return "";
}

std::pair<Verdict, std::string> decide(const Evidence& evidence, const Acceptance& acceptance) {
  std::string failures;
  const auto add = [&](const std::string& reason) {
    if (!reason.empty()) failures += (failures.empty() ? "" : "; ") + reason;
  };
  for (size_t kind = 0; kind < kKindNames.size(); ++kind) {
    add(broken_limit(evidence, static_cast<Kind>(kind), acceptance.limits[kind]));
  }
  add(evidence.finding);
  if (!failures.empty()) {
    add(evidence.doubt);
    return {Verdict::kFail, failures};
  }
  if (!evidence.doubt.empty()) return {Verdict::kNotInspected, evidence.doubt};
  if (evidence.wanted_pixels <= 0) {
    return {Verdict::kNotInspected, "there are no pixels to inspect outside the ignore mask"};
  }
  if (!(evidence.coverage() >= acceptance.min_coverage)) {
    return {Verdict::kNotInspected,
            text("only ", 100 * evidence.coverage(), "% of the image was inspected, under the ",
                 "limit min_coverage = ", 100 * acceptance.min_coverage, "%")};
  }
  return {Verdict::kPass,
          evidence.defects.empty() ? "no defects" : "all defects are within the limits"};
}

}  // namespace

Acceptance Acceptance::read(const FieldReader& recipe) {
  Acceptance acceptance{};
  acceptance.min_coverage = recipe.number("min_coverage", 0.01, 1);
  for (size_t kind = 0; kind < kKindNames.size(); ++kind) {
    const FieldReader group = recipe.group("limits").group(kKindNames[kind]);
    const auto read = [&](const char* name, double unset) {
      return group.has(name) ? group.number(name, 0, 1e15) : unset;
    };
    acceptance.limits[kind] = {
        read("min_length_px", 0),        read("min_length_um", 0),
        read("max_length_px", HUGE_VAL), read("max_length_um", HUGE_VAL),
        read("max_count", HUGE_VAL),     read("max_per_megapixel", HUGE_VAL)};
    require<RecipeError>(
        recipe.has("pixel_size_um") || !(group.has("min_length_um") || group.has("max_length_um")),
        "the ", kKindNames[kind], " limit is in micrometres, so the recipe needs pixel_size_um");
  }
  return acceptance;
}

Result judge(Evidence evidence, const Acceptance& acceptance, int width, int height) {
  Result result;
  std::tie(result.verdict, result.reason) = decide(evidence, acceptance);
  static_cast<Evidence&>(result) = std::move(evidence);
  result.width = width;
  result.height = height;
  return result;
}

}  // namespace flawline
