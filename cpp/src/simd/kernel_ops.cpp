#include <math.h>

#include "simd/packet.h"

namespace flawline::simd::FLAWLINE_LEVEL {
namespace {

// 2^-t = whole * (1 + rest). It stops at 2^-64, so that no product becomes a slow denormal.
struct Decay {
  Floats whole, rest;

  explicit EIGEN_ALWAYS_INLINE Decay(Floats t) {
    using Bits = unpacket_traits<Floats>::integer_packet;
    // Adding this rounds to a whole number, and leaves its biased exponent in the low bits.
    const Floats rounder = all(12582912.f + 127);
    t = pmin(t, all(64));
    const Floats rounded = psub(rounder, t);
    const Floats fraction = psub(psub(rounder, rounded), t);
    whole = preinterpret<Floats>(plogical_shift_left<23>(preinterpret<Bits>(rounded)));
    Floats series = pmadd(fraction, all(0.00132332861f), all(0.00967142327f));
    series = pmadd(fraction, series, all(0.0555083924f));
    series = pmadd(fraction, series, all(0.240222439f));
    series = pmadd(fraction, series, all(0.693146901f));
    rest = pmul(fraction, series);
  }
  Floats value() const { return pmadd(whole, rest, whole); }
  Floats complement() const { return psub(psub(all(1), whole), pmul(whole, rest)); }
};

// Short float sums, added up in double: the error does not grow with the count.
template <class Term>
double sum(int count, const Term& term) {
  constexpr int kRun = 512;
  double total = 0;
  for (int first = 0; first < count; first += kRun) {
    Floats even = all(0), odd = even;
    for (int i = first, end = lesser(first + kRun, count); i < end; i += 2 * kLanes) {
      even = term(i, even);
      odd = term(i + kLanes, odd);
    }
    total += predux(padd(even, odd));
  }
  return total;
}

void to_kernel(float* t, const float* scales, float scale, int count) {
  for (int i = 0; i < count; i += kLanes) {
    store(t + i, pmul(Decay(load(t + i)).value(), pmul(load(scales + i), all(scale))));
  }
}

double weighted_sum(const float* t, const float* weights, int count) {
  return sum(count, [&](int i, Floats total) {
    return pmadd(Decay(load(t + i)).value(), load(weights + i), total);
  });
}

double log_sum(const float* t, const float* log_weights, int count) {
  const auto exponent = [&](int i) { return psub(load(t + i), load(log_weights + i)); };
  Floats even = exponent(0), odd = even;
  for (int i = 0; i < count; i += 2 * kLanes) {
    even = pmin(even, exponent(i));
    odd = pmin(odd, exponent(i + kLanes));
  }
  const float least = predux_min(pmin(even, odd));
  const double shifted = sum(count, [&](int i, Floats total) {
    return padd(total, Decay(psub(exponent(i), all(least))).value());
  });
  return ::log2(shifted) - least;
}

void to_feature_distance(float* t, const float* rates, int count) {
  for (int i = 0; i < count; i += kLanes) {
    store(t + i, pmul(Decay(load(t + i)).complement(), load(rates + i)));
  }
}

}  // namespace

extern const KernelOps kKernelOps{to_kernel, weighted_sum, log_sum, to_feature_distance};

}  // namespace flawline::simd::FLAWLINE_LEVEL
