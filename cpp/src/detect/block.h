// What a model hands to the detector: how one block of the image deviates from a good part.
//
// Work is cut into bands and blocks along fixed lines, so that results depend neither on how rows
// are pushed nor on the number of threads. The detector works on bins of 2 x 2 pixels.
#pragma once

#include "base/buffer.h"
#include "base/image.h"

namespace flawline::detect {

constexpr int kBand = 256;   // rows that are processed together
constexpr int kBlock = 512;  // columns of a band that one task takes

// Bins are counted from the block's first. Its planes last until this thread makes another block.
class Block {
 public:
  static constexpr int kColumns = kBlock / 2, kRows = kBand / 2;
  // Bins beyond the block that the filters read: above and below it, and to its sides.
  static constexpr int kHalo = 11, kSideHalo = 16;
  static constexpr int kStride = kColumns + 2 * kSideHalo, kPlane = (kRows + 2 * kHalo) * kStride;

  Block(const Box& pixels, int channels);

  static int index(int x, int y) { return (y + kHalo) * kStride + x + kSideHalo; }
  // The bins that the model fills: rows -kHalo to rows + kHalo, of this many from -kSideHalo.
  int filled_columns() const { return padded_columns + 2 * kSideHalo; }
  // Signed, in deviations of a bin's noise; 0 where nothing is known.
  float* deviations(int channel) const { return planes_ + channel * kPlane; }
  // A model that weighs more than the deviations gives its own response, and sets has_response.
  // It needs no halo, has no sign, and is NaN where nothing is known.
  float* response() const { return planes_ + channels * kPlane; }

  const Box pixels;
  const int channels;
  const int left, top, columns, rows;  // in bins of the image
  const int padded_columns;            // to whole runs of the line filter
  bool has_response = false;
  bool has_lines = true;  // false saves looking for them in deviations that are all 0

 private:
  float* planes_;
};

// The way back from deviations to grey levels. Bins are counted from the image's first.
class GreyLevels {
 public:
  virtual ~GreyLevels() = default;
  // Of a pixel, which is twice a bin's; 0 where nothing can be a defect.
  virtual float noise(int channel, int x, int y) const = 0;
  // A bin's four pixels less what was expected, row by row. `mean` is the mean of that.
  virtual void differences(int channel, int x, int y, float mean, float* pixels) const = 0;
  // By how much a good part may differ all along an edge of its own, which lies across this step.
  virtual float edge_error(int /*channel*/, int /*x*/, int /*y*/, int /*dx*/, int /*dy*/) const {
    return 0;
  }
  // Some pixels of a recent row, on a ground that is smooth; NaN where they are not inspected. A
  // model that has no such ground leaves `out` alone, and its lines are not followed.
  virtual void read_row(int /*channel*/, int /*x*/, int /*y*/, int /*count*/,
                        float* /*out*/) const {}
};

}  // namespace flawline::detect
