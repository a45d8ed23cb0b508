// The glow that many cameras show along a frame's first and last rows. It fades too quickly for the
// cells of the background to follow, and a network would take it for a scratch.
#pragma once

#include <vector>

#include "classify/strip.h"

namespace flawline::classify {

// In grey levels, laid out as Strip::flare. Empty for a strip far from both ends of the scan.
std::vector<float> measure_flare(const Strip& strip);

}  // namespace flawline::classify
