#include "array/skew.h"

#include <algorithm>
#include <cmath>

#include "simd/dispatch.h"

namespace flawline::array {
namespace {

constexpr int kStrip = 16;
constexpr double kMaxSlope = 0.1;

// One column for each narrow strip of the window, holding its projection along the strip.
using Strips = Eigen::ArrayXXf;

template <class Pixel>
Strips row_projections(const ImageView& image, const Box& window) {
  Strips strips(window.height(), window.width() / kStrip);
  for (int y = 0; y < strips.rows(); ++y) {
    const Pixel* row = reinterpret_cast<const Pixel*>(image.row(window.y0 + y)) + window.x0;
    for (int strip = 0; strip < strips.cols(); ++strip, row += kStrip) {
      int sum = 0;
      for (int x = 0; x < kStrip; ++x) sum += row[x];
      strips(y, strip) = static_cast<float>(sum);
    }
  }
  return strips;
}

Strips column_projections(const ImageView& image, const Box& window) {
  Strips strips = Strips::Zero(window.width(), window.height() / kStrip);
  const auto add_row = simd::level().sampling->add_row;
  for (int y = 0; y < strips.cols() * kStrip; ++y) {
    add_row(image.row(window.y0 + y) + window.x0 * image.pixel_bytes(), image.bits, window.width(),
            strips.col(y / kStrip).data());
  }
  return strips;
}

// Slopes of the projections, without the places that the mask touches.
Strips edges(const Frame& frame, const Box& window, bool of_rows) {
  const auto project = [&](const ImageView& view) {
    return !of_rows         ? column_projections(view, window)
           : view.bits == 8 ? row_projections<uint8_t>(view, window)
                            : row_projections<uint16_t>(view, window);
  };
  const Strips sums = project(frame.image);
  const auto length = sums.rows() - 2;
  Strips slopes = sums.bottomRows(length) - sums.topRows(length);
  if (frame.ignore) {
    const Strips hidden = project(frame.ignore);
    slopes *= (hidden.bottomRows(length) + hidden.topRows(length) == 0).cast<float>();
  }
  return slopes;
}

double sharpness(const Strips& strips, double slope) {
  const int margin = static_cast<int>(strips.cols() * kStrip * kMaxSlope) + 2;
  Eigen::ArrayXf sum = Eigen::ArrayXf::Zero(strips.rows() + 2 * margin);
  for (int strip = 0; strip < strips.cols(); ++strip) {
    const double from_middle = (strip - (strips.cols() - 1) / 2.0) * kStrip;
    sum.segment(margin - std::lround(slope * from_middle), strips.rows()) += strips.col(strip);
  }
  return sum.square().sum();
}

}  // namespace

double find_skew(const Frame& frame, const Box& window) {
  if (std::min(window.width(), window.height()) < 2 * kStrip) return 0;
  const Strips rows = edges(frame, window, true), columns = edges(frame, window, false);
  // One step moves the outermost strip by a pixel.
  const double step = 2.0 / std::max(window.width(), window.height());
  const int reach = static_cast<int>(kMaxSlope / step);
  std::vector<double> scores;
  for (int k = -reach; k <= reach; ++k) {
    scores.push_back(sharpness(rows, k * step) + sharpness(columns, -k * step));
  }
  const auto best = std::max_element(scores.begin() + 1, scores.end() - 1);
  const double refined = std::clamp(peak_offset(best[-1], *best, best[1]), -1.0, 1.0);
  return std::atan((best - scores.begin() - reach + refined) * step);
}

}  // namespace flawline::array
