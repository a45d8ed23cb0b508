// Gathers fragments into clusters across blocks and bands: those in touching link cells belong
// together, and a cluster is complete when a row of link cells adds nothing to it.
#pragma once

#include "detect/block.h"
#include "detect/fragments.h"

namespace flawline::detect {

constexpr int kLinkCell = 32;  // pixels

class Linker {
 public:
  explicit Linker(int width) : columns_(divide_up(width, kLinkCell)) {}

  // Takes all the fragments of one band, and returns the clusters that are complete.
  std::vector<Fragments> add_band(int band, const std::vector<Fragments>& blocks);
  std::vector<Fragments> finish();
  // The link cells of unfinished clusters that start above `row`, each given once.
  std::vector<Box> take_open_cells(int row);
  // Round the ridge points of each unfinished cluster that has enough of them for a line.
  std::vector<Box> open_lines() const;
  // Whether an unfinished cluster starts in a band above a row; and their bins between two rows.
  bool is_open_above(int row) const;
  std::vector<SpotBin> open_bins(int top, int bottom) const;
  // For each unfinished cluster that has ridge points from `top` to `bottom`, those from `top` on.
  std::vector<std::vector<RidgePoint>> open_ridges(int top, int bottom) const;

 private:
  struct Cluster {
    Fragments fragments;
    std::vector<Box> cells;
    std::vector<int> columns;  // of its cells in the latest row
    int top = 0;               // the first row of its first band
  };
  std::vector<Cluster> link(int band, const std::vector<Fragments>& blocks);

  int columns_;
  std::vector<Cluster> open_;
};

}  // namespace flawline::detect
