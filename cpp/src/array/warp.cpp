#include "array/warp.h"

#include <Eigen/Cholesky>
#include <Eigen/Geometry>
#include <Eigen/LU>
#include <cmath>

#include "base/statistics.h"

namespace flawline::array {
namespace {

Box enclosing(const Eigen::AlignedBox2d& area) {
  const auto whole = [](double value) { return static_cast<int>(std::clamp(value, -1e9, 1e9)); };
  return {whole(std::floor(area.min().x())), whole(std::floor(area.min().y())),
          whole(std::ceil(area.max().x())), whole(std::ceil(area.max().y()))};
}

}  // namespace

Point Wobble::at(double row) const {
  if (offsets.size() < 2 || !std::isfinite(row)) return Point::Zero();
  const double place = std::clamp(row / kStep, 0.0, offsets.size() - 1.0);
  const size_t node = std::min(static_cast<size_t>(place), offsets.size() - 2);
  return offsets[node] + (place - node) * (offsets[node + 1] - offsets[node]);
}

Warp::Warp(const Point& origin, const Eigen::Matrix2d& axes, const Point& reach)
    : reach_(reach), prior_(Terms::Zero()) {
  prior_.col(0) = origin;
  prior_.middleCols<2>(1) = axes * reach.asDiagonal();
  terms_ = prior_;
}

Warp::Monomials Warp::monomials(const Point& lattice) const {
  const double u = lattice.x() / reach_.x(), v = lattice.y() / reach_.y();
  return Monomials{1.0, u, v, u * u, u * v, v * v, u * u * u, u * u * v, u * v * v, v * v * v};
}

Eigen::Matrix2d Warp::jacobian(const Point& lattice) const {
  Eigen::Matrix2d axes;
  for (int axis = 0; axis < 2; ++axis) {
    const Point half = 0.5 * Point::Unit(axis);
    axes.col(axis) = (*this)(lattice + half) - (*this)(lattice - half);
  }
  return axes;
}

Point Warp::mean_pitch(const Point& size) const {
  const Point middle = inverse(size / 2);
  Point pitch;
  for (int axis = 0; axis < 2; ++axis) {
    constexpr double kMiddleShare = 0.8;  // the corners are the least sure
    const Point reach = kMiddleShare * reach_[axis] * Point::Unit(axis);
    pitch[axis] = ((*this)(middle + reach) - (*this)(middle - reach)).norm() / (2 * reach[axis]);
  }
  return pitch;
}

Point Warp::inverse(const Point& image) const {
  const Eigen::Matrix2d back = reach_.asDiagonal() * terms_.middleCols<2>(1).inverse();
  Point lattice = Point::Zero();
  for (int step = 0; step < 20; ++step) {
    const Point miss = image - (*this)(lattice);
    if (miss.squaredNorm() < 1e-6) break;
    lattice += back * miss;
  }
  return lattice;
}

simd::SampleGrid Warp::grid(const Point& corner, const Point& size, int columns, int rows) const {
  const Point first = (*this)(corner), right = (*this)(corner + Point(size.x(), 0));
  const Point below = (*this)(corner + Point(0, size.y())), last = (*this)(corner + size);
  const Point twist = (last - right - below + first) / (double(columns) * rows);
  const Point across = (right - first) / columns + twist / 2;
  const Point down = (below - first) / rows + twist / 2;
  const Point origin = first + (across + down) / 2 - twist / 4;
  return {{origin.x(), origin.y()},
          {across.x(), across.y()},
          {down.x(), down.y()},
          {twist.x(), twist.y()},
          columns,
          rows};
}

// So few that a strip's straight sides do not miss the pattern.
int Warp::strip_rows(const Point& corner, const Point& size, int rows, int row_px) const {
  constexpr double kStraightPx = 0.05, kMostStrips = 16;
  if (!wobble_.offsets.empty()) return Wobble::kStep / 2 / row_px;
  const Point half(0, size.y() / 2);
  const Point bulge = (*this)(corner + half) - ((*this)(corner) + (*this)(corner + 2 * half)) / 2;
  if (!(bulge.norm() > kStraightPx)) return rows;
  // A bulge falls with the square of the strips. Those that are needed leave a quarter as much.
  const double strips = std::min(2 * std::sqrt(bulge.norm() / kStraightPx), kMostStrips);
  return static_cast<int>(std::ceil(rows / std::ceil(strips)));
}

Box Warp::bounds(const Point& corner, const Point& size) const {
  Eigen::AlignedBox2d area;
  for (const double u : {0.0, size.x()}) {
    for (const double v : {0.0, size.y()}) {
      area.extend((*this)(corner + Point(u, v)) + Point(0.5, 0.5));
    }
  }
  return enclosing(area);
}

Box Warp::periods_in(const Box& pixels) const {
  const Point first(pixels.x0 - 0.5, pixels.y0 - 0.5), size(pixels.width(), pixels.height());
  constexpr int kSteps = 16;
  Eigen::AlignedBox2d area;
  for (int step = 0; step <= kSteps; ++step) {
    const double along = double(step) / kSteps;
    for (const double side : {0.0, 1.0}) {
      area.extend(inverse(first + size.cwiseProduct(Point(along, side))));
      area.extend(inverse(first + size.cwiseProduct(Point(side, along))));
    }
  }
  return enclosing(area);
}

void Warp::settle() {
  constexpr double kDistortion = 0.0002;
  prior_ = terms_, distortion_ = kDistortion;
}

void Warp::fit(const std::vector<Observation>& observations, double tolerance) {
  constexpr double kAffine = 0.01;  // the prior deviation of scale and skew, as a share
  constexpr double kLeastMiss = 0.1, kMostError = 0.4;  // pixels, of one match
  const double half_size = prior_.middleCols<2>(1).norm();
  // A lens distorts little along a frame's short side.
  const Point sides = prior_.middleCols<2>(1).colwise().norm() / half_size;
  const Monomials sizes = monomials(sides.cwiseProduct(reach_));
  std::vector<double> misses(observations.size());
  for (int round = 0; round < 5 && !observations.empty(); ++round) {
    // From generous to as strict as most observations allow, so that a defect does not pull.
    for (size_t k = 0; k < misses.size(); ++k) misses[k] = miss(observations[k]);
    std::vector<double> sorted = misses;
    const double usual =
        std::clamp(2 * quantile(sorted, 0.5), kLeastMiss, std::max(tolerance / 2, kLeastMiss));
    const double scale = round == 0 ? 4 * tolerance : round == 1 ? tolerance : usual;
    const double match_error = std::min(scale / 2, kMostError);
    Monomials stiffness = (match_error / (distortion_ * half_size) / sizes.array()).square();
    stiffness.segment<2>(1).setConstant(std::pow(match_error / (kAffine * half_size), 2));
    stiffness[0] = 1e-3;
    Terms fitted;
    for (int axis = 0; axis < 2; ++axis) {
      Eigen::Matrix<double, kTerms, kTerms> normal = stiffness.asDiagonal();
      Monomials pull = Monomials::Zero();
      for (size_t k = 0; k < observations.size(); ++k) {
        const Monomials row = monomials(observations[k].places[axis]);
        const double wobble = wobble_.at(terms_.row(1).dot(row))[axis];
        const double weight = 1 / (1 + std::pow(misses[k] / scale, 2));
        normal.noalias() += (weight * row) * row.transpose();
        pull += weight * (observations[k].image[axis] - wobble - prior_.row(axis).dot(row)) * row;
      }
      fitted.row(axis) = prior_.row(axis) + normal.llt().solve(pull).transpose();
    }
    terms_ = fitted;
  }
}

}  // namespace flawline::array
