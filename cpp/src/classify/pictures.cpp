#include "classify/pictures.h"

#include <algorithm>
#include <vector>

namespace flawline::classify {
namespace {

// Of the strips in which an axis is looked for: a share of their length, within these pixels.
constexpr double kSearchShare = 0.25, kLeastSearchPx = 16, kMostSearchPx = 64;

// Resizes its rows, and gives them as columns. Done twice, that resizes the picture. A few rows are
// made at a time, so that they are turned while they are in the cache.
Picture rows_as_columns(const Picture& from, int rows) {
  constexpr int kAtATime = 16;
  const int count = static_cast<int>(from.rows());
  const float scale = float(count) / rows, reach = std::max(scale, 1.f);
  Picture to(from.cols(), rows), made(kAtATime, from.cols());
  for (int first = 0; first < rows; first += kAtATime) {
    const int some = std::min(kAtATime, rows - first);
    for (int row = 0; row < some; ++row) {
      const float middle = (first + row + 0.5f) * scale - 0.5f;
      const auto weight = [&](int k) { return 1 - std::abs(k - middle) / reach; };
      const auto source = [&](int k) { return from.row(std::clamp(k, 0, count - 1)); };
      const int low = static_cast<int>(std::floor(middle - reach)) + 1;
      float total = 0;
      for (int k = low; k < middle + reach; ++k) total += weight(k);
      made.row(row) = weight(low) / total * source(low);
      for (int k = low + 1; k < middle + reach; ++k) made.row(row) += weight(k) / total * source(k);
    }
    to.middleCols(first, some) = made.topRows(some).transpose();
  }
  return to;
}

// The squares of how far the means of a strip's rows differ, a slope of the light aside.
Eigen::ArrayXf squared_profile(const Picture& strip) {
  Eigen::ArrayXf profile = strip.rowwise().mean();
  const Eigen::ArrayXf slope = Eigen::ArrayXf::LinSpaced(profile.size(), -1, 1);
  profile -= profile.mean() + slope * (profile * slope).sum() / slope.square().sum();
  return profile.square();
}

}  // namespace

Picture resized(const Picture& picture, int side) {
  if (picture.rows() == side && picture.cols() == side) return picture;
  return rows_as_columns(rows_as_columns(picture, side), side);
}

StripCutter::StripCutter(Picture square, double step) : step_(square.rows()) {
  picture_ = step > 1 ? resized(square, static_cast<int>(square.rows() / step)) : std::move(square);
  step_ /= picture_.rows();
}

StripCutter StripCutter::coarser(double step) const {
  StripCutter cutter(picture_, step / step_);
  cutter.step_ *= step_;
  return cutter;
}

Picture StripCutter::cut(Vec direction, double length, double width) const {
  const auto count = [&](double px) { return std::max(static_cast<int>(px / step_), 2); };
  Picture strip(count(width), count(length));
  const int side = static_cast<int>(picture_.rows()), columns = static_cast<int>(strip.cols());
  const Vec middle{(side - 1) / 2.0, (side - 1) / 2.0}, across{-direction.y, direction.x};
  const Eigen::ArrayXf along =
      Eigen::ArrayXf::LinSpaced(columns, 0, columns - 1) - (columns - 1) / 2.f;
  const float last = std::nextafter(side - 1.f, 0.f);  // so that each place has a next pixel
  Eigen::ArrayXf x(columns), y(columns);
  for (int row = 0; row < strip.rows(); ++row) {
    const Vec centre = middle + across * (row - (strip.rows() - 1) / 2.0);
    x = (float(centre.x) + float(direction.x) * along).max(0.f).min(last);
    y = (float(centre.y) + float(direction.y) * along).max(0.f).min(last);
    for (int k = 0; k < columns; ++k) {
      const int left = int(x[k]), top = int(y[k]);
      const float* at = &picture_(top, left);
      const float upper = at[0] + (x[k] - left) * (at[1] - at[0]);
      const float lower = at[side] + (x[k] - left) * (at[side + 1] - at[side]);
      strip(row, k) = upper + (y[k] - top) * (lower - upper);
    }
  }
  return strip;
}

Axis find_axis(const StripCutter& cutter, double box_width, double box_height) {
  // A thin defect lies on a diagonal of its box, and a thick one nearer to the longer side.
  std::vector<Vec> directions{box_width >= box_height ? Vec{1, 0} : Vec{0, 1}};
  for (const double share : {0.0, 0.25, 0.5}) {
    const double thickness = share * std::min(box_width, box_height);
    for (const int sign : {1, -1})
      directions.push_back(Vec{box_width - thickness, sign * (box_height - thickness)}.unit());
  }
  Axis best{};
  float most = -1;
  for (const Vec direction : directions) {
    const double length = 1 / std::max(direction.x / box_width, std::abs(direction.y) / box_height);
    const double width = std::clamp(kSearchShare * length, kLeastSearchPx, kMostSearchPx);
    const Eigen::ArrayXf energy = squared_profile(cutter.cut(direction, length, width));
    if (energy.sum() <= most) continue;
    most = energy.sum();
    best = {direction, length, cutter.step() * (most > 0 ? most / energy.maxCoeff() : 1)};
  }
  return best;
}

}  // namespace flawline::classify
