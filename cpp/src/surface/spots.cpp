#include "surface/spots.h"

#include <bitset>
#include <tuple>

#include "base/disjoint_sets.h"
#include "base/moments.h"
#include "base/statistics.h"

namespace flawline::surface {
namespace {

constexpr double kMinElongation = 3;  // of a scratch
// A spot wider than this is one defect, even if its body is in crumbs.
constexpr int kMaxSpeckClusterBins = 12;

// The contrast of the spot's brighter pixels. Not its peak, which may be a glint on a bubble.
float contrast_of(const std::vector<SpotBin>& spot) {
  std::vector<float> sizes(4 * spot.size());
  size_t count = 0;
  float strongest = 0;
  for (const SpotBin& bin : spot) {
    for (const float value : bin.pixels) {
      sizes[count] = std::abs(value);
      strongest = std::max(strongest, sizes[count]);
      count += sizes[count] > 1.5f * bin.noise;  // with no branch, which noise would defeat
    }
  }
  sizes.resize(count);
  if (sizes.empty()) return strongest;
  // The filter spreads a bright point over bins that hold only noise.
  const float faint = std::min(0.1f * strongest, 4 * spot[0].noise);
  sizes.erase(std::remove_if(sizes.begin(), sizes.end(), [&](float size) { return size < faint; }),
              sizes.end());
  return quantile(sizes, 0.8);
}

bool in_body(const SpotBin& bin, int k, float contrast) {
  return bin.pixels[k] != 0 && std::copysign(1.f, bin.strength) * bin.pixels[k] >= contrast / 2;
}

std::vector<SpotPixel> body_at(const std::vector<SpotBin>& spot, float contrast) {
  std::vector<SpotPixel> body;
  body.reserve(4 * spot.size());
  for (const SpotBin& bin : spot) {
    for (int k = 0; k < 4; ++k) {
      if (in_body(bin, k, contrast)) {
        body.push_back({{2 * bin.x + k % 2 + 0.5, 2 * bin.y + k / 2 + 0.5}, bin.pixels[k]});
      }
    }
  }
  return body;
}

double strongest_of(const std::vector<SpotBin>& spot) {
  float strongest = 0;
  for (const SpotBin& bin : spot) strongest = std::max(strongest, std::abs(bin.strength));
  return strongest;
}

Defect classify(const Recipe& recipe, const std::vector<SpotBin>& spot, Defect defect) {
  if (defect.length_px < recipe.rules.speck_px) {
    defect.kind = Kind::kSpeck;
  } else if (defect.length_px >= kMinElongation * defect.width_px) {
    defect.kind = Kind::kScratch;
    defect.width_px = std::min(defect.width_px, defect.area_px / defect.length_px);
    const Vec half = Vec::at_angle(-defect.angle_deg * kPi / 180) * (defect.length_px / 2);
    defect.path = {Vec{defect.x, defect.y} - half, Vec{defect.x, defect.y} + half};
  } else {
    defect.kind = defect.length_px < recipe.stain_px ? Kind::kBubble : Kind::kStain;
    const double ellipse = kPi / 4 * defect.length_px * defect.width_px;
    if (defect.area_px < 0.8 * ellipse && is_round(spot)) defect.area_px = ellipse;  // a ring
    // Two specks that touch are longer than a speck, but still no larger.
    const double speck = recipe.rules.speck_px;
    if (defect.length_px < 1.5 * speck && defect.area_px < 0.65 * speck * speck)
      defect.kind = Kind::kSpeck;
  }
  defect.score = strongest_of(spot);
  return defect;
}

// The separate crumbs of a small spot's body, if all are specks.
std::vector<Defect> as_specks(const Recipe& recipe, const std::vector<SpotBin>& spot,
                              float contrast) {
  std::vector<SpotBin> cores;
  for (const SpotBin& bin : spot) {
    for (int k = 0; k < 4; ++k) {
      if (in_body(bin, k, contrast) && std::abs(bin.pixels[k]) > 2 * bin.noise) {
        cores.push_back(bin);
        break;
      }
    }
  }
  std::vector<Defect> specks;
  for (const auto& crumb : connected_spots(cores)) {
    specks.push_back(classify(recipe, crumb, measure_body(body_at(crumb, contrast))));
    if (specks.back().kind != Kind::kSpeck) return {};
    if (specks.back().score < 1) specks.pop_back();
  }
  return specks;
}

}  // namespace

std::vector<std::vector<SpotBin>> connected_spots(std::vector<SpotBin> bins) {
  const auto earlier = [](const SpotBin& a, const SpotBin& b) {
    return std::tie(a.y, a.x) < std::tie(b.y, b.x);
  };
  if (!std::is_sorted(bins.begin(), bins.end(), earlier))
    std::sort(bins.begin(), bins.end(), earlier);
  DisjointSets sets(bins.size());
  for (size_t k = 0, above = 0; k < bins.size(); ++k) {
    const int x = bins[k].x, y = bins[k].y;
    if (k && bins[k - 1].y == y && bins[k - 1].x == x - 1) sets.join(k - 1, k);
    while (earlier(bins[above], {x - 1, y - 1, 0, 0, {}})) ++above;
    for (size_t j = above; bins[j].y == y - 1 && bins[j].x <= x + 1; ++j) sets.join(j, k);
  }
  std::vector<std::vector<SpotBin>> spots;
  std::vector<size_t> place(bins.size());
  for (size_t k = 0; k < bins.size(); ++k) {
    if (sets.root(k) == k) place[k] = spots.size(), spots.emplace_back();
    spots[place[sets.root(k)]].push_back(bins[k]);
  }
  return spots;
}

bool is_round(const std::vector<SpotBin>& spot) {
  constexpr int kSectors = 16;
  const Moments shape = Moments::of(spot, [](const SpotBin& bin) { return bin; });
  if (shape.minor_variance() < 0.3 * shape.major_variance()) return false;
  std::bitset<kSectors> reached;
  for (const SpotBin& bin : spot) {
    const Vec offset{bin.x - shape.x, bin.y - shape.y};
    if (offset.dot(offset) < shape.minor_variance()) continue;
    reached.set(static_cast<int>((std::atan2(offset.y, offset.x) / kPi + 2) * kSectors / 2) %
                kSectors);
  }
  return reached.count() >= kSectors - 2;
}

std::vector<SpotPixel> body_of(const std::vector<SpotBin>& spot) {
  return body_at(spot, contrast_of(spot));
}

Defect measure_body(const std::vector<SpotPixel>& body) {
  Defect defect;
  double sum = 0;
  for (const auto& [at, value] : body) {
    sum += value;
    const int x = static_cast<int>(at.x), y = static_cast<int>(at.y);
    defect.box = defect.box.joined({x, y, x + 1, y + 1});
  }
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

void measure_spot(const Recipe& recipe, const std::vector<SpotBin>& spot,
                  std::vector<Defect>& out) {
  if (strongest_of(spot) < 1) return;
  const float contrast = contrast_of(spot);
  const std::vector<SpotPixel> body = body_at(spot, contrast);
  if (body.empty() || contrast < recipe.min_contrast) return;
  Defect whole = classify(recipe, spot, measure_body(body));
  if (whole.kind != Kind::kSpeck && whole.length_px <= 2 * kMaxSpeckClusterBins) {
    std::vector<Defect> specks = as_specks(recipe, spot, contrast);
    if (!specks.empty())
      return void(std::move(specks.begin(), specks.end(), std::back_inserter(out)));
  }
  out.push_back(std::move(whole));
}

}  // namespace flawline::surface
