#include "inspect/early_crops.h"

#include "detect/block.h"
#include "detect/regions.h"

namespace flawline::inspect {
namespace {

constexpr size_t kBudget = size_t{16} << 20;  // bytes; the oldest crops give way

size_t bytes_of(const Crop& crop) { return sizeof crop + 2 * crop.pixels.size(); }

}  // namespace

void EarlyCrops::add(std::vector<detect::SpotBin> bins, const std::vector<ImageView>& channels,
                     int first_row) {
  const size_t known = crops_.size();
  for (const detect::Region& region : detect::connected_regions(std::move(bins))) {
    const Box box = detect::bounds_of(region);
    crops_.push_back(
        crop_around({2 * box.x0, 2 * box.y0, 2 * box.x1, 2 * box.y1}, channels, first_row));
    bytes_ += bytes_of(crops_.back());
  }
  const auto higher = [](const Crop& a, const Crop& b) { return a.box.y0 < b.box.y0; };
  std::stable_sort(crops_.begin() + known, crops_.end(), higher);
  for (; bytes_ > kBudget; crops_.pop_front()) bytes_ -= bytes_of(crops_.front());
}

Crop EarlyCrops::of(const Defect& defect) const {
  const Box& box = defect.box;
  const auto starts_above = [&](const Crop& crop) { return crop.box.y0 < box.y1; };
  const auto off_centre = [&](const Crop& crop) {
    const Box& own = crop.box;
    return Vec{own.x0 + own.x1 - 2 * defect.x, own.y0 + own.y1 - 2 * defect.y}.length();
  };
  constexpr int kAbove = 32;  // rows, by which a spot's glow and margin may exceed it
  const Crop* best = nullptr;
  const auto end = std::partition_point(crops_.begin(), crops_.end(), starts_above);
  for (auto crop = std::make_reverse_iterator(end);
       crop != crops_.rend() && crop->box.y0 > box.y0 - (best ? kAbove : detect::kBand); ++crop) {
    if (crop->box.overlaps(box) && (!best || off_centre(*crop) < off_centre(*best))) best = &*crop;
  }
  return best ? *best : Crop{};
}

}  // namespace flawline::inspect
