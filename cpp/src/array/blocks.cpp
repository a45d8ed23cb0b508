#include "array/blocks.h"

#include "base/buffer.h"
#include "base/per_thread.h"

namespace flawline::array {
namespace {

constexpr double kMinBlock = 32, kFinePitch = 16, kRim = 2.5;  // pixels

}  // namespace

BlockLayout::BlockLayout(const FieldReader& fields, const Lattice& lattice)
    : lattice_(lattice), ops_(*simd::level().sampling) {
  const Point& pitch = lattice.pattern().pitch;
  periods_across = static_cast<int>(std::ceil(kMinBlock / pitch.x()));
  periods_down = static_cast<int>(std::ceil(kMinBlock / pitch.y()));
  step = pitch.minCoeff() < kFinePitch ? 1 : 2;
  columns = 2 * periods_across * static_cast<int>(std::lround(pitch.x() / (2 * step)));
  rows = 2 * periods_down * static_cast<int>(std::lround(pitch.y() / (2 * step)));
  clean_match_ = fields.number("clean_match", 0, 1);
  if (fields.has("placement")) placement_ = fields.doubles("placement", {4}, -1e9, 1e9);
  const Pattern& pattern = lattice.pattern();
  const auto [darkest, brightest] =
      std::minmax_element(pattern.values.begin(), pattern.values.end());
  for (int k = 0; k < samples(); ++k) {
    const Point at((k % columns + 0.5) * periods_across / columns,
                   (k / columns + 0.5) * periods_down / rows);
    float change = 0;
    for (const Point& offset : {Point(1, 0), Point(-1, 0), Point(0, 1), Point(0, -1)}) {
      change = std::max(
          change, std::abs(pattern.at(at + kRim * offset.cwiseQuotient(pitch)) - pattern.at(at)));
    }
    flat_.push_back(change < 0.05f * (*brightest - *darkest));
  }
}

ScoreGrid BlockLayout::empty_grid(const Frame& frame, const Warp& warp) const {
  Box periods = warp.periods_in(frame.image.width, frame.image.height);
  periods.x1 = periods.x0 + round_up(periods.width(), periods_across);
  periods.y1 = periods.y0 + round_up(periods.height(), periods_down);
  return {warp, frame.area(), periods, columns / 2 / periods_across, rows / 2 / periods_down};
}

std::vector<int> BlockLayout::kinds(const ScoreGrid& grid) const {
  std::vector<int> found(grid.scores.size() / elements(), kInner);
  if (placement_.empty() || periods_across * periods_down > 1 || placement_[0] != grid.area.x1 ||
      placement_[1] != grid.area.y1) {
    return found;
  }
  const Point anchor(placement_[2], placement_[3]), origin = grid.warp.inverse(anchor);
  const Point whole = origin.array().round(), &pitch = lattice_.pattern().pitch;
  if ((origin - whole).cwiseAbs().maxCoeff() > 0.3) return found;
  // By where the block usually lies, so that a small shift of the part does not change its kind.
  const auto side = [&](int period, int axis) {
    const double start = anchor[axis] + (period - whole[axis]) * pitch[axis];
    return start < -0.1 * pitch[axis] ? 0 : start + 0.9 * pitch[axis] > placement_[axis] ? 2 : 1;
  };
  for (size_t k = 0; k < found.size(); ++k) {
    const int column = int(k % grid.periods.width()), row = int(k / grid.periods.width());
    found[k] = 3 * side(grid.periods.y0 + row, 1) + side(grid.periods.x0 + column, 0);
  }
  return found;
}

int BlockLayout::sample(const Frame& frame, const ScoreGrid& grid, int column, int row,
                        float* values, float* shown) const {
  const Point size(periods_across, periods_down);
  Point corner = grid.corner(column * columns / 2, row * rows / 2);
  if (!grid.warp.bounds(corner, size).overlaps(frame.area())) return 0;
  const auto match = lattice_.matcher().match(frame, grid.warp, corner + size / 2);
  if (match && match->quality > clean_match_) {
    // A small shift is left to the block's model: moving would leave a gap between the blocks.
    const Point pixels = match->shift.cwiseProduct(lattice_.pattern().pitch);
    if (pixels.norm() > 0.3 && pixels.norm() < lattice_.tolerance_px()) corner += match->shift;
  }
  const auto fine = grid.warp.grid(corner, size, step * columns, step * rows);
  auto& scratch = per_thread<Buffer<float>>([] {});
  const size_t count = size_t(fine.columns) * fine.rows;
  float* fine_values = scratch.reserve(count);
  ops_.sample(pixels_of(frame.image), fine, fine_values);
  ops_.shrink(fine_values, step, step, columns, rows, values);
  const Box box = grid.warp.bounds(corner, size).grown(3);
  const bool masked = frame.ignores_any(box);
  if (!masked && frame.area().holds(box)) {
    std::fill_n(shown, samples(), 1.f);
    return samples();
  }
  (masked ? frame : Frame{frame.image, {}}).mark_shown(ops_, fine, fine_values);
  ops_.shrink(fine_values, step, step, columns, rows, shown);
  float* clear_of_rim = fine_values;
  Frame{frame.image, {}}.mark_shown(ops_, grid.warp.grid(corner, size, columns, rows), clear_of_rim,
                                    kRim);
  int total = 0;
  for (int k = 0, end = samples(); k < end; ++k) {
    const bool judged = (shown[k] > 0.99f) & (clear_of_rim[k] + flat_[k] > 0);
    total += judged;
    shown[k] = judged;
  }
  return total;
}

}  // namespace flawline::array
