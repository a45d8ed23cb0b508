#include "detect/covered.h"

#include "base/per_thread.h"
#include "base/statistics.h"
#include "detect/regions.h"
#include "detect/spots.h"

namespace flawline::detect {
namespace {

constexpr double kBlurPx = 1.5;  // beyond a speck's half contrast, where its light is still its own
constexpr size_t kFewestPixels = 7;
// A remnant that is no line must have this many times speck_px squared, or it is more dust.
constexpr double kLeastArea = 0.35;
constexpr double kLeastLineShare = 0.75;  // of speck_px, for a remnant that is a line
constexpr double kLeastElongation = 1.7, kOutshining = 1.5;
constexpr double kGlowShare = 0.06;  // of a speck's contrast; real ones have up to 0.04

}  // namespace

std::optional<Region> uncovered(const Options& options, const Region& region, const Defect* specks,
                                size_t count) {
  if (options.covered == 0) return std::nullopt;
  const float sign = specks[0].contrast < 0 ? -1 : 1;
  const auto is_covered = [&](Vec at) {
    return std::any_of(specks, specks + count, [&](const Defect& speck) {
      const Vec offset = at - Vec{speck.x, speck.y};
      const double reach = speck.length_px / 2 + kBlurPx;
      return offset.dot(offset) < reach * reach;
    });
  };
  auto& rest = scratch<SpotPixel>([] {});
  rest.resize(4 * region.size());
  size_t clear = 0;
  for (const SpotBin& bin : region) {
    for (int k = 0; k < 4; ++k)
      rest[clear] = pixel_of(bin, k), clear += sign * bin.pixels[k] > options.covered * bin.noise;
  }
  const auto hidden = [&](const SpotPixel& pixel) { return is_covered(pixel.at); };
  rest.erase(std::remove_if(rest.begin(), rest.begin() + clear, hidden), rest.end());
  if (rest.size() < kFewestPixels) return std::nullopt;
  constexpr double kBrighterShare = 0.7;
  std::vector<float> sizes;
  for (const SpotPixel& pixel : rest) sizes.push_back(sign * pixel.value);
  const float contrast = quantile(sizes, kBrighterShare);
  // Nothing that is as bright as the specks was hidden by them.
  const auto outshines = [&](const Defect& speck) {
    return sign * speck.contrast > kOutshining * contrast;
  };
  if (std::none_of(specks, specks + count, outshines)) return std::nullopt;
  const auto dim = [&](const SpotPixel& pixel) { return sign * pixel.value < contrast / 2; };
  rest.erase(std::remove_if(rest.begin(), rest.end(), dim), rest.end());
  if (rest.size() < kFewestPixels) return std::nullopt;
  const Defect remnant = measure_body(rest);
  // Specks in a row are no line: it has a pixel for each step that is not covered.
  double open_px = remnant.length_px;
  for (const Defect* speck = specks; speck < specks + count; ++speck) {
    if ((Vec{speck->x, speck->y} - Vec{remnant.x, remnant.y}).length() < remnant.length_px / 2)
      open_px -= speck->length_px + 2 * kBlurPx;
  }
  const bool line = remnant.length_px >= kLeastLineShare * options.speck_px &&
                    remnant.length_px >= kLeastElongation * remnant.width_px &&
                    remnant.area_px >= open_px;
  if (!line && remnant.area_px < kLeastArea * options.speck_px * options.speck_px)
    return std::nullopt;

  // A bright speck has a faint glow all round it.
  const Vec centre{remnant.x, remnant.y};
  if (!line && count == 1 && contrast < kGlowShare * sign * specks->contrast &&
      (centre - Vec{specks->x, specks->y}).length() < kBlurPx)
    return std::nullopt;

  // Under the specks, a line goes straight on and a blot is filled.
  const Vec axis = Vec::at_angle(-remnant.angle_deg * kPi / 180);
  Region dimmed = region;
  for (SpotBin& bin : dimmed) {
    for (int k = 0; k < 4; ++k) {
      const Vec at = pixel_of(bin, k).at;
      if (!is_covered(at)) continue;
      const bool aside = line && std::abs(axis.cross(at - centre)) > remnant.width_px / 2;
      bin.pixels[k] = aside ? 0 : sign * std::min(sign * bin.pixels[k], contrast);
    }
  }
  return dimmed;
}

}  // namespace flawline::detect
