#include "detect/options.h"

#include <algorithm>

namespace flawline::detect {

Options::Options(const FieldReader& recipe)
    : Thresholds{},
      polarity(recipe.integer("polarity", -1, 1)),
      min_contrast(recipe.number("min_contrast", 0, 65535)),
      speck_px(recipe.number("speck_px", 0, 1000)),
      stain_px(recipe.number("stain_px", 1, 1e6)),
      reach(recipe.has("taught/reach") ? recipe.number("taught/reach", 1, kMaxSensitivity) : 1) {
  const FieldReader stored = recipe.group("thresholds");
  for (const ThresholdField& field : kThresholdFields)
    this->*field.member = stored.number(field.name, field.least, field.most);
  const double sensitivity = recipe.number("sensitivity", kMinSensitivity, kMaxSensitivity);
  for (double* threshold : {&spot, &area, &line, &hint_tails, &dots, &pits})
    *threshold /= sensitivity * reach;
  for (double* threshold : {&dig, &dark_dig}) *threshold /= sensitivity;
  if (recipe.has("axis_lines"))
    std::copy_n(recipe.doubles("axis_lines", {2}, 1, 1e9).begin(), 2, axis_lines.begin());
  extent = std::min(extent, spot);
}

}  // namespace flawline::detect
