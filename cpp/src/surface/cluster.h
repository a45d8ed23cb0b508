#pragma once

#include "surface/fragments.h"
#include "surface/recipe.h"

namespace flawline::surface {

// Turns fragments that lie near each other into whole defects. A bright scratch is both ridge
// points and a spot, and so is a bubble's rim; each is reported once, as what it is.
std::vector<Defect> measure_cluster(const Recipe& recipe, Fragments fragments);

}  // namespace flawline::surface
