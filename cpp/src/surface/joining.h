#pragma once

#include "surface/fragments.h"

namespace flawline::surface {

// Makes one scratch of those that continue each other across a gap of up to 40 pixels.
void join_collinear(std::vector<Defect>& defects);

}  // namespace flawline::surface
