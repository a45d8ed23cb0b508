// The hot loops, as tables of functions over plain memory. This header is compiled for every
// instruction set, so it defines no function.
#pragma once

#include <cstddef>
#include <cstdint>

namespace flawline::simd {

// Arrays that the loops walk are padded to a multiple of this, whatever the vector width.
constexpr int kPadding = 32;

enum class Arithmetic {
  kBytes,   // exact integer dot products of uint8 rows
  kSingle,  // float32 dot products of centred rows
  kDouble,  // float64 differences, where dot products would cancel
};

// Squared distances between prepared rows and a panel, which holds other rows transposed.
struct DistanceOps {
  using Prepare = double (*)(const void* source, int dims, const double* centre, double scale,
                             void* row);
  size_t (*row_bytes)(int dims);
  // From uint8, float32 and float64. Float rows become (x - centre) * scale, and their squared norm
  // is returned; byte rows stay as they are, and return 0.
  Prepare prepare[3];
  // The panel takes row_bytes for each of `count` rows, padded.
  void (*pack)(const void* const* rows, int count, int dims, void* panel);
  // out[r * stride + c] = factor * |row r - column c|^2, for `columns` padded.
  void (*distances)(const void* const* rows, int count, const void* panel, int columns, int dims,
                    float factor, float* out, size_t stride);
};

// Reductions over one row of exponents t, where the kernel is K = 2^-t. Counts are padded.
struct KernelOps {
  // t[i] = scale * scales[i] * K[i]
  void (*to_kernel)(float* t, const float* scales, float scale, int count);
  // sum(weights * K)
  double (*weighted_sum)(const float* t, const float* weights, int count);
  // log2 sum(2^log_weights * K), which does not underflow.
  double (*log_sum)(const float* t, const float* log_weights, int count);
  // t[i] = rates[i] * (1 - K[i]), exact also where K is close to 1.
  void (*to_feature_distance)(float* t, const float* rates, int count);
};

// One working set of the solver. A barrier is 0 where a weight can move that way, else huge.
struct SmoState {
  float* gradient;
  const float* diagonal;
  const float* rise_barrier;
  const float* fall_barrier;
  int count;  // padded
};

struct SmoExtremes {
  int riser;  // the lowest gradient among weights that can rise
  float lowest;
  float highest;  // among weights that can fall
};

struct SmoOps {
  // gradient += step * (up - down)
  SmoExtremes (*update)(const SmoState& state, const float* up, const float* down, float step);
  // The weight whose fall, against the riser's rise, lowers the objective most.
  int (*best_faller)(const SmoState& state, int riser, const float* column);
};

struct Pixels {
  const uint8_t* data;
  ptrdiff_t stride;
  int width, height, bits;  // at least 2 x 2
};

// Sample (column, row) lies at origin + column * across + row * down + column * row * twist, in
// coordinates where pixel centres are whole numbers.
struct SampleGrid {
  double origin[2], across[2], down[2], twist[2];
  int columns, rows;
};

struct SamplingOps {
  // Bilinear samples, row after row. Those beyond the image are finite, but mean nothing.
  void (*sample)(const Pixels& image, const SampleGrid& grid, float* out);
  // Means of blocks of `across` x `down` values, to `columns` x `rows`. Overwrites `values`.
  void (*shrink)(float* values, int across, int down, int columns, int rows, float* out);
  // sums[i] += pixels[i]
  void (*add_row)(const uint8_t* pixels, int bits, int count, float* sums);
};

}  // namespace flawline::simd
