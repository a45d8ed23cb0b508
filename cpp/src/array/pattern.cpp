#include "array/pattern.h"

#include <algorithm>
#include <cmath>

#include "base/buffer.h"
#include "base/per_thread.h"

namespace flawline::array {

Pattern::Pattern(const FieldReader& fields, const Point& pitch)
    : pitch(pitch),
      columns(static_cast<int>(std::lround(pitch.x()))),
      rows(static_cast<int>(std::lround(pitch.y()))),
      values(fields.floats("pattern", {rows, columns}, -1e6, 1e6)),
      staggers_probes(fields.has("staggers_probes") && fields.integer("staggers_probes", 0, 1)) {}

float Pattern::at(const Point& lattice) const {
  const auto locate = [](double position, int size, int& before, int& after) {
    const double sample = (position - std::floor(position)) * size + size - 0.5;
    const int whole = static_cast<int>(sample);
    before = whole % size;
    after = (whole + 1) % size;
    return static_cast<float>(sample - whole);
  };
  int left, right, top, bottom;
  const float fx = locate(lattice.x(), columns, left, right);
  const float fy = locate(lattice.y(), rows, top, bottom);
  const auto along = [&](int row) {
    return (1 - fx) * values[row * columns + left] + fx * values[row * columns + right];
  };
  return (1 - fy) * along(top) + fy * along(bottom);
}

bool Frame::shows_any(const Box& box) const {
  const Box inside = box.clipped(area());
  for (int y = inside.y0; y < inside.y1; ++y) {
    for (int x = inside.x0; x < inside.x1; ++x) {
      if (!ignores(x, y)) return true;
    }
  }
  return false;
}

void Frame::mark_shown(const simd::SamplingOps& ops, const simd::SampleGrid& grid,
                       float* shown) const {
  const size_t count = size_t(grid.columns) * grid.rows;
  ops.depths(pixels_of(image), grid, shown);
  for (size_t i = 0; i < count; ++i) shown[i] = shown[i] >= -kPastCentrePx;
  if (!ignore) return;
  float* masked = per_thread<Buffer<float>>([] {}).reserve(count);
  ops.sample(pixels_of(ignore), grid, masked);
  for (size_t i = 0; i < count; ++i) shown[i] = masked[i] < kLeastMasked ? shown[i] : 0;
}

}  // namespace flawline::array
