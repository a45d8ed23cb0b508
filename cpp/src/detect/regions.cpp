#include "detect/regions.h"

#include "base/disjoint_sets.h"
#include "base/per_thread.h"

namespace flawline::detect {

namespace {

// Counts the bins into their rows, within which they mostly are in order already.
void put_in_order(std::vector<SpotBin>& bins) {
  const Box bounds = bounds_of(bins);
  if (size_t(bounds.height()) > bins.size()) return std::sort(bins.begin(), bins.end(), earlier);
  auto& starts = scratch<uint32_t>([] {});
  starts.resize(bounds.height() + 2);
  for (const SpotBin& bin : bins) ++starts[bin.y - bounds.y0 + 2];
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  auto& unordered = scratch<SpotBin>([] {});
  unordered.assign(bins.begin(), bins.end());
  for (const SpotBin& bin : unordered) bins[starts[bin.y - bounds.y0 + 1]++] = bin;
  const auto to_the_left = [](const SpotBin& a, const SpotBin& b) { return a.x < b.x; };
  for (int row = 0; row < bounds.height(); ++row) {
    const auto begin = bins.begin() + starts[row], end = bins.begin() + starts[row + 1];
    if (!std::is_sorted(begin, end, to_the_left)) std::sort(begin, end, to_the_left);
  }
}

// Bins side by side in one row.
struct Run {
  int y, left, right;  // both included
  uint32_t begin, end;
};

}  // namespace

std::vector<Region> connected_regions(std::vector<SpotBin> bins) {
  if (bins.empty()) return {};
  if (!std::is_sorted(bins.begin(), bins.end(), earlier)) put_in_order(bins);
  auto& runs = scratch<Run>([] {});
  for (uint32_t k = 0; k < bins.size(); ++k) {
    if (!k || bins[k].y != bins[k - 1].y || bins[k].x > bins[k - 1].x + 1)
      runs.push_back({bins[k].y, bins[k].x, 0, k, 0});
    runs.back().right = bins[k].x, runs.back().end = k + 1;
  }
  DisjointSets sets(runs.size());
  for (size_t k = 0, above = 0; k < runs.size(); ++k) {
    const Run& run = runs[k];
    while (std::pair(runs[above].y, runs[above].right) < std::pair(run.y - 1, run.left - 1))
      ++above;
    for (size_t j = above; runs[j].y == run.y - 1 && runs[j].left <= run.right + 1; ++j)
      sets.join(j, k);
  }
  auto& sizes = scratch<uint32_t>([] {});
  sizes.resize(runs.size());
  for (size_t k = 0; k < runs.size(); ++k) sizes[sets.root(k)] += runs[k].end - runs[k].begin;
  std::vector<Region> regions;
  if (sizes[0] == bins.size()) {
    regions.push_back(std::move(bins));
    return regions;
  }
  regions.reserve(runs.size() - std::count(sizes.begin(), sizes.end(), 0u));
  auto& places = scratch<uint32_t>([] {});
  places.resize(runs.size());
  for (size_t k = 0; k < runs.size(); ++k) {
    if (sizes[k]) places[k] = uint32_t(regions.size()), regions.emplace_back().reserve(sizes[k]);
    Region& region = regions[places[sets.root(k)]];
    region.insert(region.end(), bins.begin() + runs[k].begin, bins.begin() + runs[k].end);
  }
  return regions;
}

Strengths strengths_of(const Region& region) {
  Strengths strengths;
  for (const SpotBin& bin : region) {
    strengths.spot = std::max<double>(strengths.spot, std::abs(bin.strength));
    strengths.area += bin.area_share;
  }
  return strengths;
}

Box bounds_of(const Region& region) {
  if (region.empty()) return {};
  Box box{region[0].x, region[0].y, region[0].x, region[0].y};
  for (const SpotBin& bin : region) {
    box = {std::min(box.x0, bin.x), std::min(box.y0, bin.y), std::max(box.x1, bin.x),
           std::max(box.y1, bin.y)};
  }
  return {box.x0, box.y0, box.x1 + 1, box.y1 + 1};
}

}  // namespace flawline::detect
