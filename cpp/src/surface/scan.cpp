#include "surface/scan.h"

#include <Eigen/Core>
#include <algorithm>
#include <cstring>

#include "base/thread_pool.h"
#include "simd/pixel_math.h"

namespace flawline::surface {
namespace {

constexpr int kMaxWidth = 1 << 20, kMaxHeight = 1 << 30;

}  // namespace

Scan::Scan(const Recipe& recipe, int width) : recipe_(recipe) {
  require(width >= 1 && width <= kMaxWidth, "the width is ", width, ", but must be from 1 to ",
          kMaxWidth);
  if (recipe.calibration) {
    require(recipe.calibration->gain.size() == size_t(width), "the scan is ", width,
            " pixels wide, but the recipe was learned from scans of ",
            recipe.calibration->gain.size());
  }
  image_.width = width;
}

void Scan::check(const ImageView& rows, const ImageView& ignore) const {
  require(rows.width == width(), "the rows are ", rows.width, " pixels wide, but the scan is ",
          width());
  require(!height() || rows.bits == image_.bits, "the rows are ", rows.bits,
          "-bit, but the earlier ones were ", image_.bits, "-bit");
  require(rows.height < kMaxHeight - height(), "a scan can have at most ", kMaxHeight, " rows");
  check_mask(ignore, rows);
  if (recipe_.calibration) check_depth(rows, recipe_.calibration->bits);
}

void Scan::borrow(const ImageView& image, const ImageView& ignore) {
  image_ = image;
  ignore_ = ignore;
}

void Scan::append(const ImageView& rows, const ImageView& ignore) {
  const size_t bytes = size_t(width()) * rows.pixel_bytes();
  if (!height()) {
    // An odd number of cache lines, so that the rows of a block do not all share one cache set.
    const auto stride = static_cast<ptrdiff_t>(round_up<size_t>(bytes, 64) | 64);
    image_ = {ring_.reserve(stride * kHeldRows), width(), 0, stride, rows.bits, kHeldRows - 1};
  }
  if (ignore && !ignore_) {
    ignore_ring_.resize(size_t(width()) * kHeldRows);
    ignore_ = {ignore_ring_.data(), width(), 0, width(), 8, kHeldRows - 1};
  }
  constexpr int kTaskRows = 64;
  parallel_for(divide_up(rows.height, kTaskRows), [&](int task) {
    for (int y = task * kTaskRows; y < std::min(rows.height, (task + 1) * kTaskRows); ++y) {
      const size_t slot = (height() + y) % kHeldRows;
      std::memcpy(ring_.data() + slot * image_.stride, rows.row(y), bytes);
      if (ignore) {
        std::memcpy(&ignore_ring_[slot * width()], ignore.row(y), width());
      } else if (ignore_) {
        std::memset(&ignore_ring_[slot * width()], 0, width());
      }
    }
  });
  image_.height += rows.height;
}

int Scan::wanted_pixels(const Box& box) const {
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

simd::FlatField Scan::flat_field(int first_column) const {
  if (!recipe_.calibration) return {};
  return {&recipe_.calibration->gain[first_column], &recipe_.calibration->offset[first_column]};
}

float Scan::corrected(int x, int y) const {
  const auto pixel = static_cast<float>(image_.at(x, y));
  const simd::FlatField flat = flat_field(x);
  return flat.gain ? simd::corrected(pixel, *flat.gain, *flat.offset) : pixel;
}

float Scan::partial_bin(int column, int row) const {
  float sum = 0;
  int count = 0;
  for (int y = 2 * row; y < std::min(2 * row + 2, height()); ++y) {
    for (int x = 2 * column; x < std::min(2 * column + 2, width()); ++x) {
      if (!ignores(x, y)) sum += corrected(x, y), ++count;
    }
  }
  return count ? sum / count : NAN;
}

void Scan::prefetch(int row, int first, int count) const {
  if (row < 0 || 2 * row + 1 >= height()) return;
  const int begin = std::max(2 * first, 0), end = std::min(2 * (first + count), width());
  for (const uint8_t* pixels : {image_.row(2 * row), image_.row(2 * row + 1)}) {
    for (int k = begin * image_.pixel_bytes(); k < end * image_.pixel_bytes(); k += 64)
      Eigen::internal::prefetch(reinterpret_cast<const float*>(pixels + k));
  }
}

void Scan::bin_row(int row, int first, int count, float* out) const {
  const int begin = std::max(first, 0), end = std::min(first + count, width() / 2);
  if (row < 0 || 2 * row >= height()) return void(std::fill_n(out, count, NAN));
  if (begin > first || end < first + count) std::fill_n(out, count, NAN);
  if (width() % 2 && end >= first && end < first + count) out[end - first] = partial_bin(end, row);
  if (begin >= end) return;
  const int upper = 2 * row, lower = std::min(upper + 1, height() - 1);
  const int skip = 2 * begin * image_.pixel_bytes();
  recipe_.ops.bin_rows(image_.row(upper) + skip, image_.row(lower) + skip, image_.bits,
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
