#pragma once

#include "surface/compression.h"
#include "surface/flat_rows.h"

namespace flawline::surface {

// One value for each cell of the recent rows of cells.
template <class T>
class CellRing {
 public:
  static constexpr int kRows = kHeldRows / kCell;
  explicit CellRing(int columns) : columns_(columns), values_(size_t(columns) * kRows) {}
  T* operator[](int row) { return &values_[size_t(row) % kRows * columns_]; }
  const T* operator[](int row) const { return &values_[size_t(row) % kRows * columns_]; }

 private:
  int columns_;
  std::vector<T> values_;
};

struct Cell {
  float level;  // not moved by a defect over less than half of it; NaN if all is ignored
  float noise;  // of one pixel, were the noise white; NaN unless the whole cell is in view
  float peak;   // the brightest bin
  int wanted;   // pixels
  float lean;   // how much farther its brightest bin lies from its mean than its darkest
};

class Cells {
 public:
  explicit Cells(const FlatRows& scan);

  // Takes in one more band of the scan, or what there is of it.
  void measure_band();
  int columns() const { return columns_; }
  int rows() const { return rows_; }
  const Cell* operator[](int row) const { return cells_[row]; }
  // Makes a cell as if it were ignored.
  void hide(int row, int column) { cells_[row][column] = {NAN, NAN, NAN, 0, NAN}; }
  // Of the band that holds this row of cells.
  const Blocking& blocking(int row) const { return *blockings_[row]; }

 private:
  void measure_run(int row, int first, int count);

  const FlatRows& scan_;
  int columns_, rows_ = 0;
  CellRing<Cell> cells_;
  CellRing<Blocking> blockings_{1};
};

}  // namespace flawline::surface
