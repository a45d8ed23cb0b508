#include "detect/fine_sizes.h"

#include <algorithm>
#include <array>

#include "base/statistics.h"

namespace flawline::detect {
namespace {

// Of the body's box. A smaller one shows only the blur of the optics, and of a larger one whole
// pixels are well within a tenth.
constexpr int kLeastSidePx = 4, kMostSidePx = 14;
constexpr int kGridSide = kMostSidePx + 3;  // a margin all round, and one to spare
using Grid = float[kGridSide][kGridSide];

// Most of a small spot is slope, so its contrast understates its top, and its edge would lie too
// far out. The top is what its four brightest pixels reach, less what noise adds to those. A glint
// must not shrink the spot around it, hence the cap.
float top_of(const Grid& values, const Box& grid, float contrast, float noise) {
  constexpr float kNoiseDeviations = 2, kMostOverContrast = 1.4f;
  std::array<float, 4> brightest{};  // falling
  for (int y = 0; y < grid.height(); ++y) {
    for (int x = 0; x < grid.width(); ++x) {
      float value = values[y][x];
      for (float& kept : brightest) {
        const float less = std::min(kept, value);
        kept = std::max(kept, value), value = less;
      }
    }
  }
  return std::clamp(brightest.back() - kNoiseDeviations * noise, contrast,
                    kMostOverContrast * contrast);
}

}  // namespace

Defect with_fine_sizes(Defect body, const Region& region, float contrast) {
  const int side = std::max(body.box.width(), body.box.height());
  if (side < kLeastSidePx || side > kMostSidePx) return body;
  const Box grid = body.box.grown(1);
  Grid values = {};
  for (const SpotBin& bin : region) {
    const float sign = bin.strength < 0 ? -1 : 1;
    for (int k = 0; k < 4; ++k) {
      const unsigned x = 2 * bin.x + k % 2 - grid.x0, y = 2 * bin.y + k / 2 - grid.y0;
      // What lies beyond the grid goes to the spare row and column.
      values[std::min<unsigned>(y, grid.height())][std::min<unsigned>(x, grid.width())] =
          sign * bin.pixels[k];
    }
  }

  const float level = top_of(values, grid, contrast, region[0].noise) / 2;
  const Vec axis = Vec::at_angle(-body.angle_deg * kPi / 180);
  const Vec origin{grid.x0 + 0.5 - body.x, grid.y0 + 0.5 - body.y};
  Vec low{HUGE_VAL, HUGE_VAL}, high{-HUGE_VAL, -HUGE_VAL};
  double area = 0;
  const auto cross = [&](int x, int y, int dx, int dy) {
    const float here = values[y][x], next = values[y + dy][x + dx];
    const double share = (here - level) / (here - next);
    // Rows and columns each sweep the whole outline, so each corrects the area by half.
    area += (share - 0.5) * std::copysign(0.5, here - next);
    const Vec at = origin + Vec{x + dx * share, y + dy * share};
    low = {std::min(low.x, axis.dot(at)), std::min(low.y, axis.cross(at))};
    high = {std::max(high.x, axis.dot(at)), std::max(high.y, axis.cross(at))};
  };
  // The crossings are listed first, with no branch to mispredict.
  struct Crossing {
    uint8_t x, y, dx, dy;
  } crossings[2 * kGridSide * kGridSide];
  int count = 0, inside = 0;
  for (uint8_t y = 0; y + 1 < grid.height(); ++y) {
    for (uint8_t x = 0; x + 1 < grid.width(); ++x) {
      const bool is_inside = values[y][x] >= level;
      inside += is_inside;
      crossings[count] = {x, y, 1, 0}, count += is_inside != (values[y][x + 1] >= level);
      crossings[count] = {x, y, 0, 1}, count += is_inside != (values[y + 1][x] >= level);
    }
  }
  area = inside;
  for (int k = 0; k < count; ++k)
    cross(crossings[k].x, crossings[k].y, crossings[k].dx, crossings[k].dy);
  if (low.x > high.x) return body;
  body.area_px = std::max(area, 1.0);
  std::tie(body.width_px, body.length_px) =
      std::minmax({std::max(high.x - low.x, 1.0), std::max(high.y - low.y, 1.0)});
  return body;
}

double fine_area(const Defect& measured, const std::vector<SpotPixel>& body, const Region& region) {
  if (measured.area_px < kLeastSidePx * measured.length_px) return measured.area_px;
  // A pixel counts by how far it is up this middle share of the edge. Beyond it lie halo and noise.
  constexpr float kSlopeShare = 0.7f, kTopQuantile = 0.7f;
  std::vector<float> sizes;
  for (const SpotPixel& pixel : body) sizes.push_back(std::abs(pixel.value));
  const float top = quantile(sizes, kTopQuantile);
  double area = 0;
  for (const SpotBin& bin : region) {
    for (const float value : bin.pixels)
      area += std::clamp(0.5f + (value / std::copysign(top, bin.strength) - 0.5f) / kSlopeShare,
                         0.f, 1.f);
  }
  return area;
}

}  // namespace flawline::detect
