#include "surface/exposure.h"

#include <utility>

#include "base/statistics.h"
#include "base/thread_pool.h"

namespace flawline::surface {
namespace {

using inspect::Cause;
using inspect::Status;

constexpr int kBandCells = kBand / kCell;
constexpr int kLeastSide = 2 * kCell;  // of a scan that shows its noise
// In 8-bit grey levels. A camera's black may reach the first. From the second on, the light comes
// through the glass or is mirrored by it.
constexpr float kDim = 25, kBrightGround = 96;

// Words mostly hold 12 bits.
float grey_unit(const ImageView& image) { return image.bits == 8 ? 1 : 16; }
float white_of(const ImageView& image) { return image.bits == 8 ? 253 : 65000; }

enum Fault {
  kDarker,
  kBrighter,
  kNoisier,
  kQuieter,
  kSaturated,
  kNoisy,
  kFrozen,
  kForeign,
  kSmall,
  kJumped,
  kFallen,
  kDusty,
  kCompressed
};

const Cause* cause_of(Fault fault) {
  static const Cause causes[] = {
      {Status::kNotInspected, "the scan is darker than the recipe's scans"},
      {Status::kNotInspected, "the scan is brighter than the recipe's scans"},
      {Status::kNotInspected, "the scan is noisier than the recipe's scans"},
      {Status::kNotInspected, "the scan is without the noise of a live camera"},
      {Status::kNotInspected, "the scan is saturated"},
      {Status::kNotInspected, "the scan is too noisy for its light"},
      {Status::kNotInspected, "the scan is saturated or frozen, with no noise at all"},
      {Status::kNotInspected,
       "the scan is unlike the recipe's column calibration (another camera, or moved optics)"},
      {Status::kNotInspected, "the scan is too small to measure its noise"},
      {Status::kNotInspected, "the light changes too fast for a drifting lamp: haze, or a flicker"},
      {Status::kNotInspected, "the light falls so far that the lamp may be off"},
      {Status::kNotInspected, "the scan is covered with dust that is too dense to count"},
      {Status::kNotInspected,
       "lossy compression has wiped out the noise, and faint flaws with it: save the scan as PNG "
       "or TIFF"}};
  return &causes[fault];
}

template <class Value>
float against_neighbours(const Value& value, int column) {
  return value(column) - (value(column - 2) + value(column + 2)) / 2;
}

}  // namespace

Exposure::Exposure(const FlatRows& rows, const Cells& cells, const Outline& outline,
                   const Background& background)
    : rows_(rows),
      cells_(cells),
      outline_(outline),
      background_(background),
      lamp_(rows.calibration()),
      row_watch_(rows, cells, background),
      shading_(cells, background),
      dim_{Status::kNotInspected,
           "the scan is dim, with no shading or dust to show that the lamp is on: learn a recipe "
           "from a clean scan"} {
  const Calibration* learned = rows.calibration();
  if (!learned) return;
  const auto raw = [&](int x) {
    return float(learned->level - learned->offset[x]) / learned->gain[x];
  };
  column_pattern_.resize(rows.width());
  for (int x = 2; x < rows.width() - 2; ++x) column_pattern_[x] = against_neighbours(raw, x);
}

// If the raw columns lack the pattern that the calibration takes out, it would put that pattern in.
bool Exposure::shows_column_pattern(int band) const {
  constexpr int kRows = 16;
  constexpr double kRoundingNoise = 0.3;  // grey levels
  constexpr double kDustDeviations = 3;
  // In variances of the noise, for each column and in all. A weaker pattern is no more than the
  // noise of the scans that it was learned from.
  constexpr double kLeastEach = 0.09, kLeastInAll = 30;
  const int top = band * kBand, row = top / kCell;
  if (column_pattern_.empty() || top + kRows > rows_.height()) return true;
  std::vector<float> sums(rows_.width());
  for (int y = top; y < top + kRows; ++y) {
    rows_.simd().sampling->add_row(rows_.image().row(y), rows_.image().bits, rows_.width(),
                                   sums.data());
  }
  const double noise = std::max(rows_.calibration()->noise, kRoundingNoise);
  double expected = 0, found = 0;
  for (int x = 2; x < rows_.width() - 2; ++x) {
    const Cell& cell = cells_[row][x / kCell];
    if (cell.wanted < kCell * kCell || background_.scale(row, x / kCell) == 0 ||
        cell.peak > cell.level + kDustDeviations * noise) {
      continue;
    }
    expected += column_pattern_[x] * column_pattern_[x];
    found += column_pattern_[x] * against_neighbours([&](int k) { return sums[k]; }, x) / kRows;
  }
  const bool negligible =
      expected < noise * noise * std::max(kLeastEach * rows_.width(), kLeastInAll);
  return negligible || found > expected / 2;
}

bool Exposure::is_bright(float level) const {
  return level >= kBrightGround * grey_unit(rows_.image());
}

const Cause* Exposure::unlike_learned(const Patch& patch) const {
  // Shares of the learned noise, each with some grey levels of slack for a quiet camera.
  constexpr double kMostNoise = 2, kMostSlack = 0.5, kLeastNoise = 0.3, kLeastSlack = 0.05;
  constexpr double kRaisedNoise = 1.25;
  const double learned = rows_.calibration()->noise;
  if (const int side = lamp_.side_of(patch.level)) return cause_of(side < 0 ? kDarker : kBrighter);
  if (lamp_.has_jumped()) return cause_of(kJumped);
  if (patch.dusty && patch.noise > kRaisedNoise * learned) return cause_of(kDusty);
  if (patch.noise > kMostNoise * learned + kMostSlack) return cause_of(kNoisier);
  if (patch.noise < kLeastNoise * learned - kLeastSlack)
    return cause_of(patch.compressed ? kCompressed : kQuieter);
  return nullptr;
}

const Cause* Exposure::implausible(const Patch& patch) const {
  constexpr float kLeastLight = 8, kLeastNoise = 0.02f;  // grey levels
  // Random bytes have a level of under twice their noise; lit glass has far more.
  constexpr float kByteLightToNoise = 2.5f, kWordLightToNoise = 3.5f;
  const ImageView& image = rows_.image();
  if (patch.level >= white_of(image)) return cause_of(kSaturated);
  if (patch.level < kLeastLight) return &dark_;
  if (patch.noise > patch.level / (image.bits == 8 ? kByteLightToNoise : kWordLightToNoise))
    return cause_of(kNoisy);
  if (patch.compressed) return cause_of(kCompressed);
  if (patch.noise < kLeastNoise) return cause_of(kFrozen);
  if (patch.dusty) return cause_of(kDusty);
  if (patch.level >= kDim * grey_unit(image)) return nullptr;
  if (lamp_.has_fallen()) return cause_of(kFallen);
  return dim_.status == Status::kInspected ? nullptr : &dim_;
}

// Calls visit(cell, on_part, cause) for those of a patch.
template <class Visit>
void Exposure::for_each_cell(int top, int left, const Visit& visit) {
  constexpr int kSide = Background::kPatchCells;
  const int columns = cells_.columns();
  for (int row = top; row < std::min(top + kSide, cells_.rows()); ++row) {
    const Cell* cells = cells_[row];
    const float* scales = background_.row_of_scales(row);
    const Cause** causes = &causes_[size_t(row % kBandCells) * columns];
    for (int column = left, end = std::min(left + kSide, columns); column < end; ++column)
      visit(cells[column], scales[column] > 0, causes[column]);
  }
}

Exposure::Patch Exposure::measure_patch(int top, int left) {
  // Noise goes as far up as down. Dust that is too dense to be told from it goes one way.
  constexpr float kLean = 0.3f;  // deviations of a pixel, which one cell of noise in six exceeds
  constexpr int kFewestLeaning = 33;  // more than half of a whole patch
  // Rounding and clipping make noise lean too: under so many grey levels, or deviations from an
  // end.
  constexpr float kLeastNoise = 1.5f, kClearOfEnds = 3;
  Patch patch;
  patch.noise = background_.patch_noise(top, left);
  int pixels = 0, off_part = 0, up = 0, down = 0;
  float sum = 0;
  bool has_dark = false;
  for_each_cell(
      top, left,
      [&, lean = kLean * patch.noise](const Cell& cell, bool on_part, const Cause*& cause) {
        if (!on_part) {
          off_part += cell.wanted, cause = &dark_, has_dark = true;
          return;
        }
        pixels += cell.wanted;
        if (cell.wanted) sum += cell.level * cell.wanted;
        up += cell.lean > lean, down += cell.lean < -lean;
      });
  patch.pixels = pixels, patch.level = sum;
  has_causes_ |= has_dark;
  wanted_px_ += patch.pixels + off_part;
  dark_px_ += off_part;
  if (!patch.pixels) return patch;
  patch.level /= patch.pixels;
  const float room = std::min(patch.level, white_of(rows_.image()) - patch.level);
  patch.dusty = std::max(up, is_bright(patch.level) ? down : 0) >= kFewestLeaning &&
                patch.noise >= kLeastNoise && room > kClearOfEnds * patch.noise;
  patch.compressed = cells_.blocking(top).least_noise(patch.noise) > 0;
  if (patch.noise == patch.noise) {
    noise_sum_ += double(patch.noise) * patch.pixels, noise_px_ += patch.pixels;
    dusty_px_ += patch.dusty * patch.pixels;
  }
  return patch;
}

void Exposure::add_band(int band) {
  parallel_for(rows_.calibration() ? 2 : 3, [&](int task) {
    if (task == 0) row_watch_.add_band(band);
    if (task == 1) judge_patches(band);
    if (task == 2) shading_.add_band(band);
  });
  if (lamp_.shows_shading() || outline_.has_edges()) dim_.status = Status::kInspected;
  review_darkness();
}

void Exposure::judge_patches(int band) {
  constexpr int kSide = Background::kPatchCells;
  columns_match_ = shows_column_pattern(band);
  const int columns = cells_.columns(), end = std::min((band + 1) * kBandCells, cells_.rows());
  if (std::exchange(has_causes_, false)) causes_.assign(size_t(kBandCells) * columns, nullptr);
  const bool small = std::min(rows_.width(), rows_.height()) < kLeastSide;
  for (int top = band * kBandCells; top < end; top += kSide) {
    std::vector<Patch> patches;
    std::vector<float> levels;
    for (int left = 0; left < columns; left += kSide) {
      if (patches.emplace_back(measure_patch(top, left)).pixels)
        levels.push_back(patches.back().level);
    }
    if (levels.empty()) continue;
    latest_level_ = lamp_.follow(std::move(levels));
    for (int left = 0; left < columns; left += kSide) {
      const Patch& patch = patches[left / kSide];
      if (!patch.pixels) continue;
      const Cause* problem = small                 ? cause_of(kSmall)
                             : rows_.calibration() ? unlike_learned(patch)
                                                   : implausible(patch);
      if (!problem && !columns_match_) problem = cause_of(kForeign);
      if (!problem) continue;
      has_causes_ = true;
      if (problem == &dark_) dark_px_ += patch.pixels;
      for (const Fault fault : {kDarker, kJumped, kFallen}) {
        if (problem == cause_of(fault) && !std::count(grave_.begin(), grave_.end(), problem))
          grave_.push_back(problem);
      }
      for_each_cell(top, left, [&](const Cell&, bool on_part, const Cause*& cause) {
        if (on_part) cause = problem;
      });
    }
  }
}

// Darkness alone may be a dead lamp, or missing glass.
void Exposure::review_darkness() {
  constexpr double kShareSlack = 0.02;
  const Calibration* learned = rows_.calibration();
  const bool as_learned =
      learned && learned->dark_share > 0 && dark_share() <= learned->dark_share + kShareSlack;
  const bool outside = as_learned || (outline_.has_edges() && outline_.edges_glow());
  dark_ = {outside ? Status::kOutside : Status::kNotInspected,
           outline_.has_edges()
               ? "the scan is dark, with no glowing edge to show that the part ends there"
               : "the scan is black or unlit"};
}

// Dim cells may yet count as inspected, so like those outside they go under all others.
void Exposure::paint(const Box& block, bool outside, inspect::BlockStatuses& statuses) const {
  const int end = divide_up(block.x1, kCell);
  for (int y = block.y0; has_causes_ && y < block.y1; y += kCell) {
    const Cause* const* row = &causes_[size_t(y % kBand / kCell) * cells_.columns()];
    for (int first = block.x0 / kCell, next; first < end; first = next) {
      for (next = first + 1; next < end && row[next] == row[first];) ++next;
      if (row[first] && (row[first]->status == Status::kOutside || row[first] == &dim_) == outside)
        statuses.paint({first * kCell, y, next * kCell, y + kCell}, *row[first]);
    }
  }
  if (!outside) row_watch_.paint(block, statuses);
}

void Exposure::conclude(Evidence& evidence) {
  // Dust is a sign of light. A hot pixel is smaller, and one or two may touch.
  static constexpr double kLeastDustPx = 3;
  const auto is_dust = [](const Defect& defect) { return defect.area_px >= kLeastDustPx; };
  if (std::count_if(evidence.defects.begin(), evidence.defects.end(), is_dust) > 1)
    dim_.status = Status::kInspected;
  std::vector<std::string> doubts = row_watch_.doubts();
  if (std::min(rows_.width(), rows_.height()) < kLeastSide) {
    doubts.push_back(text("the scan has ", rows_.width(), " x ", rows_.height(),
                          " pixels, but needs ", kLeastSide, " each way"));
  }
  for (const Cause* cause : grave_) doubts.push_back(cause->why);
  if (const std::string haze = shading_.doubt(); !haze.empty()) doubts.push_back(haze);
  // An unexplained dark patch may be a defect, however small a share of the scan it is.
  if (dark_px_ > 0 && dark_.status != Status::kOutside && outline_.has_edges())
    doubts.push_back(text(100 * dark_share(), "% of the scan is dark for no known reason"));
  for (const std::string& doubt : doubts) {
    if (!std::count(evidence.doubts.begin(), evidence.doubts.end(), doubt))
      evidence.doubts.push_back(doubt);
  }
  if (const std::string drift = lamp_.remark(); !drift.empty()) evidence.remarks.push_back(drift);
}

}  // namespace flawline::surface
