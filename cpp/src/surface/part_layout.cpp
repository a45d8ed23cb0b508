#include "surface/part_layout.h"

#include <Eigen/Core>
#include <cstring>
#include <numeric>

#include "base/per_thread.h"
#include "base/statistics.h"
#include "base/thread_pool.h"
#include "surface/trend.h"

namespace flawline::surface {
namespace {

using inspect::Cause;
using inspect::Status;

// Of a bin of the ground. Two levels that are closer cannot be told apart bin by bin.
constexpr float kDistinctDeviations = 6;
constexpr float kGroundShare =
    0.3f;                           // of the glass's contrast, within which a level is the ground's
constexpr float kOpenShare = 0.4f;  // and from which it is the rim's, and no shadow or noise
constexpr size_t kFewestSamples = 12;

Vec centre_of(int x, int y) { return {2.0 * x + 1, 2.0 * y + 1}; }

bool is_outside(Region region) {
  return region == Region::kGround || region == Region::kFringe || region == Region::kUnknown;
}

}  // namespace

// The levels of one band.
struct PartLayout::Light {
  std::optional<Trend> trend;  // of the ground
  float least, most;           // so that it is not carried far beyond its samples
  float per_column, per_row, middle_row;

  float ground(int x, int y) const {
    if (!trend) return least;
    return std::clamp(trend->at(x * per_column - 1, (y - middle_row) * per_row), least, most);
  }
};

PartLayout::PartLayout(const LearnedPart& part, const FlatRows& rows)
    : Layout(rows.width(), kHeldRows),
      part_(part),
      rows_(rows),
      locator_(part, rows_),
      chips_(part) {
  set_rim(true);
}

const Cause* PartLayout::cause_of(Region region) const {
  static const Cause outside{Status::kOutside, ""};
  return region == Region::kUnknown ? &unplaced_ : is_outside(region) ? &outside : nullptr;
}

Range PartLayout::range(int channel, int x, int y) const {
  return part_.range(channel, pose_at(y)->to_part(centre_of(x, y)));
}

PartLayout::Light PartLayout::measure_light(int band) {
  constexpr int kColumns = 48, kRows = 24, kBins = 4;
  const int top = std::max(band - 1, 0) * kBandBins, columns = rows_.width() / 2;
  const int bottom = std::min((band + 2) * kBandBins, rows_.height() / 2);
  const float usual = part_.ground, glass = float(rows_.calibration()->level);
  Light light{{}, usual, usual, 2.f / columns, 2.f / (3 * kBandBins), (top + bottom) / 2.f};
  static_assert(kRows * kColumns <= Trend::Samples::kMost);
  Trend::Samples ground;
  std::vector<float> levels, lit;
  for (int k = 0; k < kRows * kColumns; ++k) {
    const int x = (columns - kBins) * (k % kColumns) / (kColumns - 1);
    const int y = top + (bottom - top) * (2 * (k / kColumns) + 1) / (2 * kRows);
    float bins[kBins];
    rows_.bin_row(y, x, kBins, bins);
    const float level = std::accumulate(bins, bins + kBins, 0.f) / kBins;
    if (std::isnan(level)) continue;
    const Region region =
        pose_ ? part_.region(pose_->to_part(centre_of(x + kBins / 2, y))) : Region::kGround;
    if (region == Region::kGround) {
      ground.add(x * light.per_column - 1, (y - light.middle_row) * light.per_row, level);
      levels.push_back(level);
    }
    // Glass that is missing says nothing of the lamp.
    constexpr float kLeastGain = 0.2f;
    if (region == Region::kGlass && level > usual + kLeastGain * (glass - usual))
      lit.push_back(level);
  }
  if (levels.size() >= kFewestSamples) {
    constexpr double kTail = 0.02;
    light.trend.emplace(rows_.ops(), ground, part_.ground_noise);
    light.least = quantile(levels, kTail), light.most = quantile(levels, 1 - kTail);
  }
  const bool dark_ground = glass > usual + kDistinctDeviations * part_.ground_noise;
  if (dark_ground && lit.size() >= kFewestSamples)
    gain_ = quantile(lit, 0.5) / std::max(glass, 1.f);
  return light;
}

void PartLayout::lay_out(int cell_row, const Pose& pose) {
  const int top = cell_row * kCellBins;
  const Vec step = pose.to_part(centre_of(1, 0)) - pose.to_part(centre_of(0, 0));
  Region* rows[kCellBins];
  for (int k = 0; k < kCellBins; ++k) rows[k] = writable_row(top + k);
  for (int left = 0; left < stride(); left += kCellBins) {
    constexpr double kReach = 0.6 * kCell;  // of a turned cell, from its centre
    const Vec centre = pose.to_part({2.0 * left + kCellBins, 2.0 * top + kCellBins});
    const std::optional<Region> sole = part_.sole_region(centre, kReach);
    for (int y = top; y < top + kCellBins; ++y) {
      Region* regions = rows[y - top] + left;
      if (sole) std::fill_n(regions, kCellBins, *sole);
      if (!sole) part_.regions(pose.to_part(centre_of(left, y)), step, kCellBins, regions);
    }
  }
}

// Whether a bin lies in a square of 3 x 3 that are all within `reach` of a level.
bool PartLayout::is_in_patch(int x, int y, float level, float reach) const {
  constexpr int kSide = 5;
  unsigned rows[kSide];  // a bit for each of the three runs of three bins in that row
  for (int k = 0; k < kSide; ++k) {
    float bins[kSide];
    rows_.bin_row(y - kSide / 2 + k, x - kSide / 2, kSide, bins);
    unsigned near = 0;
    for (int i = 0; i < kSide; ++i) near |= unsigned{std::abs(bins[i] - level) < reach} << i;
    rows[k] = near & near >> 1 & near >> 2;
    if (k >= 2 && (rows[k] & rows[k - 1] & rows[k - 2])) return true;
  }
  return false;
}

// Whether the ground's level lasts from a bin out to the silhouette. Beyond a highlight it does
// not.
bool PartLayout::is_open_to_ground(int x, int y, float level, float reach) const {
  const Pose& pose = *pose_at(y);
  const Vec from = centre_of(x, y), place = pose.to_part(from);
  const Vec way = pose.to_image(place + part_.way_to_edge(place)) - from;
  const double length = way.length();
  if (length > kBand / 4) return false;  // so deep a chip shows on plain glass
  for (double along = 2; along < length; along += 2) {
    const Vec at = from + way * (along / length);
    float bin;
    rows_.bin_row(int(at.y) / 2, int(at.x) / 2, 1, &bin);
    if (std::abs(bin - level) > reach) return false;
  }
  return true;
}

void PartLayout::compare(int y, const Light& light, std::vector<Run>& runs) const {
  float* bins = per_thread<Buffer<float>>([] {}).reserve(stride());
  rows_.bin_row(y, 0, stride(), bins);
  const Region* regions = row(y);
  const float distinct = kDistinctDeviations * part_.ground_noise;
  const auto learned = float(rows_.calibration()->level);
  const size_t first = runs.size();
  const auto add = [&](int x, bool extra, float excess, bool is_sure = true) {
    if (runs.size() == first || runs.back().end < x || runs.back().extra != extra)
      runs.push_back({y, x, x, extra, 0, NAN, NAN});
    ++runs.back().end, runs.back().excess += excess, runs.back().is_sure |= is_sure;
  };
  constexpr int kStretch = 32;  // bins that share one level of the ground
  for (int left = 0; left < stride(); left += kStretch) {
    const int right = std::min(left + kStretch, stride());
    const float ground = light.ground((left + right) / 2, y);
    // A bright ground is the lamp itself, or is lit by it.
    const float gain = part_.ground > std::max(learned, distinct) ? ground / part_.ground : gain_;
    const float glass = learned * gain, contrast = std::abs(glass - ground);
    const float as_ground = contrast > distinct ? contrast / 2 : 0;
    const float as_part = std::max(contrast / 2, distinct);
    // Most stretches are all glass or all ground, and then their extremes settle them.
    if (right - left == kStretch &&
        !std::memcmp(regions + left, regions + left + 1, kStretch - 1)) {
      const Eigen::Array<float, kStretch, 1> off =
          (Eigen::Map<Eigen::Array<float, kStretch, 1>>(bins + left) - ground).abs();
      // Only a mask or the scan's border gives NaN, which would spoil those.
      const bool is_known = !rows_.mask() && right <= rows_.width() / 2;
      if (is_known && regions[left] == Region::kGlass && off.minCoeff() >= as_ground) continue;
      if (is_known && regions[left] == Region::kGround && off.maxCoeff() <= as_part) continue;
    }
    for (int x = left; x < right; ++x) {
      const float off = std::abs(bins[x] - ground);
      if (is_outside(regions[x]) ? off <= as_part
                                 : regions[x] == Region::kGlass && off >= as_ground)
        continue;
      const bool plain = regions[x] == Region::kGlass || regions[x] == Region::kGround ||
                         regions[x] == Region::kUnknown;
      const Range levels = plain ? Range{} : range(part_.guide, x, y).widened(gain);
      const float excess = levels.excess(bins[x] - glass);
      if (is_outside(regions[x])) {
        if (off > as_part && (plain || excess != 0)) add(x, true, bins[x] - ground);
      } else {
        const float gap = std::abs(levels.excess(ground - glass));
        // A highlight passes through the ground's level only on its thin flanks.
        const float like_ground = kGroundShare * contrast;
        if (gap > distinct && off < gap / 2) {
          add(x, false, excess);
        } else if (!plain && contrast > distinct && off < like_ground &&
                   part_.is_solid(pose_at(y)->to_part(centre_of(x, y))) &&
                   is_in_patch(x, y, ground, like_ground) &&
                   is_open_to_ground(x, y, ground, contrast * kOpenShare)) {
          add(x, false, bins[x] - glass, false);
        }
      }
    }
  }
  for (size_t k = first; pose_ && k < runs.size(); ++k) {
    Run& run = runs[k];
    for (const int x : {run.begin, (run.begin + run.end) / 2, run.end - 1}) {
      const auto distance = float(part_.distance(pose_->to_part(centre_of(x, y))));
      run.nearest_px = std::fmin(run.nearest_px, distance);
      run.farthest_px = std::fmax(run.farthest_px, distance);
    }
  }
}

void PartLayout::cover_chips(int band) {
  for (const Box& chip : chips_.covered()) {
    const Box box = chip.clipped({0, band * kBandBins, stride(), (band + 1) * kBandBins});
    for (int y = box.y0; y < box.y1; ++y) {
      Region* regions = writable_row(y);
      std::replace_if(regions + box.x0, regions + box.x1, std::not_fn(is_outside), Region::kChip);
    }
  }
}

void PartLayout::add_band(int band) {
  constexpr int kBandCells = kBand / kCell;
  std::vector<Run> runs;
  if (band * kBand < rows_.height()) {
    poses_[band % kHeldBands] = pose_ = locator_.pose_for(band);
    if (!pose_) unplaced_rows_ = (band + 1) * kBand;
    const Light light = measure_light(band);
    std::vector<Run> found[kBandCells];
    parallel_for(kBandCells, [&](int k) {
      const int top = band * kBandBins + k * kCellBins;
      if (pose_) lay_out(top / kCellBins, *pose_);
      for (int y = top; y < top + kCellBins; ++y) {
        if (!pose_) std::fill_n(writable_row(y), stride(), Region::kUnknown);
        if (2 * y < rows_.height()) compare(y, light, found[k]);
      }
    });
    for (const auto& some : found) runs.insert(runs.end(), some.begin(), some.end());
  }
  chips_.add_band(std::move(runs));
  if (band > 0) cover_chips(band - 1);
}

bool PartLayout::settle(int band, bool at_end) {
  if (!at_end && rows_.height() < (band + 1 + int64_t{kBandsAhead}) * kBand) return false;
  while (bands_ <= band + 1) add_band(bands_++);
  return true;
}

void PartLayout::describe(Defect& defect) const {
  if (!pose_ || defect.kind == Kind::kChip) return;
  const auto depth = [&](Vec at) { return part_.distance(pose_->to_part(at)) - part_.glow_px; };
  const double middle = depth({defect.x, defect.y});
  double nearest = defect.path.empty() ? middle : HUGE_VAL;
  for (const Vec at : defect.path) nearest = std::min(nearest, depth(at));
  defect.edge_distance_px = std::max(nearest - defect.width_px / 2, 0.0);
  if (defect.kind == Kind::kBubble && defect.edge_distance_px <= part_.tolerance_px) {
    defect.kind = Kind::kChip;
    defect.depth_px = std::max(middle, 0.0) + defect.width_px / 2;
  }
}

std::vector<Defect> PartLayout::conclude(Evidence& evidence) {
  chips_.finish();
  if (!pose_) {
    unplaced_ = {Status::kNotInspected, "the recipe's part was not found in the scan"};
    return chips_.take(INT64_MAX);
  }
  const Box box = part_.box(*pose_).grown(-int(part_.glow_px + part_.tolerance_px));
  if (unplaced_rows_ > std::max(box.y0, 0))
    unplaced_ = {Status::kNotInspected, "the start of the part could not be aligned"};
  if (box.y1 > rows_.height()) {
    evidence.doubts.push_back(
        text("the scan ends ", box.y1 - rows_.height(), " rows before the part does"));
  }
  if (const int beyond = std::max({-box.x0, -box.y0, box.x1 - rows_.width()}); beyond > 0)
    evidence.doubts.push_back(text("the part reaches ", beyond, " px out of view"));
  const double misfit =
      pose_->scale / std::clamp(pose_->scale, part_.least_scale, part_.most_scale) - 1;
  if (std::abs(misfit) * std::max(box.width(), box.height()) > 2 * part_.tolerance_px) {
    evidence.findings.push_back(text("the part is ", std::round(1000 * std::abs(misfit)) / 10, "% ",
                                     misfit > 0 ? "larger" : "smaller", " than the recipe's"));
  }
  std::vector<Defect> last = chips_.take(INT64_MAX);
  if (const auto& at = chips_.unsure()) {
    evidence.doubts.push_back(text("the rim looks like the ground at (", int(at->x), ", ",
                                   int(at->y), "), which may be a shallow chip or a reflection"));
  }
  evidence.placement = {pose_->to_image(part_.axes.origin), pose_->angle() + part_.axes.angle()};
  return last;
}

}  // namespace flawline::surface
