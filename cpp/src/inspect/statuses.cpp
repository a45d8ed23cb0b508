#include "inspect/statuses.h"

#include <algorithm>
#include <cstring>

namespace flawline::inspect {
namespace {

const Cause& ignored() {
  static const Cause cause{Status::kIgnored, ""};
  return cause;
}

const Cause& unaccounted() {
  static const Cause cause{Status::kNotInspected, "nothing looked at the rest"};
  return cause;
}

// A plane of indices into a short list of causes, as patches. Like runs of like rows are one.
std::vector<Patch> patches_of(const Box& block, const std::vector<uint8_t>& plane,
                              const std::vector<const Cause*>& causes) {
  const int width = block.width();
  std::vector<Patch> patches;
  std::vector<size_t> above, current;
  for (int y = block.y0; y < block.y1; ++y) {
    const uint8_t* row = &plane[size_t(y - block.y0) * width];
    if (y > block.y0 && std::memcmp(row, row - width, width) == 0) {
      for (const size_t open : above) ++patches[open].box.y1;
      continue;
    }
    auto next = above.begin();
    for (int x = 0, end; x < width; x = end) {
      constexpr int kWord = 8;
      end = x + 1;
      while (end + kWord <= width && !std::memcmp(row + end - 1, row + end, kWord)) end += kWord;
      while (end < width && row[end] == row[x]) ++end;
      const Patch run{{block.x0 + x, y, block.x0 + end, y + 1}, causes[row[x]]};
      if (run.cause == &inspected()) continue;
      while (next != above.end() && patches[*next].box.x0 < run.box.x0) ++next;
      Patch* open = next == above.end() ? nullptr : &patches[*next];
      if (open && open->box.x0 == run.box.x0 && open->box.x1 == run.box.x1 &&
          open->cause == run.cause) {
        ++open->box.y1, current.push_back(*next);
      } else {
        current.push_back(patches.size()), patches.push_back(run);
      }
    }
    above.swap(current);
    current.clear();
  }
  return patches;
}

}  // namespace

const Cause& inspected() {
  static const Cause cause{Status::kInspected, ""};
  return cause;
}

void BlockStatuses::paint(const Box& box, const Cause& cause) {
  if (box.holds(block_)) paint_.clear();
  if (box.overlaps(block_)) paint_.push_back({box.clipped(block_), &cause});
}

std::vector<Patch> BlockStatuses::exceptions(const ImageView& ignore) const {
  const bool masked = ignores_any(ignore, block_);
  if (!masked && paint_.size() == 1 && paint_[0].box.holds(block_))
    return paint_[0].cause == &inspected() ? std::vector<Patch>() : paint_;

  constexpr uint8_t kIgnoredIndex = 1;
  std::vector<const Cause*> causes{&unaccounted(), &ignored()};
  const int width = block_.width();
  std::vector<uint8_t> plane(size_t(width) * block_.height());
  const auto row = [&](int y) { return &plane[size_t(y - block_.y0) * width]; };
  for (const auto& [box, cause] : paint_) {
    const size_t index = std::find(causes.begin(), causes.end(), cause) - causes.begin();
    if (index == causes.size()) causes.push_back(cause);
    for (int y = box.y0; y < box.y1; ++y)
      std::fill_n(row(y) + box.x0 - block_.x0, box.width(), static_cast<uint8_t>(index));
  }
  for (int y = block_.y0; masked && y < block_.y1; ++y) {
    const uint8_t* mask = ignore.row(y) + block_.x0;
    uint8_t* indices = row(y);
    for (int x = 0; x < width; ++x) indices[x] = mask[x] ? kIgnoredIndex : indices[x];
  }
  return patches_of(block_, plane, causes);
}

void render_statuses(const std::vector<StatusPatch>& patches, int width, int height, uint8_t* out) {
  std::fill_n(out, size_t(width) * height, static_cast<uint8_t>(Status::kInspected));
  for (const StatusPatch& patch : patches) {
    const Box box = patch.box.clipped({0, 0, width, height});
    for (int y = box.y0; y < box.y1 && !box.empty(); ++y)
      std::fill_n(out + size_t(y) * width + box.x0, box.width(), uint8_t(patch.status));
  }
}

void Ledger::add(const Box& block, const std::vector<Patch>& exceptions) {
  pixels_ += block.area();
  for (const Patch& patch : exceptions) {
    auto count = std::find_if(counts_.rbegin(), counts_.rend(),
                              [&](const auto& known) { return known.first == patch.cause; });
    (count == counts_.rend() ? counts_.emplace_back(patch.cause, 0) : *count).second +=
        patch.box.area();
  }
  patches_.insert(patches_.end(), exceptions.begin(), exceptions.end());
}

Coverage Ledger::coverage() const {
  Coverage coverage{pixels_, 0, "", {}};
  double most = 0;
  for (const auto& [cause, pixels] : counts_) {
    if (cause->status != Status::kInspected) coverage.inspected -= pixels;
    if (cause->status != Status::kNotInspected) continue;
    coverage.not_inspected += pixels;
    if (pixels > most) most = pixels, coverage.cause = cause->why;
  }
  return coverage;
}

std::vector<StatusPatch> Ledger::patches() const {
  std::vector<StatusPatch> settled;
  for (const auto& [box, cause] : patches_) settled.push_back({box, int32_t(cause->status)});
  return settled;
}

}  // namespace flawline::inspect
