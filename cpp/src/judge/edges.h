#pragma once

#include <vector>

#include "base/defect.h"

namespace flawline {

// A model that knows no outline may still have seen where the part ends, as at a ribbon's sides or
// round an array. This gives each defect that lacks one its distance to the nearest of those boxes,
// or to the image's border. With no boxes it changes nothing.
void measure_edge_distances(const std::vector<Box>& outside, const Box& image,
                            std::vector<Defect>& defects);

}  // namespace flawline
