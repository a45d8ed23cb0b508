// One row of tiles, with all that is needed to normalise it, and how to index that. CUDA compiles
// this too, where there is no standard library.
#pragma once

#include "simd/pixel_math.h"

namespace flawline::classify {

constexpr int kTile = 224, kCell = 16;  // pixels; a cell has one background level

// Row y of the scan lies at data + ((y - first) & mask) * stride, which also describes a ring.
struct Rows {
  const unsigned char* data;
  long long stride;
  int first, mask;
  bool packed = false;  // it holds only the chosen tiles, side by side: see for_tile
};

struct Strip {
  Rows pixels, ignore;         // `ignore` may have no data
  const float *gain, *offset;  // for each column, or null
  const float* levels;         // of the cells around the strip, in rows of level_columns
  const float* scales;         // of the cells that it touches, likewise
  const int* columns;          // of the chosen tiles
  int count;                   // of them
  int bits, width, height;     // of the scan so far
  int top;
  const float* flare = nullptr;  // adds to the levels, in a row like theirs for each row of pixels
};

// The last row and column of tiles move inwards, to end at the scan's edge.
FLAWLINE_SHARED int tile_start(int index, int scan_size) {
  const int last = scan_size > kTile ? scan_size - kTile : 0;
  return index * kTile < last ? index * kTile : last;
}

// Levels lie at the cells' centres, and start one cell outside the scan.
FLAWLINE_SHARED int level_before(int pixel) { return (pixel + kCell / 2) / kCell; }
FLAWLINE_SHARED float level_share(int pixel) {
  return (static_cast<float>((pixel + kCell / 2) % kCell) + 0.5f) / kCell;
}
FLAWLINE_SHARED int level_columns(int width) { return level_before(width - 1) + 2; }
constexpr int kLevelRows = kTile / kCell + 2;

// The level at x, on the row of cells before y or, with `next`, after it.
FLAWLINE_SHARED float level_along(const Strip& strip, int x, int y, int next) {
  const auto along = [&](const float* rows, int row) {
    const float* before = rows + row * level_columns(strip.width) + level_before(x);
    return simd::between(before[0], before[1], level_share(x));
  };
  const float level = along(strip.levels, level_before(y) - level_before(strip.top) + next);
  return strip.flare ? level + along(strip.flare, y - strip.top) : level;
}

FLAWLINE_SHARED float background_at(const Strip& strip, int x, int y) {
  return simd::between(level_along(strip, x, y, 0), level_along(strip, x, y, 1), level_share(y));
}

FLAWLINE_SHARED float scale_at(const Strip& strip, int x, int y) {
  return strip.scales[(y / kCell - strip.top / kCell) * level_columns(strip.width) + x / kCell];
}

FLAWLINE_SHARED const unsigned char* row_of(const Rows& rows, int y) {
  return rows.data + ((y - rows.first) & rows.mask) * rows.stride;
}

// A strip in which the chosen tile number `tile` is indexed by the scan's own columns.
FLAWLINE_SHARED Strip for_tile(Strip strip, int tile) {
  const int shift = tile * kTile - tile_start(strip.columns[tile], strip.width);
  if (strip.pixels.packed) strip.pixels.data += shift * (strip.bits / 8);
  if (strip.ignore.packed) strip.ignore.data += shift;
  return strip;
}

FLAWLINE_SHARED bool is_ignored(const Strip& strip, int x, int y) {
  return strip.ignore.data && row_of(strip.ignore, y)[x];
}

FLAWLINE_SHARED float flat_pixel(const Strip& strip, int x, int y) {
  const unsigned char* row = row_of(strip.pixels, y);
  const float pixel = strip.bits == 8 ? row[x] : ((const unsigned short*)row)[x];
  return strip.gain ? simd::corrected(pixel, strip.gain[x], strip.offset[x]) : pixel;
}

// The network sees background elsewhere: a camera's dark or bright outermost line would look like
// a scratch.
constexpr int kRim = 2;
FLAWLINE_SHARED bool within_rim(int pixel, int scan_size) {
  return pixel >= kRim && pixel < scan_size - kRim;
}

}  // namespace flawline::classify
