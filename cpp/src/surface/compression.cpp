#include "surface/compression.h"

#include <algorithm>
#include <array>

namespace flawline::surface {
namespace {

constexpr int kSide = 8;       // pixels, of a block
constexpr int kMostStep = 12;  // grey levels; a greater one is something in the picture
// Blocks show if one row in eight differs from the row before so many times more than any other.
constexpr double kLeastRatio = 2;
constexpr int kFewestEdges = 4;  // rows with a step, so that a line or two are no blocks
constexpr int kStripPx = 64, kFirstLookRows = 2 * kSide + 1;

struct Steps {
  int sum = 0, squares = 0, count = 0, rows = 0;
};

// From row to row, by the row's place in a block; in strips that are `pitch` apart.
std::array<Steps, kSide> steps_of(const ImageView& image, int top, int bottom, int pitch) {
  std::array<Steps, kSide> phases;
  for (int y = top + 1; y < bottom; ++y) {
    const uint8_t *above = image.row(y - 1), *row = image.row(y);
    int sum = 0, squares = 0, count = 0;
    for (int left = std::min(pitch - kStripPx, image.width) / 2; left < image.width;
         left += pitch) {
      uint16_t own_sum = 0, own_squares = 0, own_count = 0;  // narrow, for wider vectors
      for (int x = left, end = std::min(left + kStripPx, image.width); x < end; ++x) {
        const uint8_t size = std::max(row[x], above[x]) - std::min(row[x], above[x]);
        const uint8_t step = size <= kMostStep ? size : 0;
        own_sum += step, own_squares += step * step, own_count += step != 0;
      }
      sum += own_sum, squares += own_squares, count += own_count;
    }
    Steps& phase = phases[y % kSide];
    phase.sum += sum, phase.squares += squares, phase.count += count, phase.rows += count > 0;
  }
  std::sort(phases.begin(), phases.end(), [](auto& a, auto& b) { return a.sum > b.sum; });
  return phases;
}

}  // namespace

float Blocking::least_noise(float measured) const {
  // Shares of the step: the noise that it leaves at most, and that which hides a block's terms.
  constexpr float kWipedOut = 0.6f, kCovering = 2.2f;
  return measured < kWipedOut * step ? kCovering * step : 0;
}

Blocking blocking_of(const FlatRows& scan, int top, int bottom) {
  const ImageView& image = scan.image();
  bottom = std::min(bottom, image.height);
  if (image.bits != 8) return {};
  // A few rows of live noise settle it, which is nearly always so.
  constexpr int kFirstStrips = 4, kStrips = 32;
  constexpr double kLiveRatio = 1.5;
  const int middle = std::max((top + bottom - kFirstLookRows) / 2, top);
  const auto first = steps_of(image, middle, std::min(middle + kFirstLookRows, bottom),
                              std::max(image.width / kFirstStrips, kStripPx));
  if (first[0].sum < kLiveRatio * first[kSide / 2].sum) return {};
  const auto phases = steps_of(image, top, bottom, std::max(image.width / kStrips, kStripPx));
  const Steps& edges = phases[0];
  if (edges.rows < kFewestEdges || edges.sum < kLeastRatio * phases[1].sum) return {};
  return {std::sqrt(float(edges.squares) / edges.count)};
}

}  // namespace flawline::surface
