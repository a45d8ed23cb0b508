#pragma once

#include "simd/pixel_math.h"
#include "surface/geometry.h"
#include "surface/model.h"

namespace flawline::surface {

// One channel of the held rows, read through its flat field.
class FlatRows {
 public:
  // `calibration` may be null.
  FlatRows(const inspect::HeldRows& rows, int channel, const Calibration* calibration,
           const simd::Level& simd)
      : image_(rows.channels()[channel]),
        ignore_(rows.mask()),
        calibration_(calibration),
        simd_(simd) {}

  const Calibration* calibration() const { return calibration_; }
  const simd::Level& simd() const { return simd_; }
  const simd::SurfaceOps& ops() const { return *simd_.surface; }
  const ImageView& image() const { return image_; }
  const ImageView& mask() const { return ignore_; }
  int width() const { return image_.width; }
  int height() const { return image_.height; }
  bool ignores(int x, int y) const { return ignore_ && ignore_.row(y)[x]; }
  int wanted_pixels(const Box& box) const;
  simd::FlatField flat_field(int first_column) const;
  float corrected(int x, int y) const;
  // A bin's four corrected pixels, row by row. False if any may be ignored, or lies outside.
  bool read_bin(int column, int row, float* out) const {
    const int x = 2 * column, y = 2 * row;
    if (ignore_ || x + 1 >= width() || y + 1 >= height()) return false;
    for (int k = 0; k < 4; ++k) out[k] = static_cast<float>(image_.at(x + k % 2, y + k / 2));
    for (int k = 0; calibration_ && k < 4; ++k)
      out[k] =
          simd::corrected(out[k], calibration_->gain[x + k % 2], calibration_->offset[x + k % 2]);
    return true;
  }
  // Corrected pixels, all within the scan. Those that are ignored are NaN.
  void read_row(int x, int y, int count, float* out) const;
  // `count` bins of one row of bins. Those outside the scan, or wholly ignored, are NaN.
  void bin_row(int row, int first, int count, float* out) const;
  // The same as deviations from the ground, and 0 in place of NaN.
  void standardise_row(int row, int first, int count, const simd::Ground& ground, float* out) const;
  // Starts fetching those bins' pixels: rows lie too far apart for the CPU to foresee them.
  void prefetch(int row, int first, int count) const;

 private:
  float partial_bin(int column, int row) const;

  const ImageView &image_, &ignore_;
  const Calibration* calibration_;
  const simd::Level& simd_;
};

}  // namespace flawline::surface
