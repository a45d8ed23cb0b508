// Flat field, normalisation and gathering in one pass, from a strip to the engine's batch.
#include <cuda_fp16.h>

#include "classify/strip.h"

using namespace flawline::simd;
using namespace flawline::classify;

// A thread takes one column of one tile, and a share of its rows:
// blocks of kTile threads, in a grid of (tiles, any divisor of kTile).
// The batch holds floats of `bytes` each: 2 or 4.
extern "C" __global__ void gather_tiles(const Strip* __restrict__ packed, int first_tile,
                                        void* __restrict__ batch, int bytes) {
  const int tile = first_tile + blockIdx.x;
  const Strip strip = for_tile(*packed, tile);
  const int x = tile_start(strip.columns[tile], strip.width) + threadIdx.x;
  const bool shown = within_rim(x, strip.width);
  const int rows = kTile / gridDim.y, first_row = blockIdx.y * rows;
  const long long first = (blockIdx.x * (long long)kTile + first_row) * kTile + threadIdx.x;
#pragma unroll 4
  for (int k = 0; k < rows; ++k) {
    const int y = strip.top + first_row + k;
    float value = 0;
    if (shown && within_rim(y, strip.height) && !is_ignored(strip, x, y)) {
      value =
          network_input(flat_pixel(strip, x, y), background_at(strip, x, y), scale_at(strip, x, y));
    }
    if (bytes == 2) {
      ((__half*)batch)[first + k * kTile] = __float2half(value);
    } else {
      ((float*)batch)[first + k * kTile] = value;
    }
  }
}
