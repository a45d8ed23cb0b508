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
  using Prepare = double (*)(const void* source, int dims, const double* centre,
                             const double* factors, void* row);
  size_t (*row_bytes)(int dims);
  // From uint8, float32 and float64. Float rows become (x - centre) * factors, and their squared
  // norm is returned; byte rows stay as they are, and return 0.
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
  // The same of the means of 2 x 2 pixels, with the image's rim repeated beyond it. False, with
  // nothing done, unless the grid is nearly upright and its samples lie about two pixels apart.
  bool (*sample_means)(const Pixels& image, const SampleGrid& grid, float* out);
  // Means of blocks of `across` x `down` values, to `columns` x `rows`. Overwrites `values`.
  void (*shrink)(float* values, int across, int down, int columns, int rows, float* out);
  // How far each sample lies within the centres of the image's outermost pixels.
  void (*depths)(const Pixels& image, const SampleGrid& grid, float* out);
  // out[i] = the value of `plane` that holds (x + i * dx, y + i * dy), or the nearest one. It
  // may read three packets past the plane's end.
  void (*pick)(const float* plane, int columns, int rows, double x, double y, float dx, float dy,
               int count, float* out);
  // sums[i] += pixels[i]
  void (*add_row)(const uint8_t* pixels, int bits, int count, float* sums);
};

constexpr int kComponents = 16;

// A cell's residual from kComponents directions, each of `count` values. Counts are padded.
struct ResidualOps {
  // out[k] = directions[k] . values
  void (*project)(const float* directions, const float* values, int count, float* out);
  // out[k][l] = the sum of weights * directions[k] * directions[l]; quick where weights are 0.
  void (*gram)(const float* directions, const float* weights, int count, float* out);
  // With fitted = amounts . directions: explained = fitted * noise, and residual = (values -
  // fitted)
  // * shown. Gives the size of the largest residual.
  float (*subtract)(const float* directions, const float* amounts, const float* values,
                    const float* noise, const float* shown, int count, float* explained,
                    float* residual);
};

// corrected = pixel * gain + offset, for each column. Null leaves pixels as they are.
struct FlatField {
  const float* gain;
  const float* offset;
};

constexpr int kRunCells = 32;

// Of cells of 8 x 8 bins, side by side.
struct CellSummaries {
  float sum[kRunCells], least[kRunCells], most[kRunCells];
  float roughness[kRunCells];  // the sum of 48 absolute differences between bins two rows apart
};

// Along a row of bins. The background lies `share` of the way from `above` to `below`.
struct Ground {
  const float *above, *below, *scale;
  float share;
};

constexpr int kTrendTerms = 6;

struct TrendSamples {
  const float *x, *y, *levels;
  int count;
};

// A bin is the mean of 2 x 2 corrected pixels.
struct SurfaceOps {
  void (*bin_rows)(const uint8_t* upper, const uint8_t* lower, int bits, FlatField flat, int bins,
                   float* out);
  // The same, and then `standardise`, in one pass.
  void (*bin_and_standardise)(const uint8_t* upper, const uint8_t* lower, int bits, FlatField flat,
                              const Ground& ground, int bins, float* out);
  // Of 8 rows of bins, kRunCells cells long. Only the first `cells` mean anything.
  void (*summarise_cells)(const float* bins, int cells, CellSummaries* out);
  // bins = (bins - background) * scale, and 0 for NaN.
  void (*standardise)(float* bins, const Ground& ground, int count);
  // The mean of those of 1 to 64 values that lie near their median: within `distances` times the
  // median distance from it, or within `least`. None may be NaN.
  float (*robust_mean)(const float* values, int count, float distances, float least);
  // Of a quadratic in x and y, with the terms 1, x, y, xx, xy, yy. `count` is padded.
  // out[i] = levels[i] - the quadratic
  void (*misses)(const TrendSamples& samples, const float* terms, float* out);
  // The normal equations for the misses that are no larger than `reach`, nor NaN.
  void (*normal_equations)(const TrendSamples& samples, const float* misses, float reach,
                           float (*products)[kTrendTerms], float* sums);
  // The value of this rank among 1 to 64 values, none of them NaN.
  float (*select)(const float* values, int count, int rank);
  // The middle one of five rows, at each position.
  void (*median_of_five)(const float* const* rows, int count, float* out);
  // One row of a tile as the network takes it.
  void (*network_row)(const uint8_t* pixels, int bits, FlatField flat, const float* above,
                      const float* below, float share, const float* scale, int count, float* out);
};

// A line is five sums of three bins, which its direction shares with its neighbours.
constexpr int kLineTriples = 5;
constexpr int kLineDirections = 16;
constexpr int kLineRun = 64;  // bins that are filtered at once

// The steps from a triple's middle to its ends. They run along an axis or a diagonal, or bend
// between.
struct Triple {
  int back_x, back_y, ahead_x, ahead_y;
};
constexpr int kTripleShapes = 8;
constexpr Triple kTriples[kTripleShapes] = {{1, 0, 1, 0},   {1, 0, 1, 1},  {1, 1, 1, 1},
                                            {0, 1, 1, 1},   {0, 1, 0, 1},  {0, 1, -1, 1},
                                            {-1, 1, -1, 1}, {-1, 0, -1, 1}};
constexpr int kMostRowBins = 4 * kLineRun;

struct LineFilter {
  int offsets[kLineTriples];
  int8_t threshold;
};

constexpr int kDirectionRun = 16;

struct SmallSizes {
  float sum;
  int count;
};

struct DetectOps {
  // The bins in steps of 1 / `steps`, clipped to 8 steps.
  void (*coarsen)(const float* bins, float steps, int count, int8_t* out);
  // The 3 x 3 binomial filter around each of `bins`, at unit gain for white noise. `count` is whole
  // runs. Returns the largest size.
  float (*smooth)(const float* bins, ptrdiff_t stride, int count, float* out);
  // For each shape s: out[s * plane + i] = the triple of `coarse` around i. `count` is whole runs.
  void (*triple_sums)(const int8_t* coarse, ptrdiff_t stride, int count, ptrdiff_t plane,
                      int8_t* out);
  // For each direction d: sums[d * count + i] = the sum of triples[i + offset] over its offsets.
  // excess[i] = the most that any |sum| exceeds its threshold, or 0. `count` is whole runs, up to
  // kMostRowBins. False if there is no excess.
  bool (*line_sums)(const int8_t* triples, const LineFilter* filters, int count, int8_t* sums,
                    int8_t* excess);
  // The excess of sums that line_sums gave earlier, against other thresholds.
  bool (*line_excess)(const int8_t* sums, const LineFilter* filters, int count, int8_t* excess);
  // For each of kDirectionRun of those sums, the first direction d with the greatest |sum| *
  // scales[d].
  void (*strongest_directions)(const int8_t* sums, int count, const float* scales, int32_t* out);
  // totals[d] += the sizes of the first `used` of direction d's sums, each clipped to `limit`.
  void (*add_sizes)(const int8_t* sums, int count, int used, uint8_t limit, int* totals);
  // The sum of the sizes that are over 0 and under `limit`, and their number.
  SmallSizes (*small_sizes)(const float* values, int count, float limit);
  // flags[i] = |values[i]| > threshold
  void (*flag_beyond)(const float* values, float threshold, int count, int8_t* flags);
};

}  // namespace flawline::simd
