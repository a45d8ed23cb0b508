#pragma once

#include <cmath>

#include "base/moments.h"

namespace flawline {

// Pixel (0, 0) spans 0 to 1.
struct Vec {
  double x = 0, y = 0;

  Vec operator+(Vec other) const { return {x + other.x, y + other.y}; }
  Vec operator-(Vec other) const { return {x - other.x, y - other.y}; }
  Vec operator*(double factor) const { return {x * factor, y * factor}; }
  double dot(Vec other) const { return x * other.x + y * other.y; }
  double cross(Vec other) const { return x * other.y - y * other.x; }
  double length() const { return std::sqrt(dot(*this)); }
  Vec unit() const { return length() > 0 ? *this * (1 / length()) : Vec{1, 0}; }
  static Vec at_angle(double radians) { return {std::cos(radians), std::sin(radians)}; }
};

// Of a straight line whose mass is its length.
inline Moments segment_moments(Vec from, Vec to) {
  const Vec step = to - from, middle = from + step * 0.5;
  const double spread = step.length() / 12;
  return {step.length(),
          middle.x,
          middle.y,
          spread * step.x * step.x,
          spread * step.x * step.y,
          spread * step.y * step.y};
}

}  // namespace flawline
