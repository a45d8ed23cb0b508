#include "array/bin_map.h"

#include "base/buffer.h"

namespace flawline::array {

namespace {

constexpr double kInset = 1e-3;  // elements; more than a run of floats is rounded by

}  // namespace

BinMap::BinMap(const Raster& raster, const Box& pixels)
    : first_row_(pixels.y0 / 2),
      columns_(pixels.x1 / (2 * kStepX) + 2),
      rows_(pixels.height() / (2 * kStepY) + 2),
      last_(raster.columns - kInset, raster.rows - kInset),
      raster_columns_(raster.columns),
      raster_rows_(raster.rows) {
  nodes_.reserve(size_t(columns_) * rows_);
  for (int row = 0; row < rows_; ++row) {
    for (int column = 0; column < columns_; ++column) {
      const Point place =
          raster.locate({2 * column * kStepX + 0.5, 2 * (first_row_ + row * kStepY) + 0.5});
      nodes_.push_back(place.allFinite() ? place : Point::Zero());
    }
  }
}

Point BinMap::operator()(double x, double y) const {
  y -= first_row_;
  const int column = std::clamp(static_cast<int>(x) / kStepX, 0, columns_ - 2);
  const int row = std::clamp(static_cast<int>(y) / kStepY, 0, rows_ - 2);
  const double u = x / kStepX - column, v = y / kStepY - row;
  const Point *above = &nodes_[size_t(row) * columns_ + column], *below = above + columns_;
  const Point place =
      (1 - v) * (above[0] + u * (above[1] - above[0])) + v * (below[0] + u * (below[1] - below[0]));
  return place.cwiseMax(kInset).cwiseMin(last_);
}

void BinMap::pick(const simd::SamplingOps& ops, const float* plane, int per_element, int x0, int x1,
                  int y, float* out) const {
  y -= first_row_;
  const int row = std::clamp(y / kStepY, 0, rows_ - 2);
  const double down = double(y) / kStepY - row;
  const Point *above = &nodes_[size_t(row) * columns_], *below = above + columns_;
  const auto node = [&](int column) -> Point {
    return per_element * (above[column] + down * (below[column] - above[column]));
  };
  for (int x = x0, end; x < x1; x = end) {
    const int column = std::min(x / kStepX, columns_ - 2);
    end = std::min(x1, (x / kStepX + 1) * kStepX);
    const Point step = (node(column + 1) - node(column)) / kStepX;
    const Point from = node(column) + (x - column * kStepX) * step;
    ops.pick(plane, per_element * raster_columns_, per_element * raster_rows_, from.x(), from.y(),
             float(step.x()), float(step.y()), end - x, out + x - x0);
  }
}

}  // namespace flawline::array
