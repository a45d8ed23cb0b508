#include "surface/linker.h"

#include <algorithm>
#include <utility>

#include "base/disjoint_sets.h"

namespace flawline::surface {
namespace {

// When the open clusters hold more, the largest is measured as it stands, and goes on as another.
constexpr size_t kMaxFragments = 1'000'000;
constexpr int kRowsInBand = kBand / kLinkCell;

}  // namespace

std::vector<Fragments> Linker::add_band(int band, const std::vector<Fragments>& blocks) {
  std::map<int, Fragments> rows[kRowsInBand];
  const auto cell = [&](double x, double y) -> Fragments& {
    const int row =
        std::clamp(static_cast<int>(y / kLinkCell) - band * kRowsInBand, 0, kRowsInBand - 1);
    return rows[row][static_cast<int>(x / kLinkCell)];
  };
  for (const Fragments& block : blocks) {
    for (const SpotBin& bin : block.bins) cell(2 * bin.x, 2 * bin.y).bins.push_back(bin);
    for (const RidgePoint& point : block.ridges)
      cell(point.at.x, point.at.y).ridges.push_back(point);
  }
  std::vector<Fragments> complete;
  for (int k = 0; k < kRowsInBand; ++k) add_row(band * kRowsInBand + k, rows[k], complete);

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

void Linker::add_row(int row, std::map<int, Fragments>& cells, std::vector<Fragments>& complete) {
  // Each new cell starts as a cluster of its own, then touching clusters merge.
  std::map<int, size_t> above;
  for (size_t k = 0; k < open_.size(); ++k) {
    for (const int column : std::exchange(open_[k].columns, {})) above[column] = k;
  }
  DisjointSets sets(open_.size() + cells.size());
  int previous = -2;
  for (auto& [column, fragments] : cells) {
    const size_t own = open_.size();
    const Box box{column * kLinkCell, row * kLinkCell, (column + 1) * kLinkCell,
                  (row + 1) * kLinkCell};
    open_.push_back({std::move(fragments), {box}, {column}});
    if (std::exchange(previous, column) == column - 1) sets.join(own - 1, own);
    for (auto it = above.lower_bound(column - 1); it != above.end() && it->first <= column + 1;
         ++it) {
      sets.join(it->second, own);
    }
  }
  for (size_t k = 0; k < open_.size(); ++k) {
    if (sets.root(k) == k) continue;
    Cluster &into = open_[sets.root(k)], &from = open_[k];
    into.fragments.absorb(std::move(from.fragments));
    into.cells.insert(into.cells.end(), from.cells.begin(), from.cells.end());
    into.columns.insert(into.columns.end(), from.columns.begin(), from.columns.end());
  }
  std::vector<Cluster> still_open;
  for (size_t k = 0; k < open_.size(); ++k) {
    if (sets.root(k) != k) continue;
    if (open_[k].columns.empty()) {
      complete.push_back(std::move(open_[k].fragments));
    } else {
      still_open.push_back(std::move(open_[k]));
    }
  }
  open_ = std::move(still_open);
}

std::vector<Fragments> Linker::finish() {
  std::vector<Fragments> complete;
  for (Cluster& cluster : std::exchange(open_, {}))
    complete.push_back(std::move(cluster.fragments));
  return complete;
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

}  // namespace flawline::surface
