// Follows ridge points into scratches: round curves, straight on at crossings, and across gaps.
#pragma once

#include "surface/fragments.h"
#include "surface/recipe.h"

namespace flawline::surface {

// Each has a path, a score, and a rough width and contrast.
std::vector<Defect> trace_scratches(const Recipe& recipe, const std::vector<RidgePoint>& ridges);

// Sets length, angle, centre, area and box from the path and the width.
void measure_path(Defect& scratch);

}  // namespace flawline::surface
