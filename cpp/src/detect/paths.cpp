#include "detect/paths.h"

#include <algorithm>

namespace flawline::detect {

double length_of(const Path& path) {
  double length = 0;
  for (size_t k = 1; k < path.size(); ++k) length += (path[k] - path[k - 1]).length();
  return length;
}

Path resampled(const Path& path, int pieces) {
  const double step = length_of(path) / pieces;
  Path points{path.front()};
  double ahead = step;
  for (size_t k = 1; k < path.size(); ++k) {
    const Vec segment = path[k] - path[k - 1];
    for (; ahead <= segment.length() && int(points.size()) < pieces; ahead += step)
      points.push_back(path[k - 1] + segment.unit() * ahead);
    ahead -= segment.length();
  }
  points.push_back(path.back());
  return points;
}

Vec before_end(const Path& path, double distance) {
  for (size_t k = path.size() - 1; k > 0; --k) {
    const Vec back = path[k - 1] - path[k];
    if (distance <= back.length()) return path[k] + back.unit() * distance;
    distance -= back.length();
  }
  return path.front();
}

void shorten(Path& path, double distance) {
  const Vec end = before_end(path, distance);
  while (path.size() > 2 && (distance -= (path.back() - path.end()[-2]).length()) >= 0)
    path.pop_back();
  path.back() = end;
}

Foot foot_on(const Path& path, Vec point) {
  Foot foot{HUGE_VAL, 0, {}};
  for (size_t k = 0; k + 1 < path.size(); ++k) {
    const Vec segment = path[k + 1] - path[k], offset = point - path[k];
    const double squared = segment.dot(segment);
    const double share = squared > 0 ? std::clamp(segment.dot(offset) / squared, 0.0, 1.0) : 0;
    const Vec miss = offset - segment * share;
    if (miss.dot(miss) < foot.distance) foot = {miss.dot(miss), k, segment};
  }
  foot.distance = std::sqrt(foot.distance);
  foot.course = foot.course.unit();
  return foot;
}

}  // namespace flawline::detect
