#include "surface/chips.h"

#include "surface/hull.h"

namespace flawline::surface {
namespace {

constexpr size_t kHeldBands = 3;
// Pixels beyond the tolerance. A chip must start so near the silhouette, and reach so far from it.
constexpr double kTouchPx = 6, kLeastDepthPx = 1.5;
// Pixels. Anything shorter may be dust near the edge. On the ground it is all in view, and larger.
constexpr int kLeastMissingPx = 8, kLeastExtraPx = 12;
constexpr double kLeastAreaPx = 24;
// Pixels. What is thinner than this, and four times as deep, is a crack and left to the detector.
constexpr double kCrackPx = 5;
// Pixels. A loose piece beside the part is at least this large, and this thick on average.
constexpr double kLoosePx = 32, kLooseThicknessPx = 8;
// Times its depth. A rim that mirrors the ground does so over at least such a stretch.
constexpr double kMirroredLength = 4;

}  // namespace

void Chips::Patch::absorb(const Patch& other) {
  box = box.joined(other.box);
  moments.add(other.moments);
  excess += other.excess;
  nearest_px = std::fmin(nearest_px, other.nearest_px);
  farthest_px = std::fmax(farthest_px, other.farthest_px);
  extra = other.extra, is_sure |= other.is_sure, is_chip |= other.is_chip;
  ends.insert(ends.end(), other.ends.begin(), other.ends.end());
}

bool Chips::qualifies(const Patch& patch) const {
  const double area = patch.moments.mass, depth = patch.farthest_px;
  const int width = patch.box.width(), height = patch.box.height();
  if (patch.extra && std::min(width, height) >= kLoosePx &&
      area >= std::max(kLoosePx * kLoosePx, kLooseThicknessPx * std::hypot(width, height))) {
    return true;
  }
  const bool crack = depth > 4 * kCrackPx && area < kCrackPx * depth;
  const double start = std::max(part_.tolerance_px, patch.extra ? 0 : part_.blind_px);
  return patch.nearest_px <= start + kTouchPx && depth >= part_.tolerance_px + kLeastDepthPx &&
         area >= kLeastAreaPx && !crack &&
         std::max(width, height) >= (patch.extra ? kLeastExtraPx : kLeastMissingPx);
}

void Chips::join(int64_t from, int64_t into) {
  if (patches_[from].ends.size() > patches_[into].ends.size()) std::swap(from, into);
  patches_[into].absorb(patches_[from]);
  patches_.erase(from);
  absorbed_[from] = into;
}

void Chips::add_band(std::vector<Run> runs) {
  const auto root = [&](int64_t& patch) {
    while (absorbed_.count(patch)) patch = absorbed_[patch];
    return patch;
  };
  // The last band's runs lead the way, so that patches go on across the seam.
  std::vector<Run> all = bands_.empty() ? std::vector<Run>() : bands_.back();
  const size_t first = all.size();
  all.insert(all.end(), runs.begin(), runs.end());
  for (size_t k = first, above = 0; k < all.size(); ++k) {
    Run& run = all[k];
    const Box box{2 * run.begin, 2 * run.y, 2 * run.end, 2 * run.y + 2};
    const Vec left{double(box.x0), box.y0 + 1.0}, right{double(box.x1), box.y0 + 1.0};
    Moments moments = segment_moments(left, right);
    moments.mass *= 2, moments.xx *= 2;
    patches_[run.patch = next_patch_++] = {
        box,
        moments,
        run.excess,
        run.nearest_px,
        run.farthest_px,
        run.extra,
        run.is_sure,
        false,
        {left - Vec{0, 1}, left + Vec{0, 1}, right - Vec{0, 1}, right + Vec{0, 1}}};
    while (std::pair(all[above].y, all[above].end) < std::pair(run.y - 1, run.begin)) ++above;
    for (size_t j = above; all[j].y == run.y - 1 && all[j].begin <= run.end; ++j) {
      if (all[j].extra == run.extra && root(all[j].patch) != root(run.patch))
        join(run.patch, all[j].patch);
    }
  }
  bands_.emplace_back(all.begin() + first, all.end());
  if (bands_.size() > kHeldBands) bands_.pop_front();
  std::map<int64_t, Patch> live;
  for (std::vector<Run>& band : bands_) {
    for (Run& run : band) live.insert(patches_.extract(root(run.patch)));
  }
  for (auto& [number, patch] : live) {
    patch.is_chip |= qualifies(patch);
    patch.ends = convex_hull(std::move(patch.ends));
  }
  for (auto& [number, patch] : patches_) {
    if (patch.is_chip) ended_.push_back(std::move(patch));
  }
  patches_ = std::move(live);
  absorbed_.clear();
}

void Chips::finish() {
  for (size_t k = 0; k < kHeldBands; ++k) add_band({});
}

int Chips::halo_px() const {
  constexpr double kSparePx = 4;  // for the ends of a chip, where it is too shallow to show
  return static_cast<int>(part_.rim_px + kSparePx);
}

std::vector<Box> Chips::covered() const {
  std::vector<Box> boxes;
  for (const std::vector<Run>& band : bands_) {
    for (const Run& run : band) {
      if (patches_.at(run.patch).is_chip)
        boxes.push_back(Box{run.begin, run.y, run.end, run.y + 1}.grown(divide_up(halo_px(), 2)));
    }
  }
  return boxes;
}

Defect Chips::measure(const Patch& patch) const {
  // The longest chord of a chip runs along the edge, unless it is deeper than long.
  Vec chord;
  for (const Vec from : patch.ends) {
    for (const Vec to : patch.ends)
      chord = (to - from).length() > chord.length() ? to - from : chord;
  }
  // The glow of the new edge makes a gap look smaller, and extra glass larger.
  const double glow = patch.extra ? 0 : part_.glow_px;
  Defect chip;
  chip.kind = Kind::kChip, chip.shape = Shape::kArea;
  chip.box = patch.box.grown(static_cast<int>(std::ceil(glow)));
  chip.x = patch.moments.x, chip.y = patch.moments.y;
  chip.area_px = patch.moments.mass;
  chip.contrast = patch.excess * 4 / chip.area_px;
  chip.angle_deg = viewed_angle(chord.x, chord.y);
  chip.width_px = std::min(4 * std::sqrt(patch.moments.minor_variance()), chord.length());
  // The farthest bin's centre lies half a bin short of its side.
  chip.depth_px = std::isnan(patch.farthest_px) ? chip.width_px : patch.farthest_px + 1;
  // Its shallow ends do not show. It is taken to be an arc, whose length goes by the root of depth.
  constexpr double kLeastShown = 0.4;  // of the depth
  const double shown = std::fmax(1 - (patch.nearest_px - 1) / chip.depth_px, kLeastShown);
  const bool at_edge = patch.nearest_px <= part_.tolerance_px + kTouchPx;
  chip.length_px =
      std::max(chord.length() + 2 * glow, at_edge ? chord.length() / std::sqrt(shown) : 0);
  chip.edge_distance_px = 0;
  chip.strengths.area = std::max(1.0, chip.depth_px / (part_.tolerance_px + kLeastDepthPx + 1));
  return chip;
}

std::vector<Defect> Chips::take(int64_t row) {
  const auto near = [&](const Patch& a, const Patch& b) {
    return a.box.grown(halo_px()).overlaps(b.box);
  };
  std::vector<Defect> complete;
  for (size_t k = 0; k < ended_.size();) {
    // Glow can cut a chip in pieces, and extra glass lacks the glow of the edge that was expected.
    const auto twin = std::find_if(ended_.begin() + k + 1, ended_.end(),
                                   [&](const Patch& other) { return near(ended_[k], other); });
    if (twin != ended_.end()) {
      if (twin->moments.mass < ended_[k].moments.mass) std::swap(*twin, ended_[k]);
      ended_[k].absorb(*twin);
      ended_.erase(twin);
      continue;
    }
    const bool goes_on = std::any_of(patches_.begin(), patches_.end(), [&](const auto& live) {
      return live.second.is_chip && near(ended_[k], live.second);
    });
    if (goes_on || ended_[k].box.y1 > row) {
      ++k;
      continue;
    }
    Defect chip = measure(ended_[k]);
    const Box& box = ended_[k].box;
    if (ended_[k].is_sure ||
        std::max(box.width(), box.height()) < kMirroredLength * chip.depth_px) {
      complete.push_back(std::move(chip));
    } else if (!unsure_) {
      unsure_ = Vec{chip.x, chip.y};
    }
    ended_.erase(ended_.begin() + k);
  }
  return complete;
}

}  // namespace flawline::surface
