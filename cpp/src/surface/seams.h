// Where two taps of a camera meet, the level steps. A smooth background leaves a bright line on one
// side of the step and a dark one on the other, down the whole scan.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace flawline::surface {

// What to take from each column of standardised bins, or nothing if they hold no such step. Only
// steps are removed: a column's own mean would take a scan-long scratch with it. `levels` and
// `scales` are those that standardised each column.
std::vector<float> seam_profile(const float* bins, ptrdiff_t stride, int columns, int rows,
                                const float* levels, const float* scales);

// The same, with each column's median.
std::vector<float> column_profile(const float* bins, ptrdiff_t stride, int columns, int rows);

}  // namespace flawline::surface
