// Plain loops, shaped so that compilers vectorise them.
#include <string.h>

#include "simd/packet.h"
#include "simd/pixel_math.h"

namespace flawline::simd::FLAWLINE_LEVEL {
namespace {

// A Pair holds two neighbouring pixels, which saves the shuffles that would separate them.
template <class Pair, class Finish>
void bin(const uint8_t* __restrict upper, const uint8_t* __restrict lower, FlatField flat, int bins,
         float* __restrict out, const Finish finish) {
  constexpr int kBits = 4 * sizeof(Pair), kMask = (1 << kBits) - 1;
  const auto column_sums = [&](int i, int& left, int& right) {
    Pair a, b;
    memcpy(&a, upper + i * sizeof a, sizeof a);
    memcpy(&b, lower + i * sizeof b, sizeof b);
    left = (a & kMask) + (b & kMask);
    right = (a >> kBits) + (b >> kBits);
  };
  int left, right;
  if (!flat.gain) {
    for (int i = 0; i < bins; ++i) {
      column_sums(i, left, right);
      out[i] = finish(i, 0.25f * (left + right));
    }
    return;
  }
  const float* __restrict gain = flat.gain, * __restrict offset = flat.offset;
  for (int i = 0; i < bins; ++i) {
    column_sums(i, left, right);
    out[i] = finish(i, 0.5f * (corrected(0.5f * left, gain[2 * i], offset[2 * i]) +
                               corrected(0.5f * right, gain[2 * i + 1], offset[2 * i + 1])));
  }
}

void bin_rows(const uint8_t* upper, const uint8_t* lower, int bits, FlatField flat, int bins,
              float* out) {
  const auto as_it_is = [](int, float bin) { return bin; };
  bits == 8 ? bin<uint16_t>(upper, lower, flat, bins, out, as_it_is)
            : bin<uint32_t>(upper, lower, flat, bins, out, as_it_is);
}

struct Standardised {
  Ground ground;
  float operator()(int i, float bin) const {
    const float above = ground.above[i];
    const float value = (bin - above - ground.share * (ground.below[i] - above)) * ground.scale[i];
    return value == value ? value : 0;
  }
};

void bin_and_standardise(const uint8_t* upper, const uint8_t* lower, int bits, FlatField flat,
                         const Ground& ground, int bins, float* out) {
  bits == 8 ? bin<uint16_t>(upper, lower, flat, bins, out, Standardised{ground})
            : bin<uint32_t>(upper, lower, flat, bins, out, Standardised{ground});
}

void standardise(float* __restrict bins, const Ground& ground, int count) {
  const Standardised standardised{ground};
  for (int i = 0; i < count; ++i) bins[i] = standardised(i, bins[i]);
}

// Combines each eight neighbours, in three steps that each take whole packets.
template <class Combine>
void fold_cells(const float* __restrict values, float* __restrict out, const Combine& combine) {
  alignas(64) float twos[4 * kRunCells], fours[2 * kRunCells];
  for (int i = 0; i < 4 * kRunCells; ++i) twos[i] = combine(values[2 * i], values[2 * i + 1]);
  for (int i = 0; i < 2 * kRunCells; ++i) fours[i] = combine(twos[2 * i], twos[2 * i + 1]);
  for (int i = 0; i < kRunCells; ++i) out[i] = combine(fours[2 * i], fours[2 * i + 1]);
}

void summarise_cells(const float* bins, int cells, CellSummaries* out) {
  constexpr int kStride = 8 * kRunCells;
  alignas(64) float sums[kStride], lows[kStride], highs[kStride], roughness[kStride];
  for (int i = 0; i < kStride; i += kLanes) {
    Floats rows[8];
    for (int k = 0; k < 8; ++k) rows[k] = load(bins + k * kStride + (i < 8 * cells ? i : 0));
    Floats sum = rows[0], low = sum, high = sum, rough = all(0);
    for (int k = 1; k < 8; ++k) {
      sum = padd(sum, rows[k]);
      low = pmin(low, rows[k]);
      high = pmax(high, rows[k]);
      if (k >= 2) rough = padd(rough, pabs(psub(rows[k], rows[k - 2])));
    }
    store(sums + i, sum), store(lows + i, low), store(highs + i, high), store(roughness + i, rough);
  }
  const auto plus = [](float a, float b) { return a + b; };
  fold_cells(sums, out->sum, plus);
  fold_cells(lows, out->least, [](float a, float b) { return lesser(a, b); });
  fold_cells(highs, out->most, [](float a, float b) { return greater(a, b); });
  fold_cells(roughness, out->roughness, plus);
}

constexpr int kMostSelected = 64;

// Counting has no branches to mispredict, which is what a partition spends its time on.
float select_padded(const float* padded, int count, int rank) {
  alignas(64) int below[kMostSelected] = {};
  for (int k = 0; k < count; ++k) {
    for (int i = 0; i < kMostSelected; ++i) below[i] += padded[k] < padded[i];
  }
  alignas(64) float low[kMostSelected];
  for (int i = 0; i < kMostSelected; ++i) low[i] = below[i] <= rank ? padded[i] : -HUGE_VALF;
  Floats best = load(low);
  for (int i = kLanes; i < kMostSelected; i += kLanes) best = pmax(best, load(low + i));
  return predux_max(best);
}

void pad(const float* values, int count, float* padded) {
  for (int i = 0; i < kMostSelected; ++i) padded[i] = HUGE_VALF;
  memcpy(padded, values, count * sizeof(float));
}

float select(const float* values, int count, int rank) {
  alignas(64) float padded[kMostSelected];
  pad(values, count, padded);
  return select_padded(padded, count, rank);
}

float robust_mean(const float* values, int count, float distances, float least) {
  alignas(64) float padded[kMostSelected], sizes[kMostSelected];
  pad(values, count, padded);
  const float middle = select_padded(padded, count, count / 2);
  for (int i = 0; i < kMostSelected; ++i) sizes[i] = fabsf(padded[i] - middle);
  const Floats reach = all(greater(distances * select_padded(sizes, count, count / 2), least));
  Floats sum = all(0), near = all(0);
  for (int i = 0; i < kMostSelected; i += kLanes) {
    const Floats is_near = pcmp_le(load(sizes + i), reach);
    sum = padd(sum, pand(is_near, psub(load(padded + i), all(middle))));
    near = padd(near, pand(is_near, all(1)));
  }
  return middle + predux(sum) / predux(near);
}

void misses(const TrendSamples& samples, const float* __restrict terms, float* __restrict out) {
  for (int i = 0, count = samples.count; i < count; ++i)
    out[i] = samples.levels[i] - quadratic(terms, samples.x[i], samples.y[i]);
}

void normal_equations(const TrendSamples& samples, const float* misses, float reach,
                      float (*products)[kTrendTerms], float* sums) {
  // Each product of two terms is some power of x times some power of y.
  constexpr int kPowers = 5;
  constexpr int kOfX[kTrendTerms] = {0, 1, 0, 2, 1, 0}, kOfY[kTrendTerms] = {0, 0, 1, 0, 1, 2};
  Floats moments[kPowers][kPowers], pulls[kTrendTerms];
  for (auto& row : moments) {
    for (Floats& moment : row) moment = all(0);
  }
  for (Floats& pull : pulls) pull = all(0);
  for (int i = 0; i < samples.count; i += kLanes) {
    const Floats kept = pcmp_le(pabs(load(misses + i)), all(reach));
    const Floats miss = pand(kept, load(misses + i));
    Floats x[kPowers] = {pand(kept, all(1))}, y[kPowers] = {all(1)};
    for (int k = 1; k < kPowers; ++k)
      x[k] = pmul(x[k - 1], load(samples.x + i)), y[k] = pmul(y[k - 1], load(samples.y + i));
    for (int a = 0; a < kPowers; ++a) {
      for (int b = 0; a + b < kPowers; ++b) moments[a][b] = pmadd(x[a], y[b], moments[a][b]);
    }
    for (int k = 0; k < kTrendTerms; ++k)
      pulls[k] = pmadd(pmul(x[kOfX[k]], y[kOfY[k]]), miss, pulls[k]);
  }
  float totals[kPowers][kPowers];
  for (int a = 0; a < kPowers; ++a) {
    for (int b = 0; a + b < kPowers; ++b) totals[a][b] = predux(moments[a][b]);
  }
  for (int k = 0; k < kTrendTerms; ++k) {
    sums[k] = predux(pulls[k]);
    for (int j = 0; j < kTrendTerms; ++j)
      products[k][j] = totals[kOfX[k] + kOfX[j]][kOfY[k] + kOfY[j]];
  }
}

void median_of_five(const float* const* rows, int count, float* __restrict out) {
  const float *a = rows[0], *b = rows[1], *c = rows[2], *d = rows[3], *e = rows[4];
  for (int i = 0; i < count; ++i) {
    const float low = greater(lesser(a[i], b[i]), lesser(c[i], d[i]));
    const float high = lesser(greater(a[i], b[i]), greater(c[i], d[i]));
    out[i] = greater(lesser(low, high), lesser(greater(low, high), e[i]));
  }
}

template <class Pixel>
void network_pixels(const uint8_t* bytes, FlatField flat, const float* __restrict above,
                    const float* __restrict below, float share, const float* __restrict scale,
                    int count, float* __restrict out) {
  const auto* pixels = reinterpret_cast<const Pixel*>(bytes);
  for (int i = 0; i < count; ++i) out[i] = pixels[i];
  for (int i = 0; flat.gain && i < count; ++i)
    out[i] = corrected(out[i], flat.gain[i], flat.offset[i]);
  for (int i = 0; i < count; ++i)
    out[i] = network_input(out[i], between(above[i], below[i], share), scale[i]);
}

void network_row(const uint8_t* pixels, int bits, FlatField flat, const float* above,
                 const float* below, float share, const float* scale, int count, float* out) {
  const auto convert = bits == 8 ? network_pixels<uint8_t> : network_pixels<uint16_t>;
  convert(pixels, flat, above, below, share, scale, count, out);
}

}  // namespace

extern const SurfaceOps kSurfaceOps{
    bin_rows, bin_and_standardise, summarise_cells, standardise,    robust_mean,
    misses,   normal_equations,    select,          median_of_five, network_row};

}  // namespace flawline::simd::FLAWLINE_LEVEL
