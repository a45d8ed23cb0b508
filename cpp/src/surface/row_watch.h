// Finds single rows that show nothing of the glass: unlit ones, and those that a frame grabber has
// handed over twice. It reads a few pieces of each row.
#pragma once

#include <array>

#include "surface/background.h"

namespace flawline::surface {

class RowWatch {
 public:
  struct Run {
    int top, bottom;
    const inspect::Cause* cause;
  };

  RowWatch(const FlatRows& rows, const Cells& cells, const Background& background);

  void add_band(int band);
  // Of the latest band.
  void paint(const Box& block, inspect::BlockStatuses& statuses) const;
  const std::vector<Run>& black_rows() const { return black_; }  // the recent ones
  // Whether a defect lies within such rows.
  static bool explains(const std::vector<Run>& black_rows, const Defect& defect);
  std::vector<std::string> doubts() const;

 private:
  static constexpr int kPieces = 8;  // each one cell wide
  using Pixels = std::array<uint16_t, kPieces * kCell>;
  struct Digest {
    uint64_t hash = 0;
    float lack = 0;  // of light
    bool shown = false, live = false;
  };
  using Bucket = std::array<uint64_t, 8>;
  struct Tally {
    int rows = 0, first = 0;
  };

  Pixels read(int y) const;
  void digest(int top, int bottom, Digest* out) const;
  bool is_repeated(const Digest& row);
  // The share of the light that the row lacks in its brightest piece.
  float lack_of_light(int y, const Pixels& pixels, unsigned shown) const;
  static void note(std::vector<Run>& runs, int y, const inspect::Cause* cause);

  const FlatRows& rows_;
  const Cells& cells_;
  const Background& background_;
  std::vector<int> columns_;     // of cells
  Buffer<Bucket> hashes_;        // of rows; in each bucket the latest comes first
  std::vector<uint8_t> filled_;  // places of each bucket
  std::vector<Run> runs_, black_;
  Tally repeated_, unlit_;
};

}  // namespace flawline::surface
