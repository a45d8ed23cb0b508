#pragma once

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <vector>

#include "base/image.h"
#include "base/vec.h"

namespace flawline::detect {

// Finds the numbered points near a place.
class PointGrid {
 public:
  template <class Position>
  PointGrid(size_t count, const Position& position) : count_(count) {
    for (size_t k = 0; k < count; ++k) {
      const int x = square(position(k).x), y = square(position(k).y);
      squares_ = squares_.joined({x, y, x + 1, y + 1});
    }
    // Few points far apart, as along a slanted line, share squares in a row.
    constexpr double kSquaresForEach = 16;
    while (count && shift_ < kMostShift &&
           squares_.height() * double(columns()) > kSquaresForEach * count) {
      ++shift_;
    }
    // The points square by square, and then where each square's start.
    table_.resize(count + size_t(squares_.height()) * columns() + 2);
    uint32_t* starts = table_.data() + count;
    const auto number = [&](size_t k) {
      return index(square(position(k).x), square(position(k).y));
    };
    for (size_t k = 0; k < count; ++k) ++starts[number(k) + 2];
    std::partial_sum(starts, table_.data() + table_.size(), starts);
    for (size_t k = 0; k < count; ++k) table_[starts[number(k) + 1]++] = static_cast<uint32_t>(k);
  }

  // Visits at least all that lie between two corners.
  template <class Visit>
  void within(Vec low, Vec high, const Visit& visit) const {
    const Box box =
        Box{square(low.x), square(low.y), square(high.x) + 1, square(high.y) + 1}.clipped(squares_);
    const uint32_t* starts = table_.data() + count_;
    for (int row = box.y0; row < box.y1 && box.x0 < box.x1; ++row) {
      for (size_t k = starts[index(box.x0, row)], end = starts[index(box.x1 - 1, row) + 1]; k < end;
           ++k)
        visit(size_t{table_[k]});
    }
  }

  // Visits at least all that lie within `reach`.
  template <class Visit>
  void near(Vec place, double reach, const Visit& visit) const {
    within(place - Vec{reach, reach}, place + Vec{reach, reach}, visit);
  }

 private:
  static constexpr double kSquarePx = 16;
  static constexpr int kMostShift = 28;
  static constexpr double kFar = 1 << 27;  // squares; beyond any scan

  // Counted from far off, so that the cast rounds down. NaN lies far off too.
  static int square(double coordinate) {
    return static_cast<int>(std::min(std::max(0.0, coordinate / kSquarePx + kFar), 2 * kFar));
  }
  size_t columns() const { return (size_t(squares_.width()) >> shift_) + 1; }
  size_t index(int column, int row) const {
    return size_t(row - squares_.y0) * columns() + ((column - squares_.x0) >> shift_);
  }

  size_t count_;
  Box squares_;
  int shift_ = 0;
  std::vector<uint32_t> table_;
};

}  // namespace flawline::detect
