// Which tiles the network sees, and what it and the measurement say of each.
#pragma once

#include <map>
#include <set>

#include "surface/background.h"
#include "surface/categories.h"
#include "surface/classifier.h"

namespace flawline::surface {

// Row, then column.
using TileIndex = std::pair<int, int>;

Box tile_box(TileIndex tile, int width, int height);

// A tile with defects in it, or one that the network saw. All others are plain "no defects".
struct NotedTile {
  TileIndex index;
  unsigned measured = 1u << kNoDefects;  // one bit for each Category
  std::vector<float> probabilities;      // empty if the network did not see it
  std::vector<int> predicted;            // the network's categories over the threshold
  bool review = false;                   // the two disagree on whether a defect is there
};

class Tiles {
 public:
  Tiles(const Scan& scan, const Background& background, StripClassifier* classifier);

  void add(const Defect& defect);
  // Has the network see the tiles that hold this part of an unfinished defect.
  void pick(const Box& box);
  // The rows of the scan that the next row of tiles ends at.
  int next_row_end() const { return (sent_rows_ + 1) * kTile; }
  // Sends that row's tiles to the network. Its pixels must still be held.
  void send_row();
  // At the scan's end: sends what is left, and adds the network's findings to the evidence.
  std::vector<NotedTile> finish(Evidence& evidence);

 private:
  void note(const Defect& defect, int first_row, int end_row);
  void send(int row, const std::vector<int>& columns);
  void judge(NotedTile& tile, Evidence& evidence) const;

  const Scan& scan_;
  const Background& background_;
  StripClassifier* classifier_;
  std::map<TileIndex, TileContent> contents_;
  // The last row's place is known only at the end, so these wait for it.
  std::vector<Defect> recent_;
  std::set<TileIndex> picked_;
  std::vector<TileIndex> sent_;
  int sent_rows_ = 0;
};

}  // namespace flawline::surface
