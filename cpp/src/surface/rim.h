// Carries the background of plain glass on into the cells at an edge or at print, so that they are
// inspected bin by bin.
#pragma once

#include "surface/background.h"
#include "surface/layout.h"

namespace flawline::surface {

class Rim {
 public:
  Rim(const FlatRows& rows, const Cells& cells, const Background& background, const Layout& layout)
      : rows_(rows), cells_(cells), background_(background), layout_(layout) {}

  // Gets ready for a band. What follows is of the latest.
  void prepare(int band);
  // False if all is plain glass.
  bool is_near() const { return end_row_ > first_row_; }
  // Replaces the deviations of a block's cells that are not amid plain glass.
  void standardise(const detect::Block& block, int channel) const;
  // Of a pixel, at a bin; 0 where nothing can be a defect, and NaN amid plain glass.
  float noise(int x, int y) const;
  // The pixels of such a bin differ among themselves on a good part too.
  bool is_detail(int x, int y) const;

 private:
  static constexpr int kHaloCells = 2;
  struct Plane {
    float level = 0, slope_x = 0, slope_y = 0;  // at the cell's centre; for each bin
    float noise = NAN;
  };

  Plane fit_plane(int row, int column) const;
  const Plane* plane_at(int x, int y) const;
  void standardise_row(int channel, int first, int count, int y, float* out) const;

  const FlatRows& rows_;
  const Cells& cells_;
  const Background& background_;
  const Layout& layout_;
  int first_row_ = 0, end_row_ = 0;  // of cells
  std::vector<Plane> planes_;
};

}  // namespace flawline::surface
