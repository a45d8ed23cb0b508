#include "classify/flare.h"

#include <algorithm>

namespace flawline::classify {
namespace {

constexpr int kDepthPx = 32;          // no flare reaches further in
constexpr int kRowsAveraged = 3;      // with a cell's width, a seventh of the noise is left
constexpr float kMostDeviations = 3;  // what is brighter stays in sight as a defect

// The mean of a cell's stretch of some rows, over the background. A speck counts for little.
float glow(const Strip& strip, int cell, int first_row, int end_row) {
  const int x0 = std::max(cell * kCell, kRim),
            x1 = std::min((cell + 1) * kCell, strip.width - kRim);
  float sum = 0;
  int count = 0;
  for (int y = first_row; y < end_row; ++y) {
    for (int x = x0; x < x1; ++x) {
      const float scale = scale_at(strip, x, y), level = background_at(strip, x, y);
      if (!(scale > 0) || level != level || is_ignored(strip, x, y)) continue;
      const float most = kMostDeviations / scale;
      sum += std::clamp(flat_pixel(strip, x, y) - level, -most, most), ++count;
    }
  }
  return count ? sum / count : 0;
}

}  // namespace

std::vector<float> measure_flare(const Strip& strip) {
  const int top = std::max(strip.top, kRim);
  const int bottom = std::min(strip.top + kTile, strip.height - kRim);
  const int columns = level_columns(strip.width), depth = std::min(kDepthPx, (bottom - top) / 2);
  const bool at_start = top == kRim, at_end = bottom == strip.height - kRim;
  if (!at_start && !at_end) return {};
  std::vector<float> flare(size_t(kTile) * columns);
  const int cells = (strip.width + kCell - 1) / kCell;
  for (const int inward : {1, -1}) {
    for (int column = 0; column < columns && (inward > 0 ? at_start : at_end); ++column) {
      // A flare only fades inwards, so a line that stands clear of the edge is none of it.
      float least = INFINITY;
      for (int k = 0; k < depth && least > 0; ++k) {
        const int y = inward > 0 ? top + k : bottom - 1 - k;
        const int from = std::max(y - kRowsAveraged / 2, top);
        const int to = std::min(y + kRowsAveraged / 2 + 1, bottom);
        least = std::min(least, glow(strip, std::clamp(column - 1, 0, cells - 1), from, to));
        flare[size_t(y - strip.top) * columns + column] = std::max(least, 0.0f);
      }
    }
  }
  return flare;
}

}  // namespace flawline::classify
