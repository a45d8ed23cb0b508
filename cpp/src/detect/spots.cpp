#include "detect/spots.h"

#include <bitset>
#include <iterator>
#include <tuple>

#include "base/buffer.h"
#include "base/moments.h"
#include "base/per_thread.h"
#include "base/statistics.h"
#include "detect/covered.h"
#include "detect/fine_sizes.h"
#include "detect/nested.h"
#include "detect/regions.h"

namespace flawline::detect {
namespace {

// A spot wider than this is one defect, even if its body is in crumbs.
constexpr int kMaxSpeckClusterBins = 12;
constexpr int kRimBins = 4;
// In deviations of a pixel: what noise mostly stays under, and what it often reaches.
constexpr float kAboveNoise = 1.5f, kFaint = 3;
constexpr size_t kFaintAreaBins = 64;

// The contrast of the spot's brighter pixels. Not its peak, which may be a glint on a bubble.
float contrast_of(const Region& region) {
  float* sizes = per_thread<Buffer<float>>([] {}).reserve(4 * region.size());
  size_t count = 0;
  float strongest = 0;
  for (const SpotBin& bin : region) {
    for (const float value : bin.pixels) {
      sizes[count] = std::abs(value);
      strongest = std::max(strongest, sizes[count]);
      count += sizes[count] > kAboveNoise * bin.noise;  // with no branch, which noise would defeat
    }
  }
  if (!count) return strongest;
  // The filter spreads a bright point over bins that hold only noise.
  constexpr float kSpillShare = 0.1f, kMostNoise = 4, kBrighterShare = 0.8f;
  const float faint = std::min(kSpillShare * strongest, kMostNoise * region[0].noise);
  float* end = partition_evenly(sizes, sizes + count, [&](float size) { return !(size < faint); });
  return quantile(sizes, end, kBrighterShare);
}

bool in_body(const SpotBin& bin, int k, float contrast) {
  return (bin.pixels[k] != 0) & (std::copysign(1.f, bin.strength) * bin.pixels[k] >= contrast / 2);
}

std::vector<SpotPixel> body_at(const Region& region, float contrast) {
  SpotPixel* body = per_thread<Buffer<SpotPixel>>([] {}).reserve(4 * region.size());
  size_t count = 0;
  for (const SpotBin& bin : region) {
    for (int k = 0; k < 4; ++k) body[count] = pixel_of(bin, k), count += in_body(bin, k, contrast);
  }
  return {body, body + count};
}

std::vector<SpotPixel> all_pixels(const Region& region) {
  std::vector<SpotPixel> body;
  body.reserve(4 * region.size());
  for (const SpotBin& bin : region) {
    for (int k = 0; k < 4; ++k) body.push_back(pixel_of(bin, k));
  }
  return body;
}

Defect shaped(const Options& options, const Region& region, Defect defect) {
  constexpr double kMostFilled = 0.8;  // of its ellipse, for a round body to be a ring
  defect.strengths = strengths_of(region);
  defect.light = defect.contrast * defect.area_px / region[0].noise;
  if (defect.length_px < options.speck_px) return defect;
  if (defect.length_px >= options.line_elongation * defect.width_px) {
    defect.shape = Shape::kLine;
    defect.width_px = std::min(defect.width_px, defect.area_px / defect.length_px);
    const Vec half = Vec::at_angle(-defect.angle_deg * kPi / 180) * (defect.length_px / 2);
    defect.path = {Vec{defect.x, defect.y} - half, Vec{defect.x, defect.y} + half};
  } else {
    if (defect.length_px >= options.stain_px) defect.shape = Shape::kArea;
    const double ellipse = kPi / 4 * defect.length_px * defect.width_px;
    if (defect.area_px < kMostFilled * ellipse && is_round(region)) defect.area_px = ellipse;
  }
  return defect;
}

// The separate crumbs of a small spot's body, if all are specks.
std::vector<Defect> as_specks(const Options& options, const Region& region, float contrast) {
  std::vector<SpotBin> cores;
  for (const SpotBin& bin : region) {
    for (int k = 0; k < 4; ++k) {
      if (in_body(bin, k, contrast) && std::abs(bin.pixels[k]) > 2 * bin.noise) {
        cores.push_back(bin);
        break;
      }
    }
  }
  std::vector<Defect> specks;
  for (const auto& crumb : connected_regions(std::move(cores))) {
    const Defect body = measure_body(body_at(crumb, contrast));
    specks.push_back(shaped(options, crumb, with_fine_sizes(body, region, contrast)));
    if (!is_speck(options, specks.back())) return {};
    if (specks.back().score() < 1) specks.pop_back();
  }
  return specks;
}

// A model's response may see an area that the deviations show only a part of.
bool outgrows_body(const Options& options, const Region& region,
                   const std::vector<SpotPixel>& body) {
  if (options.halo_px == 0) return false;
  Box bins;
  for (const auto& [at, value] : body) {
    const int x = static_cast<int>(at.x / 2), y = static_cast<int>(at.y / 2);
    bins = bins.joined({x, y, x + 1, y + 1});
  }
  return !bins.grown(static_cast<int>(options.halo_px)).holds(bounds_of(region));
}

// The weakest bins of a response are its halo.
Region without_flanks(Region region) {
  constexpr double kFlankShare = 0.25;
  std::vector<float> sizes;
  for (const SpotBin& bin : region) sizes.push_back(std::abs(bin.strength));
  const float least = quantile(sizes, kFlankShare);
  const auto weak = [&](const SpotBin& bin) { return std::abs(bin.strength) < least; };
  region.erase(std::remove_if(region.begin(), region.end(), weak), region.end());
  return region;
}

void measure_whole(const Options& options, const Region& region, std::vector<Defect>& out) {
  if (strengths_of(region).score() < 1) return;
  const float contrast = contrast_of(region);
  if (contrast < options.min_contrast) return;
  // On a pattern one defect has several contrasts, so all that is plain belongs to it.
  constexpr float kPlainContrast = 12;  // deviations of a pixel; the body starts at half of it
  std::vector<SpotPixel> body =
      body_at(region, options.halo_px > 0
                          ? std::min(contrast, kPlainContrast * region[region.size() / 2].noise)
                          : contrast);
  // The pixels of a faint area are mostly noise, and only its bins say where it lies.
  const bool faint = region.size() >= kFaintAreaBins && contrast < kFaint * region[0].noise;
  if (body.empty() || faint || outgrows_body(options, region, body))
    body = all_pixels(options.halo_px > 0 ? without_flanks(region) : region);
  Defect whole = shaped(options, region, with_fine_sizes(measure_body(body), region, contrast));
  if (!is_speck(options, whole) && whole.length_px <= 2 * kMaxSpeckClusterBins) {
    std::vector<Defect> specks = as_specks(options, region, contrast);
    if (!specks.empty())
      return void(std::move(specks.begin(), specks.end(), std::back_inserter(out)));
  }
  out.push_back(std::move(whole));
}

// If the region gave only specks, from `first` on, adds the flaw that they lie on.
void add_covered(const Options& options, const Region& region, size_t first,
                 std::vector<Defect>& out) {
  const auto speck = [&](const Defect& defect) { return is_speck(options, defect); };
  if (!std::all_of(out.begin() + first, out.end(), speck)) return;
  const size_t count = out.size();
  if (const auto dimmed = uncovered(options, region, &out[first], count - first)) {
    measure_whole(options, *dimmed, out);
    out.erase(std::remove_if(out.begin() + count, out.end(), speck), out.end());
  }
}

bool may_hold_others(const Options& options, const Defect& defect) {
  return defect.length_px >= options.stain_px && defect.width_px >= options.stain_px / 2;
}

}  // namespace

bool is_round(const Region& region) {
  constexpr int kSectors = 16;
  constexpr double kLeastVarianceRatio = 0.3;  // an ellipse nearly twice as long as wide
  const Moments shape = Moments::of(region, [](const SpotBin& bin) { return bin; });
  if (shape.minor_variance() < kLeastVarianceRatio * shape.major_variance()) return false;
  std::bitset<kSectors> reached;
  for (const SpotBin& bin : region) {
    const Vec offset{bin.x - shape.x, bin.y - shape.y};
    if (offset.dot(offset) < shape.minor_variance()) continue;
    reached.set(static_cast<int>((std::atan2(offset.y, offset.x) / kPi + 2) * kSectors / 2) %
                kSectors);
    if (reached.count() >= kSectors - 2) return true;
  }
  return false;
}

std::vector<SpotPixel> body_of(const Region& region) {
  return body_at(region, contrast_of(region));
}

Defect measure_body(const std::vector<SpotPixel>& body) {
  Defect defect;
  double sum = 0;
  Vec least = body[0].at, most = least;
  for (const auto& [at, value] : body) {
    sum += value;
    least = {std::min(least.x, at.x), std::min(least.y, at.y)};
    most = {std::max(most.x, at.x), std::max(most.y, at.y)};
  }
  defect.box = {int(least.x), int(least.y), int(most.x) + 1, int(most.y) + 1};
  const Moments shape = Moments::of(body, [](const SpotPixel& pixel) { return pixel.at; });
  const Vec axis = Vec::at_angle(shape.angle()), centre{shape.x, shape.y};
  Vec low, high;
  for (const SpotPixel& pixel : body) {
    const Vec turned{axis.dot(pixel.at - centre), axis.cross(pixel.at - centre)};
    low = {std::min(low.x, turned.x), std::min(low.y, turned.y)};
    high = {std::max(high.x, turned.x), std::max(high.y, turned.y)};
  }
  const Vec middle = centre + axis * ((low.x + high.x) / 2);
  defect.x = middle.x;
  defect.y = middle.y;
  defect.area_px = shape.mass;
  defect.contrast = sum / shape.mass;
  defect.angle_deg = viewed_angle(axis.x, axis.y);
  // The outermost centres lie half a pixel inside an upright edge, but closer to a slanted one.
  const double rim = 1 - 0.5 * std::min(4 * std::abs(axis.x * axis.y), 1.0);
  std::tie(defect.width_px, defect.length_px) =
      std::minmax({std::max(high.x - low.x + rim, 1.0), std::max(high.y - low.y + rim, 1.0)});
  return defect;
}

bool is_speck(const Options& options, const Defect& defect) {
  // Two specks that touch are longer than a speck, but still no larger.
  constexpr double kPairLength = 1.5, kPairArea = 0.65;  // times speck_px, and its square
  const double speck = options.speck_px;
  return defect.shape == Shape::kSpot &&
         (defect.length_px < speck ||
          (defect.length_px < kPairLength * speck && defect.area_px < kPairArea * speck * speck));
}

void measure_region(const Options& options, const Region& region, std::vector<Defect>& out) {
  const size_t known = out.size();
  measure_whole(options, region, out);
  if (out.size() == known) return;
  if (!may_hold_others(options, out.back())) return add_covered(options, region, known, out);
  const Box outer = out.back().box;
  for (const Region& inner : connected_regions(nested_bins(options, region))) {
    // What reaches right across the area is its rim.
    if (!bounds_of(inner).grown(kRimBins).holds(
            {outer.x0 / 2, outer.y0 / 2, outer.x1 / 2, outer.y1 / 2}))
      measure_whole(options, inner, out);
  }
}

}  // namespace flawline::detect
