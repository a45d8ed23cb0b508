// A camera that stalls hands over one row again and again. Where the pattern changes little from
// row to row, that can look like a good part.
#pragma once

#include <vector>

#include "base/image.h"

namespace flawline::array {

// The rows that only repeat the one above. `image` starts at row `top` of the scan. An image
// without noise repeats rows in every period, and has no stalls.
std::vector<Box> find_stalls(const ImageView& image, int top, double pitch_y);

}  // namespace flawline::array
