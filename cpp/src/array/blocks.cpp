#include "array/blocks.h"

#include "base/per_thread.h"
#include "base/thread_pool.h"

namespace flawline::array {
namespace {

constexpr double kMinBlock = 32, kFinePitch = 16, kRim = 3.5;  // pixels
constexpr float kFlatShare = 0.05f;  // of the pattern's range, by which it may change over the rim
// A smaller shift is left to the block's model: moving would leave a gap between the blocks.
constexpr double kLeastShiftPx = 0.3;
// In periods: how far a part may lie from its usual place, and a block may overhang the frame.
constexpr double kPlacementSlack = 0.3, kOverhang = 0.1;

// Probes and samples run down the image, a cache line in each row, and would wait for each in turn.
void prefetch(const ImageView& image, const Box& box) {
  constexpr int kLineBytes = 64;
  for (int y = box.y0; y < box.y1; ++y) {
    const uint8_t* first = image.row(y) + box.x0 * image.pixel_bytes();
    for (int k = box.width() * image.pixel_bytes(); k > 0; k -= kLineBytes)
      Eigen::internal::prefetch(first + k);
  }
}

// Each sample split into `parts` each way.
simd::SampleGrid split(simd::SampleGrid grid, int parts) {
  const double first = 0.5 / parts - 0.5;
  for (int axis = 0; axis < 2; ++axis) {
    const double twist = grid.twist[axis];
    grid.origin[axis] += first * (grid.across[axis] + grid.down[axis] + first * twist);
    grid.across[axis] = (grid.across[axis] + first * twist) / parts;
    grid.down[axis] = (grid.down[axis] + first * twist) / parts;
    grid.twist[axis] /= parts * parts;
  }
  grid.columns *= parts, grid.rows *= parts;
  return grid;
}

int step_for(const Point& pitch) { return pitch.minCoeff() < kFinePitch ? 1 : 2; }

}  // namespace

Point SampledBlocks::pixel(int block, const Point& within) const {
  const Point size(raster.periods.width() / across, raster.periods.height() / down);
  const Point place = Point(block % across, block / across) + within;
  return raster.warp(raster.corner(0, 0) + place.cwiseProduct(size));
}

double BlockLayout::halo_px(const Point& pitch) {
  constexpr int kReach = 11;  // samples: the widest window's four elements, and one and a half more
  return kReach * step_for(pitch);
}

BlockLayout::BlockLayout(const FieldReader& fields, const Lattice& lattice)
    : lattice_(lattice),
      pattern_(fields, lattice.pattern().pitch),
      matcher_(pattern_),
      ops_(*simd::level().sampling) {
  const Point& pitch = lattice.pattern().pitch;
  periods_across = static_cast<int>(std::ceil(kMinBlock / pitch.x()));
  periods_down = static_cast<int>(std::ceil(kMinBlock / pitch.y()));
  step = step_for(pitch);
  columns = 2 * periods_across * static_cast<int>(std::lround(pitch.x() / (2 * step)));
  rows = 2 * periods_down * static_cast<int>(std::lround(pitch.y() / (2 * step)));
  has_own_warp_ = fields.has("own_warp") && fields.integer("own_warp", 0, 1);
  clean_match_ = fields.number("clean_match", 0, 1);
  if (fields.has("placement")) placement_ = fields.doubles("placement", {4}, -1e9, 1e9);
  border_ = fields.has("border_px") ? Point(fields.number("border_px", 0, 1e4) / pitch.array())
                                    : Point::Constant(-kOverhang);
  const auto [darkest, brightest] =
      std::minmax_element(pattern_.values.begin(), pattern_.values.end());
  for (int k = 0; k < samples(); ++k) {
    const Point at((k % columns + 0.5) * periods_across / columns,
                   (k / columns + 0.5) * periods_down / rows);
    float change = 0;
    for (const Point& offset : {Point(1, 0), Point(-1, 0), Point(0, 1), Point(0, -1)}) {
      change = std::max(
          change, std::abs(pattern_.at(at + kRim * offset.cwiseQuotient(pitch)) - pattern_.at(at)));
    }
    flat_.push_back(change < kFlatShare * (*brightest - *darkest));
  }
}

SampledBlocks BlockLayout::sample(Section section, const ImageView& channel, bool with_rim) const {
  if (has_own_warp_)
    section.warp = lattice_.follow(matcher_, {channel, section.guide.ignore}, section.warp);
  Box periods = section.warp.periods_in(section.compared);
  const int across = divide_up(periods.width(), periods_across);
  const int down = divide_up(periods.height(), periods_down);
  periods.x1 = periods.x0 + across * periods_across;
  periods.y1 = periods.y0 + down * periods_down;
  const Raster raster(section.warp, periods, columns / 2 / periods_across, rows / 2 / periods_down);
  const int count = across * down, padded = padded_samples();
  SampledBlocks blocks{raster,
                       Point(channel.width, channel.height),
                       across,
                       down,
                       samples(),
                       padded,
                       kinds(section, raster),
                       std::vector<int>(count),
                       memory_.lend((2 * size_t(count) + 1) * padded)};
  std::fill_n(std::fill_n(blocks.values(2 * count), samples(), 1.f), padded - samples(), 0.f);
  parallel_for(count, [&](int block) {
    float *values = blocks.values(block), *shown = blocks.shown(block);
    const Point corner = raster.corner(block % across * columns / 2, block / across * rows / 2);
    const int found = sample_block(section, channel, corner, with_rim, values, shown);
    const int filled = (blocks.shown_counts[block] = found) ? samples() : 0;
    std::fill(values + filled, values + padded, 0.f);
    if (found < samples()) std::fill(shown + filled, shown + padded, 0.f);
  });
  return blocks;
}

std::vector<int> BlockLayout::kinds(const Section& section, const Raster& raster) const {
  std::vector<int> found(size_t(raster.columns) * raster.rows / elements(), kInner);
  const ImageView& image = section.guide.image;
  if (placement_.empty() || periods_across * periods_down > 1 || placement_[0] != image.width ||
      (section.scan_height && section.scan_height != placement_[1])) {
    return found;
  }
  const Point& pitch = lattice_.pattern().pitch;
  Point anchor(placement_[2], placement_[3]);
  anchor.y() += std::round((section.top + image.height / 2.0 - anchor.y()) / pitch.y()) * pitch.y();
  const Point origin = raster.warp.inverse(anchor - Point(0, section.top));
  const Point whole = origin.array().round();
  if ((origin - whole).cwiseAbs().maxCoeff() > kPlacementSlack) return found;
  // By where the block usually lies, so that a small shift of the part does not change its kind.
  const auto side = [&](int period, int axis) {
    const double start = anchor[axis] / pitch[axis] + period - whole[axis];
    const double beyond = placement_[axis] / pitch[axis] - (start + 1);
    return start < border_[axis] ? 0 : beyond < border_[axis] ? 2 : 1;
  };
  for (size_t k = 0; k < found.size(); ++k) {
    const int column = int(k % raster.periods.width()), row = int(k / raster.periods.width());
    found[k] = 3 * side(raster.periods.y0 + row, 1) + side(raster.periods.x0 + column, 0);
  }
  return found;
}

void BlockLayout::sample_values(const ImageView& channel, const Warp& warp, const Point& corner,
                                float* values) const {
  warp.for_each_strip(
      corner, Point(periods_across, periods_down), columns, rows, step,
      [&](const simd::SampleGrid& grid, size_t first) {
        if (step == 1) return ops_.sample(pixels_of(channel), grid, values + first);
        if (ops_.sample_means(pixels_of(channel), grid, values + first)) return;
        float* fine = per_thread<Buffer<float>>([] {}).reserve(4 * size_t(columns) * grid.rows);
        ops_.sample(pixels_of(channel), split(grid, step), fine);
        ops_.shrink(fine, step, step, columns, grid.rows, values + first);
      });
}

// Gives how many samples show. It leaves `shown` alone if that is all of them, or none.
int BlockLayout::sample_block(const Section& section, const ImageView& channel, Point corner,
                              bool with_rim, float* values, float* shown) const {
  const Frame& frame = section.guide;
  const Warp& warp = section.warp;
  const Point size(periods_across, periods_down);
  const Box due = warp.bounds(corner, size);
  if (!due.overlaps(section.compared)) return 0;
  prefetch(channel, due.clipped(frame.area()));
  const auto match = matcher_.match({channel, frame.ignore}, warp, corner + size / 2);
  if (match && match->quality > clean_match_) {
    const double pixels = match->shift.cwiseProduct(lattice_.pattern().pitch).norm();
    if (pixels > kLeastShiftPx && pixels < lattice_.tolerance_px()) corner += match->shift;
  }
  sample_values(channel, warp, corner, values);
  const Box box = warp.bounds(corner, size).grown(static_cast<int>(kRim) + 1);
  const bool masked = frame.ignores_any(box);
  if (!masked && frame.area().holds(box)) return samples();
  float* depths = per_thread<Buffer<float>>([] {}).reserve(size_t(1 + step * step) * samples());
  if (!masked) std::fill_n(shown, samples(), 0.f);
  warp.for_each_strip(corner, size, columns, rows, step, [&](const auto& grid, size_t first) {
    ops_.depths(pixels_of(channel), grid, depths + first);
    if (!masked) return;
    float* fine = depths + samples();
    ops_.sample(pixels_of(frame.ignore), split(grid, step), fine);
    ops_.shrink(fine, step, step, columns, grid.rows, shown + first);
  });
  // A sample's outermost point lies this far from its middle, and may be a little past a centre.
  const float spread = (step - 1) / 2.f, inside = spread - Frame::kPastCentrePx;
  const float least_masked = Frame::kLeastMasked / (step * step);
  const float glimpsed = with_rim ? inside - 2 * spread : HUGE_VALF;
  const float* flat = flat_.data();
  int total = 0;
  for (int k = 0, end = samples(); k < end; ++k) {
    const float least = std::min(flat[k] > 0 ? inside : float(kRim), glimpsed);
    const int taken = (shown[k] < least_masked) & (depths[k] >= least);
    total += taken, shown[k] = float(taken);
  }
  return total;
}

}  // namespace flawline::array
