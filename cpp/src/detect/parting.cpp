#include "detect/parting.h"

#include "base/moments.h"
#include "detect/regions.h"

namespace flawline::detect {
namespace {

// A seam has at most this share of the response of an average slice on its heavier side. So a band
// that runs aslant stays whole, though its box is mostly good too.
constexpr double kSeamShare = 0.5;
constexpr double kLeastSaved = 0.07;  // of the region's box

// One or more neighbouring rows, or columns.
struct Slice {
  Box box;
  double response = 0, area = 0;

  Slice operator+(const Slice& other) const {
    if (other.box.empty()) return *this;
    return {box.joined(other.box), response + other.response, area + other.area};
  }
};

struct Seam {
  int SpotBin::* axis = nullptr;
  int place = 0;
  double boxed = 0;  // the area of the two boxes that it leaves
};

void look_along(int SpotBin::* axis, const Region& region, int first, int count, int least_bins,
                Seam& best) {
  std::vector<Slice> slices(count), onwards(count + 1);
  for (const SpotBin& bin : region) {
    Slice& slice = slices[bin.*axis - first];
    slice =
        slice + Slice{{bin.x, bin.y, bin.x + 1, bin.y + 1}, std::abs(bin.strength), bin.area_share};
  }
  for (int k = count; k--;) onwards[k] = slices[k] + onwards[k + 1];
  Slice before;
  for (int k = 0; k < count - least_bins; before = before + slices[k++]) {
    const Slice& after = onwards[k + 1];
    if (k < least_bins || before.area < 1 || after.area < 1) continue;
    const double heavier = std::max(before.response / k, after.response / (count - 1 - k));
    const double boxed = before.box.area() + after.box.area();
    if (slices[k].response < kSeamShare * heavier && boxed < best.boxed)
      best = {axis, first + k, boxed};
  }
}

}  // namespace

Region parted(Region region, int least_bins) {
  const Box box = bounds_of(region);
  if (std::min(box.width(), box.height()) < 2 * least_bins) return region;
  // Nor is a scratch cut where it fades. An even band has a variance of a twelfth of its square.
  const Moments shape = Moments::of(region, [](const SpotBin& bin) { return bin; });
  if (std::sqrt(12 * shape.minor_variance()) < least_bins) return region;
  Seam seam{nullptr, 0, (1 - kLeastSaved) * box.area()};
  look_along(&SpotBin::x, region, box.x0, box.width(), least_bins, seam);
  look_along(&SpotBin::y, region, box.y0, box.height(), least_bins, seam);
  if (!seam.axis) return region;
  const auto on_seam = [&](const SpotBin& bin) { return bin.*seam.axis == seam.place; };
  Region rest, kept;
  std::remove_copy_if(region.begin(), region.end(), std::back_inserter(rest), on_seam);
  bool still_fails = false;
  for (Region& part : connected_regions(std::move(rest))) {
    still_fails |= strengths_of(part).score() >= 1;
    part = parted(std::move(part), least_bins);
    kept.insert(kept.end(), part.begin(), part.end());
  }
  return still_fails ? kept : region;
}

}  // namespace flawline::detect
