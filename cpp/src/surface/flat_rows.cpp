#include "surface/flat_rows.h"

#include <Eigen/Core>
#include <algorithm>

namespace flawline::surface {

int FlatRows::wanted_pixels(const Box& box) const {
  const Box inside = box.clipped({0, 0, width(), height()});
  if (inside.empty()) return 0;
  if (!ignore_) return inside.width() * inside.height();
  int count = 0;
  for (int y = inside.y0; y < inside.y1; ++y) {
    const uint8_t* row = ignore_.row(y);
    for (int x = inside.x0; x < inside.x1; ++x) count += !row[x];
  }
  return count;
}

simd::FlatField FlatRows::flat_field(int first_column) const {
  if (!calibration_) return {};
  return {&calibration_->gain[first_column], &calibration_->offset[first_column]};
}

float FlatRows::corrected(int x, int y) const {
  const auto pixel = static_cast<float>(image_.at(x, y));
  const simd::FlatField flat = flat_field(x);
  return flat.gain ? simd::corrected(pixel, *flat.gain, *flat.offset) : pixel;
}

void FlatRows::read_row(int x, int y, int count, float* out) const {
  const uint8_t* row = image_.row(y);
  image_.bits == 8 ? std::copy_n(row + x, count, out)
                   : std::copy_n(reinterpret_cast<const uint16_t*>(row) + x, count, out);
  const simd::FlatField flat = flat_field(x);
  for (int k = 0; flat.gain && k < count; ++k)
    out[k] = simd::corrected(out[k], flat.gain[k], flat.offset[k]);
  for (int k = 0; ignore_ && k < count; ++k) out[k] = ignores(x + k, y) ? NAN : out[k];
}

float FlatRows::partial_bin(int column, int row) const {
  float sum = 0;
  int count = 0;
  for (int y = 2 * row; y < std::min(2 * row + 2, height()); ++y) {
    for (int x = 2 * column; x < std::min(2 * column + 2, width()); ++x) {
      if (!ignores(x, y)) sum += corrected(x, y), ++count;
    }
  }
  return count ? sum / count : NAN;
}

void FlatRows::prefetch(int row, int first, int count) const {
  if (row < 0 || 2 * row + 1 >= height()) return;
  const int begin = std::max(2 * first, 0), end = std::min(2 * (first + count), width());
  for (const uint8_t* pixels : {image_.row(2 * row), image_.row(2 * row + 1)}) {
    for (int k = begin * image_.pixel_bytes(); k < end * image_.pixel_bytes(); k += 64)
      Eigen::internal::prefetch(reinterpret_cast<const float*>(pixels + k));
  }
}

void FlatRows::standardise_row(int row, int first, int count, const simd::Ground& ground,
                               float* out) const {
  const int begin = std::max(first, 0), end = std::min(first + count, width() / 2);
  const bool has_half_bin = width() % 2 && end < first + count;
  if (row < 0 || 2 * row + 1 >= height() || begin >= end || has_half_bin ||
      ignores_any(ignore_, {2 * begin, 2 * row, 2 * end, 2 * row + 2})) {
    bin_row(row, first, count, out);
    return ops().standardise(out, ground, count);
  }
  const int skip = 2 * begin * image_.pixel_bytes(), lead = begin - first;
  if (end - begin < count) std::fill_n(out, count, 0.f);
  ops().bin_and_standardise(
      image_.row(2 * row) + skip, image_.row(2 * row + 1) + skip, image_.bits,
      flat_field(2 * begin),
      {ground.above + lead, ground.below + lead, ground.scale + lead, ground.share}, end - begin,
      out + lead);
}

void FlatRows::bin_row(int row, int first, int count, float* out) const {
  const int begin = std::max(first, 0), end = std::min(first + count, width() / 2);
  if (row < 0 || 2 * row >= height()) return void(std::fill_n(out, count, NAN));
  if (begin > first || end < first + count) std::fill_n(out, count, NAN);
  if (width() % 2 && end >= first && end < first + count) out[end - first] = partial_bin(end, row);
  if (begin >= end) return;
  const int upper = 2 * row, lower = std::min(upper + 1, height() - 1);
  const int skip = 2 * begin * image_.pixel_bytes();
  ops().bin_rows(image_.row(upper) + skip, image_.row(lower) + skip, image_.bits,
                 flat_field(2 * begin), end - begin, out + begin - first);
  if (!ignore_) return;
  const uint8_t *a = ignore_.row(upper), *b = ignore_.row(lower);
  uint8_t any = 0;
  for (int x = 2 * begin; x < 2 * end; ++x) any |= a[x] | b[x];
  for (int bin = begin; any && bin < end; ++bin) {
    const int hidden = !!a[2 * bin] + !!a[2 * bin + 1] + !!b[2 * bin] + !!b[2 * bin + 1];
    if (hidden) out[bin - first] = hidden == 4 ? NAN : partial_bin(bin, row);
  }
}

}  // namespace flawline::surface
