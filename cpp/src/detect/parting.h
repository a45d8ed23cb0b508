// Areas that only just touch, such as a dead column and the hot spot beside it, would share one
// box that is mostly good. This lists them apart.
#pragma once

#include "detect/fragments.h"

namespace flawline::detect {

// The region without the rows and columns of bins along which it falls into such areas. Each part
// is a defect by itself, and at least `least_bins` across.
Region parted(Region region, int least_bins);

}  // namespace flawline::detect
