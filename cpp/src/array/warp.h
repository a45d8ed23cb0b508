#pragma once

#include <Eigen/Core>
#include <array>
#include <vector>

#include "base/image.h"
#include "simd/ops.h"

namespace flawline::array {

using Point = Eigen::Vector2d;

// How far the rows of an image are moved, at every kStep-th of them. With no offsets, not at all.
struct Wobble {
  static constexpr int kStep = 32;
  Point at(double row) const;

  std::vector<Point> offsets;
};

// A cubic map from lattice coordinates, in periods, to the image, where pixel centres are whole;
// and then the wobble.
class Warp {
 public:
  static constexpr int kTerms = 10;
  using Terms = Eigen::Matrix<double, 2, kTerms>;
  // Each coordinate in the image is seen at a place of its own on the lattice.
  struct Observation {
    std::array<Point, 2> places;
    Point image;
  };

  // An affine map that takes (0, 0) to `origin`. `reach` is half the image's size in periods.
  Warp(const Point& origin, const Eigen::Matrix2d& axes, const Point& reach);

  Point operator()(const Point& lattice) const {
    const Point pixel = terms_ * monomials(lattice);
    return wobble_.offsets.empty() ? pixel : Point(pixel + wobble_.at(pixel.y()));
  }
  const Wobble& wobble() const { return wobble_; }
  void set_wobble(Wobble wobble) { wobble_ = std::move(wobble); }
  Point at_each(const std::array<Point, 2>& places) const {
    return {(*this)(places[0]).x(), (*this)(places[1]).y()};
  }
  double miss(const Observation& seen) const { return (at_each(seen.places) - seen.image).norm(); }
  Eigen::Matrix2d jacobian(const Point& lattice) const;
  // In pixels, across the middle of an image of this size.
  Point mean_pitch(const Point& size) const;
  Point inverse(const Point& image) const;
  // The centres of `columns` x `rows` samples that tile a rectangle of the lattice.
  simd::SampleGrid grid(const Point& corner, const Point& size, int columns, int rows) const;
  // Calls visit(grid, first_sample) for those samples: once, or in strips that follow a bend.
  template <class Visit>
  void for_each_strip(const Point& corner, const Point& size, int columns, int rows, int row_px,
                      const Visit& visit) const {
    const int step = strip_rows(corner, size, rows, row_px);
    for (int first = 0; first < rows; first += step) {
      const int count = std::min(step, rows - first);
      visit(grid(corner + Point(0, size.y() * first / rows), {size.x(), size.y() * count / rows},
                 columns, count),
            size_t(first) * columns);
    }
  }
  // The pixels that a rectangle of the lattice touches.
  Box bounds(const Point& corner, const Point& size) const;
  // The whole periods that the pixels touch.
  Box periods_in(const Box& pixels) const;

  // Follows the observations, but stays near the first affine map where they say little. Those
  // that are off by more than `tolerance` pixels hardly count.
  void fit(const std::vector<Observation>& observations, double tolerance);
  // From now on, fits stay near the map as it is, and bend it far less.
  void settle();

 private:
  using Monomials = Eigen::Matrix<double, kTerms, 1>;
  Monomials monomials(const Point& lattice) const;
  int strip_rows(const Point& corner, const Point& size, int rows, int row_px) const;

  Point reach_;
  Terms prior_, terms_;
  double distortion_ = 0.004;  // its prior deviation, as a share of the image's half size
  Wobble wobble_;
};

}  // namespace flawline::array
