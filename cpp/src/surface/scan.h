#pragma once

#include "base/buffer.h"
#include "base/vec.h"
#include "surface/geometry.h"
#include "surface/recipe.h"

namespace flawline::surface {

// The recent rows of a scan, read through the flat field.
class Scan {
 public:
  static constexpr int kHeldRows = 2048;

  Scan(const Recipe& recipe, int width);

  // Throws unless the rows can follow those so far.
  void check(const ImageView& rows, const ImageView& ignore) const;
  // Copies the rows, at most a band of them.
  void append(const ImageView& rows, const ImageView& ignore);
  // Reads the whole scan in place instead. It must outlive this.
  void borrow(const ImageView& image, const ImageView& ignore);

  const Recipe& recipe() const { return recipe_; }
  const ImageView& image() const { return image_; }
  const ImageView& mask() const { return ignore_; }
  int width() const { return image_.width; }
  int height() const { return image_.height; }
  bool has_mask() const { return bool(ignore_); }
  bool ignores(int x, int y) const { return ignore_ && ignore_.row(y)[x]; }
  int wanted_pixels(const Box& box) const;
  simd::FlatField flat_field(int first_column) const;
  float corrected(int x, int y) const;
  // `count` bins of one row of bins. Those outside the scan, or wholly ignored, are NaN.
  void bin_row(int row, int first, int count, float* out) const;
  // Starts fetching those bins' pixels: rows lie too far apart for the CPU to foresee them.
  void prefetch(int row, int first, int count) const;

 private:
  float partial_bin(int column, int row) const;

  const Recipe& recipe_;
  ImageView image_, ignore_;
  Buffer<uint8_t> ring_;
  std::vector<uint8_t> ignore_ring_;
};

}  // namespace flawline::surface
