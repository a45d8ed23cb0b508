// Plain loops, shaped so that compilers vectorise them.
#include <math.h>
#include <string.h>

#include "simd/pixel_packet.h"

namespace flawline::simd::FLAWLINE_LEVEL {
namespace {

// Compilers make branches of a clamp that feeds a cast, so the two are loops of their own.
template <int kCount>
void coarsen_run(const float* __restrict bins, float steps, int8_t* __restrict out) {
  alignas(64) float clipped[kCount];
  for (int i = 0; i < kCount; i += kLanes)
    store(clipped + i, pmin(pmax(pmadd(load(bins + i), all(steps), all(8.5f)), all(0)), all(16)));
  for (ptrdiff_t i = 0; i < kCount; ++i)
    out[i] = static_cast<int8_t>(static_cast<int>(clipped[i]) - 8);
}

void coarsen(const float* bins, float steps, int count, int8_t* out) {
  ptrdiff_t first = 0;
  for (; first + kLineRun <= count; first += kLineRun)
    coarsen_run<kLineRun>(bins + first, steps, out + first);
  if (first < count) coarsen_run<kPadding>(bins + first, steps, out + first);
}

float smooth(const float* bins, ptrdiff_t stride, int count, float* out) {
  constexpr int kMargin = 16;  // keeps the loads aligned
  alignas(64) float columns[kMostRowBins + 2 * kMargin];
  for (int i = -kLanes; i < count + kLanes; i += kLanes) {
    const Floats sides = padd(load(bins + i - stride), load(bins + i + stride));
    store(columns + kMargin + i, pmadd(all(2), load(bins + i), sides));
  }
  Floats most = all(0);
  for (int i = 0; i < count; i += kLanes) {
    const float* at = columns + kMargin + i;
    const Floats value =
        pmul(pmadd(all(2), load(at), padd(load(at - 1), load(at + 1))), all(1.f / 6));
    store(out + i, value);
    most = pmax(most, pabs(value));
  }
  return predux_max(most);
}

template <int kShape = 0>
void add_triples(const int8_t* __restrict coarse, ptrdiff_t stride, ptrdiff_t plane,
                 int8_t* __restrict out) {
  constexpr Triple shape = kTriples[kShape];
  const int8_t* back = coarse - shape.back_y * stride - shape.back_x;
  const int8_t* ahead = coarse + shape.ahead_y * stride + shape.ahead_x;
  for (ptrdiff_t i = 0; i < kLineRun; ++i)
    out[kShape * plane + i] = static_cast<int8_t>(back[i] + coarse[i] + ahead[i]);
  if constexpr (kShape + 1 < kTripleShapes) add_triples<kShape + 1>(coarse, stride, plane, out);
}

void triple_sums(const int8_t* __restrict coarse, ptrdiff_t stride, int count, ptrdiff_t plane,
                 int8_t* __restrict out) {
  for (ptrdiff_t first = 0; first < count; first += kLineRun)
    add_triples(coarse + first, stride, plane, out + first);
}

int8_t excess_of(int8_t sum, int8_t threshold) {
  return static_cast<int8_t>(static_cast<int8_t>(sum < 0 ? -sum : sum) - threshold);
}

// With the count known, the row's excess stays in registers while the directions go by.
template <int kCount>
bool line_sums_of(const int8_t* __restrict triples, const LineFilter* __restrict filters,
                  int8_t* __restrict sums, int8_t* __restrict excess) {
  alignas(64) int8_t most[kCount] = {};
  for (ptrdiff_t d = 0; d < kLineDirections; ++d) {
    const LineFilter filter = filters[d];
    for (ptrdiff_t i = 0; i < kCount; ++i) {
      uint8_t total = 0;
      for (const int offset : filter.offsets) total += triples[offset + i];
      const auto sum = static_cast<int8_t>(total);
      sums[d * kCount + i] = sum;
      most[i] = greater(most[i], excess_of(sum, filter.threshold));
    }
  }
  uint8_t any = 0;
  for (ptrdiff_t i = 0; i < kCount; ++i) any |= excess[i] = most[i];
  return any;
}

bool line_sums(const int8_t* triples, const LineFilter* filters, int count, int8_t* sums,
               int8_t* excess) {
  static constexpr decltype(&line_sums_of<kLineRun>) kByRuns[kMostRowBins / kLineRun] = {
      line_sums_of<kLineRun>, line_sums_of<2 * kLineRun>, line_sums_of<3 * kLineRun>,
      line_sums_of<4 * kLineRun>};
  return kByRuns[count / kLineRun - 1](triples, filters, sums, excess);
}

bool line_excess(const int8_t* __restrict sums, const LineFilter* __restrict filters, int count,
                 int8_t* __restrict excess) {
  uint8_t any = 0;
  for (ptrdiff_t first = 0; first < count; first += kLineRun) {
    alignas(64) int8_t most[kLineRun] = {};
    for (ptrdiff_t d = 0; d < kLineDirections; ++d) {
      for (ptrdiff_t i = 0; i < kLineRun; ++i)
        most[i] = greater(most[i], excess_of(sums[d * count + first + i], filters[d].threshold));
    }
    for (ptrdiff_t i = 0; i < kLineRun; ++i) any |= excess[first + i] = most[i];
  }
  return any;
}

void strongest_directions(const int8_t* sums, int count, const float* scales, int32_t* out) {
  for (int first = 0; first < kDirectionRun; first += kLanes) {
    Floats largest = all(0), best = all(0);
    for (int d = 0; d < kLineDirections; ++d) {
      const Floats byte = load(reinterpret_cast<const uint8_t*>(sums) + d * count + first);
      const Floats size = pmul(pmin(byte, psub(all(256), byte)), all(scales[d]));
      best = pselect(pcmp_lt(largest, size), all(float(d)), best);
      largest = pmax(largest, size);
    }
    alignas(64) float found[kLanes];
    store(found, best);
    for (int i = 0; i < kLanes; ++i) out[first + i] = static_cast<int32_t>(found[i]);
  }
}

void add_sizes(const int8_t* sums, int count, int used, uint8_t limit, int* totals) {
  for (int d = 0; d < kLineDirections; ++d) {
    uint16_t total = 0;
    for (int i = 0; i < used; ++i) {
      const auto value = static_cast<uint8_t>(sums[d * count + i]);
      total += lesser(lesser(value, static_cast<uint8_t>(-value)), limit);
    }
    totals[d] += total;
  }
}

SmallSizes small_sizes(const float* values, int count, float limit) {
  alignas(64) static constexpr float kPlaces[] = {0, 1, 2,  3,  4,  5,  6,  7,
                                                  8, 9, 10, 11, 12, 13, 14, 15};
  Floats sum = all(0), small = all(0);
  for (int i = 0; i < count; i += kLanes) {
    const Floats size = pand(pabs(load(values + i)), pcmp_lt(load(kPlaces), all(float(count - i))));
    const Floats counts = pand(pcmp_lt(size, all(limit)), pcmp_lt(all(0), size));
    sum = padd(sum, pand(counts, size)), small = padd(small, pand(counts, all(1)));
  }
  return {predux(sum), static_cast<int>(predux(small))};
}

void flag_beyond(const float* __restrict values, float threshold, int count,
                 int8_t* __restrict flags) {
  for (int i = 0; i < count; ++i) flags[i] = fabsf(values[i]) > threshold;
}

}  // namespace

extern const DetectOps kDetectOps{coarsen,   smooth,      triple_sums,
                                  line_sums, line_excess, strongest_directions,
                                  add_sizes, small_sizes, flag_beyond};

}  // namespace flawline::simd::FLAWLINE_LEVEL
