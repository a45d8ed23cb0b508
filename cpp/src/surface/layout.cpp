#include "surface/layout.h"

#include <cstring>

#include "base/thread_pool.h"

namespace flawline::surface {

void Layout::set_rim(bool has_rim) {
  has_rim_ = has_rim;
  if (has_rim) regions_.resize(size_t(stride_) * held_rows_);
}

void Layout::flag_cells(Region region, int cell_row, uint8_t* flags) const {
  static_assert(kCellBins == sizeof(uint64_t));
  const uint64_t same = uint64_t{0x0101010101010101} * static_cast<uint8_t>(region);
  const Region* first = row(cell_row * kCellBins);
  for (int column = 0, stride = stride_; column < stride / kCellBins; ++column) {
    uint64_t differs = 0;
    for (int y = 0; y < kCellBins; ++y) {
      uint64_t bins;
      std::memcpy(&bins, first + y * stride + column * kCellBins, kCellBins);
      differs |= bins ^ same;
    }
    flags[column] |= !differs;
  }
}

void Layout::hide_rim(Cells& cells) const {
  constexpr int kBandCells = kBand / kCell;
  const int first = (cells.rows() - 1) / kBandCells * kBandCells;
  parallel_for(cells.rows() - first, [&](int k) {
    const int row = first + k;
    std::vector<uint8_t> plain(cells.columns());
    flag_cells(Region::kGlass, row, plain.data());
    for (int column = 0; column < cells.columns(); ++column) {
      if (!plain[column]) cells.hide(row, column);
    }
  });
}

void Layout::paint(const Box& block, inspect::BlockStatuses& statuses) const {
  const int left = block.x0 / 2, right = divide_up(block.x1, 2), end = divide_up(block.y1, 2);
  for (int y = block.y0 / 2, below; has_rim_ && y < end; y = below) {
    const Region* regions = row(y);
    for (below = y + 1;
         below < end && !std::memcmp(row(below) + left, regions + left, right - left);)
      ++below;
    for (int x = left, next; x < right; x = next) {
      next = x + 1;
      while (next + kCellBins <= right &&
             !std::memcmp(regions + next - 1, regions + next, kCellBins))
        next += kCellBins;
      while (next < right && regions[next] == regions[x]) ++next;
      if (const inspect::Cause* cause = cause_of(regions[x]))
        statuses.paint({2 * x, 2 * y, 2 * next, 2 * below}, *cause);
    }
  }
}

}  // namespace flawline::surface
