#pragma once

#include <optional>

#include "detect/fragments.h"
#include "detect/options.h"

namespace flawline::detect {

// Turns fragments that lie near each other into whole defects. A bright scratch is both ridge
// points and a spot, and so is a bubble's rim; each is reported once, as what it is.
// Lines with a score under 1 are hints, for the gatherer.
std::vector<Defect> measure_cluster(const Options& options, Fragments fragments);

// 0 for a line along x, 1 for one along y, and nothing for one that runs aslant.
std::optional<int> axis_of(const Defect& line);

}  // namespace flawline::detect
