#pragma once

#include "array/pattern.h"
#include "base/defect.h"

namespace flawline::array {

// Scores on a raster of the lattice that covers a whole image. Over 1 is a defect, and NaN was not
// inspected.
struct ScoreGrid {
  ScoreGrid(const Warp& warp, const Box& image_area, const Box& periods, int across, int down);

  float& at(int column, int row) { return scores[size_t(row) * columns + column]; }
  Point element_size() const { return {1.0 / across, 1.0 / down}; }
  Point corner(int column, int row) const {
    return {periods.x0 + double(column) / across, periods.y0 + double(row) / down};
  }

  // Of the periods that were scored.
  double flagged_share() const;
  // Touching elements over 1 are one defect.
  std::vector<Defect> defects() const;
  // Makes the pixels of the mask NaN in what is rendered.
  void hide(const ImageView& ignore);
  // One score for each pixel.
  void render(float* out) const;

  Warp warp;
  Box area, periods;
  int across, down;  // elements in a period
  int columns, rows;
  std::vector<float> scores;
  // For the elements over 1, if the method knows more of them than a score.
  struct Detail {
    float deviations, contrast;
  };
  std::vector<Detail> details;
  std::vector<Box> hidden;  // runs of one row
};

}  // namespace flawline::array
