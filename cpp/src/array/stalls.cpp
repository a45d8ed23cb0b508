#include "array/stalls.h"

#include <algorithm>
#include <cstring>

namespace flawline::array {
namespace {

constexpr int kLeastStallRows = 16;  // compression and enlarging repeat a row less often

}  // namespace

std::vector<Box> find_stalls(const ImageView& image, int top, double pitch_y) {
  const size_t pixel = image.pixel_bytes(), bytes = pixel * image.width;
  std::vector<Box> stalls;
  int changing = 0, most_changing = 0;  // rows in a run, each unlike the one above
  for (int first = 0, end; first < image.height; first = end) {
    const uint8_t* row = image.row(first);
    for (end = first + 1; end < image.height && !std::memcmp(image.row(end), row, bytes);) ++end;
    changing = end == first + 1 ? changing + 1 : 0;
    most_changing = std::max(most_changing, changing);
    // An even row is black or saturated, which the comparison sees for itself.
    if (end - first >= kLeastStallRows && std::memcmp(row, row + pixel, bytes - pixel))
      stalls.push_back({0, top + first + 1, image.width, top + end});
  }
  return most_changing >= pitch_y ? stalls : std::vector<Box>();
}

}  // namespace flawline::array
