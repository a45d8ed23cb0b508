#include "detect/halos.h"

#include "detect/parting.h"
#include "detect/regions.h"

namespace flawline::detect {
namespace {

// In deviations of a bin. A fainter defect spreads little, and is known only by its whole region.
constexpr float kPlain = 16;
// A core is the bins over this share of the peak, within bounds that keep out noise and keep in
// the dimmer parts of a very strong defect.
constexpr float kCoreShare = 0.2f, kLeastCore = 4, kMostCore = 12;
// Of the halo. This much is kept round a core, so that its crumbs stay one defect.
constexpr double kKeptShare = 0.2;
constexpr double kPartHalos =
    3.2;  // a narrower part of an area is a lobe of it, and no area itself

float own_deviations(const SpotBin& bin) { return 2 * std::abs(bin.mean()) / bin.noise; }

struct Nearest {
  size_t core;
  int steps;
};

// Along the region, for each of its bins; `far` where no core is nearer than that.
std::vector<Nearest> nearest_cores(const Region& region, float least, int far) {
  std::vector<Nearest> nearest(region.size());
  for (size_t k = 0; k < region.size(); ++k)
    nearest[k] = {k, own_deviations(region[k]) >= least ? 0 : far};
  const auto relax = [&](size_t from, size_t to) {
    if (nearest[from].steps + 1 < nearest[to].steps)
      nearest[to] = {nearest[from].core, nearest[from].steps + 1};
  };
  std::vector<std::pair<uint32_t, uint32_t>> contacts;
  contacts.reserve(4 * region.size());
  for_each_contact(region, [&](size_t j, size_t k) { contacts.emplace_back(j, k), relax(j, k); });
  for (size_t k = contacts.size(); k--;) relax(contacts[k].second, contacts[k].first);
  return nearest;
}

Region stripped(const Options& options, Region region, float peak) {
  const int reach = static_cast<int>(options.halo_px / 2);
  const auto kept_steps = std::lround(kKeptShare * reach);
  const auto nearest =
      nearest_cores(region, std::clamp(kCoreShare * peak, kLeastCore, kMostCore), reach + 1);
  const auto in_halo = [&](size_t k) {
    return nearest[k].steps > kept_steps && nearest[k].steps <= reach;
  };
  for (size_t k = 0; k < region.size(); ++k) {
    if (in_halo(k)) region[nearest[k].core].area_share += region[k].area_share;
  }
  Region kept;
  for (size_t k = 0; k < region.size(); ++k) {
    if (!in_halo(k)) kept.push_back(region[k]);
  }
  return kept;
}

float peak_of(const Region& region) {
  float peak = 0;
  for (const SpotBin& bin : region) peak = std::max(peak, own_deviations(bin));
  return peak;
}

// The region's cores, if they are all there is to it; else nothing.
std::vector<Region> cores_of(const Options& options, const Region& region) {
  const float peak = peak_of(region);
  if (peak < kPlain) return {};
  std::vector<Region> cores;
  for (Region& piece : connected_regions(stripped(options, region, peak))) {
    if (strengths_of(piece).score() < 1) continue;
    if (peak_of(piece) < kPlain) return {};
    cores.push_back(std::move(piece));
  }
  return cores;
}

// In pixels: the longest run of bins whose own deviations are clear.
double body_length(const Region& region) {
  constexpr float kClear = 3.5f, kPeakShare = 0.4f;
  const float least = std::max(kClear, kPeakShare * peak_of(region));
  Region body;
  std::copy_if(region.begin(), region.end(), std::back_inserter(body),
               [&](const SpotBin& bin) { return own_deviations(bin) >= least; });
  double longest = 0;
  for (const Region& piece : connected_regions(std::move(body))) {
    const Box bins = bounds_of(piece);
    longest = std::max(longest, 2 * std::hypot(bins.width(), bins.height()));
  }
  return longest;
}

// A halo gives a speck the look of an area. So a region's sum counts in full only once it is much
// longer than the halo of a point, or its body is longer than a speck.
void discount(const Options& options, Region& region) {
  // In halos: the lengths from which the share starts to grow. It is whole at twice as much.
  constexpr double kPointRegion = 2, kSpeckBody = 0.6;
  constexpr double kLeastShare = 0.15;
  const Box bins = bounds_of(region);
  // A bin counts twice on a side of the frame, and four times in a corner. A corner hides how long
  // the region is either way, so there it is taken to go on as far again.
  double stretch = 1;
  for (const SpotBin& bin : region) stretch = std::max(stretch, bin.area_share * options.area / 8);
  const double length = 2 * std::max(bins.width(), bins.height()) * stretch;
  double share = length / (kPointRegion * options.halo_px) - 1;
  if (share < 1) share = std::max(share, body_length(region) / (kSpeckBody * options.halo_px) - 1);
  for (SpotBin& bin : region) bin.area_share *= float(std::clamp(share, kLeastShare, 1.0));
}

}  // namespace

std::vector<SpotBin> without_halos(const Options& options, std::vector<SpotBin> bins) {
  if (options.halo_px == 0) return bins;
  std::vector<SpotBin> kept;
  for (Region& region : connected_regions(std::move(bins))) {
    discount(options, region);
    std::vector<Region> cores = cores_of(options, region);
    if (cores.empty()) cores.push_back(std::move(region));
    for (Region& core : cores) {
      core = parted(std::move(core), static_cast<int>(kPartHalos * options.halo_px / 2));
      kept.insert(kept.end(), core.begin(), core.end());
    }
  }
  return kept;
}

}  // namespace flawline::detect
