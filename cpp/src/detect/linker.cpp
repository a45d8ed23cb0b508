#include "detect/linker.h"

#include <algorithm>
#include <utility>

#include "base/disjoint_sets.h"
#include "base/per_thread.h"

namespace flawline::detect {
namespace {

// When the open clusters hold more, the largest is measured as it stands, and goes on as another.
constexpr size_t kMaxFragments = 1'000'000;
constexpr int kRowsInBand = kBand / kLinkCell;

}  // namespace

std::vector<Fragments> Linker::add_band(int band, const std::vector<Fragments>& blocks) {
  std::vector<Cluster> clusters = link(band, blocks);
  std::vector<Fragments> complete;
  complete.reserve(clusters.size());
  for (Cluster& cluster : clusters) {
    if (cluster.columns.empty()) {
      complete.push_back(std::move(cluster.fragments));
    } else {
      open_.push_back(std::move(cluster));
    }
  }
  size_t held = 0;
  for (const Cluster& cluster : open_) held += cluster.fragments.size();
  while (held > kMaxFragments) {
    Cluster& largest = *std::max_element(open_.begin(), open_.end(), [](auto& a, auto& b) {
      return a.fragments.size() < b.fragments.size();
    });
    held -= largest.fragments.size();
    complete.push_back(std::exchange(largest.fragments, {}));
  }
  return complete;
}

// Takes the open clusters, and returns them joined with the band's.
std::vector<Linker::Cluster> Linker::link(int band, const std::vector<Fragments>& blocks) {
  std::vector<Cluster> earlier = std::exchange(open_, {});
  // The sets' members are the earlier clusters, then the band's cells, with a border above and at
  // the sides.
  const int stride = columns_ + 2, first = static_cast<int>(earlier.size());
  const int count = first + (kRowsInBand + 1) * stride;
  const auto cell_at = [&](int x, int y) {
    const int row = std::clamp(y / kLinkCell - band * kRowsInBand, 0, kRowsInBand - 1);
    return first + (row + 1) * stride + std::clamp(x / kLinkCell, 0, columns_ - 1) + 1;
  };
  const auto for_each_fragment = [&](const auto& on_bin, const auto& on_ridge) {
    for (const Fragments& block : blocks) {
      for (const SpotBin& bin : block.bins) on_bin(cell_at(2 * bin.x, 2 * bin.y), bin);
      for (const RidgePoint& point : block.ridges)
        on_ridge(cell_at(int(point.at.x), int(point.at.y)), point);
    }
  };
  struct Member {
    bool used = false;
    bool spans_bands = false;
    uint32_t bins = 0, ridges = 0;
    int cluster = -1;
  };
  auto& members = scratch<Member>([] {});
  members.resize(count);
  DisjointSets sets(count);
  for (int k = 0; k < first; ++k) {
    members[k].spans_bands = true;
    for (const int column : std::exchange(earlier[k].columns, {})) {
      members[first + column + 1].used = true;
      sets.join(k, first + column + 1);
    }
  }
  for_each_fragment([&](int cell, auto&) { ++members[cell].bins; },
                    [&](int cell, auto&) { ++members[cell].ridges; });
  auto& cells = scratch<int>([] {});
  cells.resize(count);
  size_t used = 0;
  for (int cell = first + stride; cell < count; ++cell)
    cells[used] = cell, used += (members[cell].bins | members[cell].ridges) != 0;
  cells.resize(used);
  for (const int cell : cells) {
    members[cell].used = true;
    for (const int other : {cell - stride - 1, cell - stride, cell - stride + 1, cell - 1}) {
      if (members[other].used) sets.join(other, cell);
    }
  }
  for (const int cell : cells) {
    Member &own = members[cell], &root = members[sets.root(cell)];
    root.spans_bands |= cell >= count - stride;
    if (&root != &own) root.bins += own.bins, root.ridges += own.ridges;
  }

  // Most sets are a few ridge points of noise, and are not worth the memory of a cluster.
  std::vector<Cluster> clusters;
  clusters.reserve(first + cells.size() / 2);
  const auto cluster_of = [&](int member) -> Cluster* {
    Member& root = members[sets.root(member)];
    if (!root.spans_bands && !root.bins && root.ridges < kFewestRidges) return nullptr;
    if (root.cluster < 0) {
      root.cluster = static_cast<int>(clusters.size());
      clusters.emplace_back().top = band * kBand;
      clusters.back().fragments.bins.reserve(root.bins);
      clusters.back().fragments.ridges.reserve(root.ridges);
    }
    return &clusters[root.cluster];
  };
  for (int k = 0; k < first; ++k) {
    Cluster& into = *cluster_of(k);
    into.top = std::min(into.top, earlier[k].top);
    into.fragments.absorb(std::move(earlier[k].fragments));
    into.cells.insert(into.cells.end(), earlier[k].cells.begin(), earlier[k].cells.end());
  }
  for (const int cell : cells) {
    Cluster* into = cluster_of(cell);
    members[cell].cluster = members[sets.root(cell)].cluster;
    if (!into || !members[sets.root(cell)].spans_bands) continue;
    const int column = (cell - first) % stride - 1, row = (cell - first) / stride - 1;
    const int x = column * kLinkCell, y = band * kBand + row * kLinkCell;
    into->cells.push_back({x, y, x + kLinkCell, y + kLinkCell});
    if (row == kRowsInBand - 1) into->columns.push_back(column);
  }
  for_each_fragment(
      [&](int cell, const SpotBin& bin) {
        clusters[members[cell].cluster].fragments.bins.push_back(bin);
      },
      [&](int cell, const RidgePoint& point) {
        if (const int k = members[cell].cluster; k >= 0)
          clusters[k].fragments.ridges.push_back(point);
      });
  return clusters;
}

std::vector<Fragments> Linker::finish() {
  std::vector<Fragments> complete;
  for (Cluster& cluster : std::exchange(open_, {}))
    complete.push_back(std::move(cluster.fragments));
  return complete;
}

std::vector<Box> Linker::open_lines() const {
  std::vector<Box> boxes;
  for (const Cluster& cluster : open_) {
    if (cluster.fragments.ridges.size() < kFewestRidges) continue;
    Box& box = boxes.emplace_back();
    for (const RidgePoint& point : cluster.fragments.ridges)
      box = box.joined({2 * point.x, 2 * point.y, 2 * point.x + 2, 2 * point.y + 2});
  }
  return boxes;
}

bool Linker::is_open_above(int row) const {
  return std::any_of(open_.begin(), open_.end(), [&](auto& cluster) { return cluster.top < row; });
}

std::vector<SpotBin> Linker::open_bins(int top, int bottom) const {
  std::vector<SpotBin> found;
  for (const Cluster& cluster : open_) {
    if (cluster.top >= bottom) continue;
    for (const SpotBin& bin : cluster.fragments.bins) {
      if (2 * bin.y >= top && 2 * bin.y < bottom) found.push_back(bin);
    }
  }
  return found;
}

std::vector<std::vector<RidgePoint>> Linker::open_ridges(int top, int bottom) const {
  std::vector<std::vector<RidgePoint>> found;
  for (const Cluster& cluster : open_) {
    std::vector<RidgePoint> recent;
    bool wanted = false;
    for (const RidgePoint& point : cluster.fragments.ridges) {
      if (point.at.y >= top) recent.push_back(point), wanted |= point.at.y < bottom;
    }
    if (wanted) found.push_back(std::move(recent));
  }
  return found;
}

std::vector<Box> Linker::take_open_cells(int row) {
  std::vector<Box> taken;
  for (Cluster& cluster : open_) {
    const auto old = std::partition(cluster.cells.begin(), cluster.cells.end(),
                                    [&](const Box& cell) { return cell.y0 >= row; });
    taken.insert(taken.end(), old, cluster.cells.end());
    cluster.cells.erase(old, cluster.cells.end());
  }
  return taken;
}

}  // namespace flawline::detect
