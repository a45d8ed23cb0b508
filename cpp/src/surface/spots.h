// Measures defects from the bins that stand out.
#pragma once

#include "surface/fragments.h"
#include "surface/recipe.h"

namespace flawline::surface {

// Splits bins into sets that touch.
std::vector<std::vector<SpotBin>> connected_spots(std::vector<SpotBin> bins);

// A disc or a ring: it surrounds its centre on all sides.
bool is_round(const std::vector<SpotBin>& spot);

// Adds the defect that one connected spot is, if any; or several, if it is specks close together.
void measure_spot(const Recipe& recipe, const std::vector<SpotBin>& spot, std::vector<Defect>& out);

struct SpotPixel {
  Vec at;
  float value;
};

// The pixels that reach half of the spot's contrast, by which it is measured.
std::vector<SpotPixel> body_of(const std::vector<SpotBin>& spot);

// Box, centre, area, contrast, and the extents along and across the main axis.
Defect measure_body(const std::vector<SpotPixel>& body);

}  // namespace flawline::surface
