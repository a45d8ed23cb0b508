#pragma once

#include <algorithm>
#include <cmath>

namespace flawline {

// The mean and the principal axes of weighted points.
struct Moments {
  double mass = 0, x = 0, y = 0;
  double xx = 0, xy = 0, yy = 0;  // sums about the mean, so that far coordinates lose nothing

  // Of one or more points of weight 1, with no division for each. place(point) has an x and a y.
  template <class Points, class Place>
  static Moments of(const Points& points, const Place& place) {
    const auto origin = place(points.front());
    double x = 0, y = 0, xx = 0, xy = 0, yy = 0;
    for (const auto& point : points) {
      const double dx = place(point).x - origin.x, dy = place(point).y - origin.y;
      x += dx, y += dy, xx += dx * dx, xy += dx * dy, yy += dy * dy;
    }
    const auto n = static_cast<double>(points.size());
    return {n, origin.x + x / n, origin.y + y / n, xx - x * x / n, xy - x * y / n, yy - y * y / n};
  }

  void add(const Moments& other) {
    if (other.mass <= 0) return;
    const double total = mass + other.mass, dx = other.x - x, dy = other.y - y;
    const double cross = mass * other.mass / total;
    xx += other.xx + cross * dx * dx;
    xy += other.xy + cross * dx * dy;
    yy += other.yy + cross * dy * dy;
    x += dx * other.mass / total;
    y += dy * other.mass / total;
    mass = total;
  }
  void add(double px, double py, double weight) { add(Moments{weight, px, py}); }

  // Of the major axis, in radians from x towards y.
  double angle() const { return 0.5 * std::atan2(2 * xy, xx - yy); }
  double major_variance() const { return (xx + yy + std::hypot(xx - yy, 2 * xy)) / (2 * mass); }
  double minor_variance() const { return std::max((xx + yy) / mass - major_variance(), 0.0); }
};

}  // namespace flawline
