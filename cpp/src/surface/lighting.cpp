#include "surface/lighting.h"

#include <climits>

#include "surface/seams.h"

namespace flawline::surface {
namespace {

using detect::Block;

constexpr int kBandCells = kBand / kCell;

classify::Rows rows_in(const ImageView& image) {
  return {image.data, image.stride, 0, image.row_mask};
}

}  // namespace

Lighting::Lighting(const FlatRows& rows, const Layout* part)
    : rows_(rows),
      cells_(rows_),
      outline_(rows_.calibration(), cells_, part != nullptr),
      background_(rows_, cells_, outline_),
      exposure_(rows_, cells_, outline_, background_),
      part_(part),
      free_layout_(rows_, cells_, outline_, background_),
      rim_(rows_, cells_, background_, part ? *part : free_layout_) {}

void Lighting::settle(int cell_rows) {
  // One band at a time, since the outline's and the trend's windows follow what is measured.
  while (background_.settled_rows() < cell_rows) {
    const int end = std::min(
        cell_rows, (background_.settled_rows() / kBandCells + 1) * kBandCells + kBandCells / 2);
    outline_.advance(end);
    background_.advance(end);
  }
}

bool Lighting::can_measure(int band, bool at_end) const {
  return at_end || std::max(band + 2, kFirstBands) * int64_t{kBand} <= rows_.height();
}

bool Lighting::measure(int band, bool at_end) {
  while (ready_bands_ <= band) {
    const bool whole = (cells_.rows() + kBandCells) * int64_t{kCell} <= rows_.height();
    if (!whole && !at_end) return false;
    cells_.measure_band();
    if (part_) part_->hide_rim(cells_);
    if (!whole) {
      settle(cells_.rows());
      ready_bands_ = INT_MAX;
    } else if (const int bands = cells_.rows() / kBandCells; bands >= kFirstBands) {
      settle(cells_.rows() - kBandCells / 2);
      ready_bands_ = bands - 1;
    }
  }
  if (judged_bands_ == band) exposure_.add_band(judged_bands_++);
  return true;
}

bool Lighting::prepare(int band, bool at_end) {
  if (!measure(band, at_end)) return false;
  outlook_ = exposure_.outlook();
  if (!part_) free_layout_.trace(band);
  rim_.prepare(band);
  return true;
}

float Lighting::scale_at(int x, int y) const {
  const int row = std::clamp(2 * y, 0, rows_.height() - 1) / kCell;
  return background_.scale(row, std::clamp(2 * x, 0, rows_.width() - 1) / kCell);
}

float Lighting::noise(int x, int y) const {
  if (const float at_rim = rim_.is_near() ? rim_.noise(x, y) : NAN; !std::isnan(at_rim))
    return at_rim;
  const float scale = scale_at(x, y);
  return scale > 0 ? 1 / scale : 0;
}

void Lighting::standardise(const Block& block, int channel) const {
  constexpr int kCellBins = kCell / 2, kPrefetchRows = 3;
  const int count = block.filled_columns(), first = block.left - Block::kSideHalo;
  float* plane = block.deviations(channel);
  alignas(64) float levels[2][Block::kStride], scale[Block::kStride];
  int held_row = INT32_MIN;
  for (int y = -Block::kHalo; y < block.rows + Block::kHalo; ++y) {
    const auto [row, share] = Background::cells_around(block.top + y);
    for (int r = std::max(held_row + 2, row); r < row + 2; ++r) {
      background_.levels(r, first, count, levels[r & 1]);
    }
    held_row = row;
    if (y == -Block::kHalo || y % kCellBins == 0) {
      const float* scales =
          background_.row_of_scales(std::clamp(2 * (block.top + y), 0, rows_.height() - 1) / kCell);
      for (int x = 0, last = cells_.columns() - 1; x < count; x += kCellBins)
        std::fill_n(scale + x, kCellBins, 2 * scales[std::clamp((first + x) / kCellBins, 0, last)]);
    }
    float* bins = plane + Block::index(-Block::kSideHalo, y);
    rows_.prefetch(block.top + y + kPrefetchRows, first, count);
    rows_.standardise_row(block.top + y, first, count,
                          {levels[row & 1], levels[~row & 1], scale, share}, bins);
  }
  if (rim_.is_near()) rim_.standardise(block, channel);
  // Under another camera's calibration every column is a line, but other defects still show.
  const float* first_bin = plane + Block::index(-Block::kSideHalo, 0);
  take_out(block, plane,
           exposure_.columns_match()
               ? seam_profile(first_bin, Block::kStride, count, block.rows, levels[0], scale)
               : column_profile(first_bin, Block::kStride, count, block.rows));
}

void Lighting::take_out(const Block& block, float* plane, const std::vector<float>& profile) const {
  for (int y = -Block::kHalo; !profile.empty() && y < block.rows + Block::kHalo; ++y) {
    if (block.top + y < 0 || 2 * (block.top + y) >= rows_.height()) continue;
    float* bins = plane + Block::index(-Block::kSideHalo, y);
    const float* steps = profile.data();
    for (size_t x = 0, end = profile.size(); x < end; ++x) bins[x] -= steps[x] * (bins[x] != 0);
  }
}

void Lighting::differences(int x, int y, float mean, float* pixels) const {
  if (rim_.is_near() && rim_.is_detail(x, y)) return void(std::fill_n(pixels, 4, mean));
  if (rows_.read_bin(x, y, pixels)) {
    const float expected = (pixels[0] + pixels[1] + pixels[2] + pixels[3]) / 4 - mean;
    for (int k = 0; k < 4; ++k) pixels[k] -= expected;
    return;
  }
  bool shown[4];
  float sum = 0;
  int count = 0;
  for (int k = 0; k < 4; ++k) {
    const int px = 2 * x + k % 2, py = 2 * y + k / 2;
    shown[k] = px < rows_.width() && py < rows_.height() && !rows_.ignores(px, py);
    if (shown[k]) sum += pixels[k] = rows_.corrected(px, py), ++count;
  }
  const float expected = sum / std::max(count, 1) - mean;
  for (int k = 0; k < 4; ++k) pixels[k] = shown[k] ? pixels[k] - expected : 0;
}

void Lighting::read_row(int x, int y, int count, float* out) const {
  rows_.read_row(x, y, count, out);
  const float* scales = background_.row_of_scales(y / kCell);
  for (int cell = x / kCell; cell * kCell < x + count; ++cell) {
    const bool on_part = scales[cell] > 0;
    if (on_part && (!part_ || cells_[y / kCell][cell].wanted)) continue;
    for (int k = std::max(cell * kCell, x); k < std::min((cell + 1) * kCell, x + count); ++k) {
      const Region region = part_ ? part_->row(y / 2)[k / 2] : Region::kGround;
      if (region != Region::kGlass && region != Region::kMargin) out[k - x] = NAN;
    }
  }
}

void Lighting::send_tiles(int top, const std::vector<int>& columns,
                          classify::StripClassifier& classifier) const {
  using namespace classify;
  const int width = rows_.width(), bottom = std::min(top + kTile, rows_.height());
  const int stride = level_columns(width), cells = divide_up(width, kCell);
  std::vector<float> levels(size_t(kLevelRows) * stride), scales(levels.size());
  for (int r = level_before(top), k = 0; r <= level_before(bottom - 1) + 1; ++r) {
    for (int c = 0; c < stride; ++c) levels[k++] = background_.level(r - 1, c - 1);
  }
  for (int r = top / kCell, k = 0; r * kCell < bottom; ++r, k += stride) {
    for (int c = 0; c < cells; ++c)
      scales[k + c] = cells_[r][c].wanted ? background_.scale(r, c) : 0;
  }
  const simd::FlatField flat = rows_.flat_field(0);
  classifier.add({rows_in(rows_.image()), rows_in(rows_.mask()), flat.gain, flat.offset,
                  levels.data(), scales.data(), columns.data(), static_cast<int>(columns.size()),
                  rows_.image().bits, width, rows_.height(), top});
}

}  // namespace flawline::surface
