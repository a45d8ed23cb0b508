// A scan is registered and compared in sections of rows. A frame of ordinary size is one section.
#pragma once

#include <memory>

#include "array/pattern.h"
#include "base/defect.h"
#include "simd/local_ops.h"

namespace flawline::array {

constexpr const char* kDrift =
    "the image differs from the recipe throughout: light or focus has drifted beyond what was "
    "learned, or it shows another lattice";

struct Section {
  Frame guide;          // the channel that the lattice was found in, with rows to spare at each end
  Warp warp;            // into that frame
  Box compared;         // the part of it that is to be compared
  int top = 0;          // the row of the scan that the frame starts at
  int scan_height = 0;  // 0 until the last section
};

// Where the sections of a scan begin and end.
class Sectioning {
 public:
  explicit Sectioning(double period_rows);

  // From a section's first row: once so many have come, it is not the last.
  int rows_ahead() const { return rows_ + rows_ / 2; }
  int spare_rows() const { return spare_; }
  // Of the section that starts at `first`, in a scan that has at least `height` rows.
  int end(int first, int height) const {
    return height - first < rows_ahead() ? height : first + rows_;
  }

 private:
  int spare_, rows_;
};

// A raster of the lattice that covers the compared part of a section. Its squares are elements.
struct Raster {
  Raster(const Warp& warp, const Box& periods, int across, int down)
      : warp(warp),
        periods(periods),
        across(across),
        down(down),
        columns(periods.width() * across),
        rows(periods.height() * down) {}

  Point element_size() const { return {1.0 / across, 1.0 / down}; }
  Point corner(int column, int row) const {
    return {periods.x0 + double(column) / across, periods.y0 + double(row) / down};
  }
  // The place of a pixel, in elements.
  Point locate(const Point& pixel) const {
    return (warp.inverse(pixel) - Point(periods.x0, periods.y0)).cwiseProduct(Point(across, down));
  }

  Warp warp;
  Box periods;
  int across, down;  // elements in a period
  int columns, rows;
};

// How one channel of a section differs from a good part. Places are in elements of the raster.
class Comparison {
 public:
  explicit Comparison(const Raster& raster)
      : raster(raster), scores(size_t(raster.columns) * raster.rows + simd::kOverrun, NAN) {}
  virtual ~Comparison() = default;

  // What follows is for a method that knows more of a place than its score.
  struct Residuals {
    const float* values = nullptr;  // signed, in deviations, about a bin each; NaN where unknown
    int per_element = 0;            // along each axis
    float score_scale = 0;          // from one of them to a score
  };
  virtual Residuals residuals() const { return {}; }
  // In grey levels: the deviation of a residual, and the value of a good part.
  virtual float noise(const Point&) const { return 1; }
  virtual float expected(const Point&) const { return NAN; }
  // The least and the most that is expected, over a box of samples counted from a place's.
  virtual std::pair<float, float> expected_range(const Point&, const Box&) const { return {}; }
  // What is expected at first + k * step, between the samples. False if the method has no picture.
  virtual bool draw(const Point& /*first*/, const Point& /*step*/, int /*count*/, float*) const {
    return false;
  }

  const Raster raster;
  std::vector<float> scores;  // of each element, then an overrun; NaN where nothing of it shows
  std::string drift;          // why the whole section is in doubt, if it is
};

// One method of comparing one channel.
class Scorer {
 public:
  virtual ~Scorer() = default;
  virtual std::unique_ptr<Comparison> compare(const Section& section,
                                              const ImageView& channel) const = 0;
};

}  // namespace flawline::array
