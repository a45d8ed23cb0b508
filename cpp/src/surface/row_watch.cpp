#include "surface/row_watch.h"

#include <Eigen/Core>
#include <cstring>

#include "base/thread_pool.h"

namespace flawline::surface {
namespace {

using inspect::Cause;
using inspect::Status;

// Nearly all of the last 8,000 rows are remembered, and half of those 30,000 back.
constexpr size_t kBuckets = 4096;
// A row is live if so many of its pixels differ from those beside them, and from those above. Two
// live rows are never alike by chance.
constexpr int kLivePixels = 24;
// Shares of the light that a row lacks. A camera's black may be most of its level.
constexpr float kUnlit = 0.15f, kBlack = 0.75f;
constexpr int kBlurPx = 8;  // by which black rows' own defect exceeds them

const Cause kRepeatedRows{Status::kNotInspected, "rows are an exact repeat of earlier ones"};
const Cause kUnlitRows{Status::kNotInspected, "rows are unlit"};

template <class Pixels>
uint64_t hash_of(const Pixels& pixels) {
  constexpr uint64_t kOddMixer = 0x9e3779b97f4a7c15;
  uint64_t words[sizeof pixels / sizeof(uint64_t)], hash = kOddMixer;
  std::memcpy(words, pixels.data(), sizeof words);
  for (size_t k = 0; k < std::size(words); ++k) {
    const uint64_t mixed = (words[k] + k * kOddMixer) * kOddMixer;
    hash += (mixed ^ mixed >> 32) * (2 * k + 1);
  }
  return hash ^ hash >> 32;
}

}  // namespace

RowWatch::RowWatch(const FlatRows& rows, const Cells& cells, const Background& background)
    : rows_(rows), cells_(cells), background_(background), hashes_(kBuckets), filled_(kBuckets) {
  const int whole = rows.width() / kCell, count = std::min(whole, kPieces);
  for (int k = 0; k < count; ++k) columns_.push_back((2 * k + 1) * whole / (2 * count));
}

RowWatch::Pixels RowWatch::read(int y) const {
  Pixels pixels{};
  const uint8_t* row = rows_.image().row(y);
  for (size_t k = 0, end = std::min<size_t>(columns_.size(), kPieces); k < end; ++k) {
    if (rows_.image().bits == 8) {
      uint8_t bytes[kCell];
      std::memcpy(bytes, row + columns_[k] * kCell, kCell);
      std::copy_n(bytes, kCell, &pixels[k * kCell]);
    } else {
      std::memcpy(&pixels[k * kCell], row + 2 * columns_[k] * kCell, 2 * kCell);
    }
  }
  return pixels;
}

// Of the rows of one row of cells.
void RowWatch::digest(int top, int bottom, Digest* out) const {
  unsigned shown = 0;  // a bit for each piece that lies on the part, with nothing ignored
  for (size_t k = 0; k < columns_.size(); ++k) {
    const int row = top / kCell, column = columns_[k];
    const bool whole = cells_[row][column].wanted == kCell * (bottom - top);
    shown |= unsigned{whole && background_.scale(row, column) > 0} << k;
  }
  if (!shown) return;
  // All are read first, so that their cache misses overlap.
  Pixels read_rows[kCell + 1];
  for (int y = top - 1; y < bottom; ++y) read_rows[y - top + 1] = y < 0 ? Pixels{} : read(y);
  for (int y = top; y < bottom; ++y) {
    const Pixels &pixels = read_rows[y - top + 1], &above = read_rows[y - top];
    uint16_t across = pixels[1] != pixels[0], down = 0;
    for (size_t k = 2; k < pixels.size(); ++k) across += pixels[k] != pixels[k - 1];
    for (size_t k = 0; k < pixels.size(); ++k) down += pixels[k] != above[k];
    // Many cameras darken their first or last row.
    const float lack = y > 0 && y + 1 < rows_.height() ? lack_of_light(y, pixels, shown) : 0;
    out[y - top] = {hash_of(pixels), lack, true, std::min(across, down) >= kLivePixels};
  }
}

bool RowWatch::is_repeated(const Digest& row) {
  Bucket& bucket = hashes_[row.hash % kBuckets];
  uint8_t& filled = filled_[row.hash % kBuckets];
  if (std::count(bucket.begin(), bucket.begin() + filled, row.hash)) return true;
  if (!row.live) return false;
  filled += filled < bucket.size();
  std::copy_backward(bucket.begin(), bucket.begin() + filled - 1, bucket.begin() + filled);
  bucket[0] = row.hash;
  return false;
}

float RowWatch::lack_of_light(int y, const Pixels& pixels, unsigned shown) const {
  constexpr float kLeastDeviations = 1.5f;  // of a pixel, which is six of a piece's mean
  const Calibration* learned = rows_.calibration();
  float least = 1;
  for (size_t k = 0; k < columns_.size() && least > kUnlit; ++k) {
    if (!(shown >> k & 1)) continue;
    const simd::FlatField flat = rows_.flat_field(columns_[k] * kCell);
    float sum = 0;
    for (int x = 0; x < kCell; ++x) {
      const float pixel = pixels[k * kCell + x];
      sum += flat.gain ? pixel * flat.gain[x] + flat.offset[x] : pixel;
    }
    const float level = background_.level(y / kCell, columns_[k]), lack = level - sum / kCell;
    if (!(lack * background_.scale(y / kCell, columns_[k]) > kLeastDeviations)) return 0;
    least = std::min(least, lack / std::max(level - float(learned ? learned->black : 0), 1.f));
  }
  return least;
}

void RowWatch::note(std::vector<Run>& runs, int y, const Cause* cause) {
  if (!runs.empty() && runs.back().bottom == y && runs.back().cause == cause) {
    ++runs.back().bottom;
  } else {
    runs.push_back({y, y + 1, cause});
  }
}

void RowWatch::add_band(int band) {
  const int top = band * kBand, bottom = std::min(top + kBand, rows_.height());
  runs_.clear();
  const auto is_old = [&](const Run& run) { return run.bottom < top - kHeldRows; };
  black_.erase(std::remove_if(black_.begin(), black_.end(), is_old), black_.end());
  Digest digests[kBand];
  constexpr size_t kTaskCells = 4;
  parallel_ranges(divide_up(bottom - top, kCell), kTaskCells, [&](size_t begin, size_t end) {
    for (int y = top + int(begin) * kCell; y < top + int(end) * kCell; y += kCell)
      digest(y, std::min(y + kCell, bottom), digests + y - top);
  });
  for (const Digest& row : digests)
    Eigen::internal::prefetch(reinterpret_cast<const float*>(&hashes_[row.hash % kBuckets]));
  for (int y = top; y < bottom; ++y) {
    const Digest& row = digests[y - top];
    if (!row.shown) continue;
    // Compression makes rows alike.
    const bool repeated = is_repeated(row) && cells_.blocking(y / kCell).step == 0;
    const float lack = row.lack;
    if (!repeated && lack <= kUnlit) continue;
    note(runs_, y, repeated ? &kRepeatedRows : &kUnlitRows);
    if (lack > kBlack) note(black_, y, nullptr);
    if (Tally& tally = repeated ? repeated_ : unlit_; !tally.rows++) tally.first = y;
  }
}

void RowWatch::paint(const Box& block, inspect::BlockStatuses& statuses) const {
  for (const Run& run : runs_)
    statuses.paint({block.x0, run.top, block.x1, run.bottom}, *run.cause);
}

bool RowWatch::explains(const std::vector<Run>& black_rows, const Defect& defect) {
  return defect.contrast < 0 && std::any_of(
                                    black_rows.begin(), black_rows.end(),
                                    [&](const Run& run) {
                                      return defect.box.y0 >= run.top - kBlurPx &&
                                             defect.box.y1 <= run.bottom + kBlurPx;
                                    });
}

std::vector<std::string> RowWatch::doubts() const {
  std::vector<std::string> doubts;
  const auto add = [&](const Tally& tally, const Cause& cause) {
    if (tally.rows) doubts.push_back(text(cause.why, ": ", tally.rows, ", from row ", tally.first));
  };
  add(repeated_, kRepeatedRows);
  add(unlit_, kUnlitRows);
  return doubts;
}

}  // namespace flawline::surface
