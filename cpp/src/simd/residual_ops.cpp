#include "simd/packet.h"

namespace flawline::simd::FLAWLINE_LEVEL {
namespace {

constexpr int kGroup = 8;  // sums that stay in registers

// out[k] += the sum, over some packets, of value(i) * directions[k][i]
template <class Place, class Value>
void add_dots(const float* directions, size_t count, int packets, const Place& place,
              const Value& value, float* out) {
  Floats sums[kGroup];
  for (Floats& sum : sums) sum = all(0);
  for (int packet = 0; packet < packets; ++packet) {
    const int i = place(packet);
    const Floats factor = value(i);
    for (int k = 0; k < kGroup; ++k)
      sums[k] = pmadd(factor, load(directions + k * count + i), sums[k]);
  }
  for (int k = 0; k < kGroup; ++k) out[k] += predux(sums[k]);
}

void project(const float* directions, const float* values, int count, float* out) {
  for (int k = 0; k < kComponents; ++k) out[k] = 0;
  for (int first = 0; first < kComponents; first += kGroup) {
    add_dots(
        directions + size_t(first) * count, count, count / kLanes,
        [](int packet) { return packet * kLanes; }, [&](int i) { return load(values + i); },
        out + first);
  }
}

void gram(const float* directions, const float* weights, int count, float* out) {
  for (int k = 0; k < kComponents * kComponents; ++k) out[k] = 0;
  constexpr int kBatch = 384 / kLanes;  // packets whose directions stay in the first cache
  int places[kBatch];
  for (int next = 0; next < count;) {
    int held = 0;
    for (; next < count && held < kBatch; next += kLanes) {
      if (predux_any(pcmp_lt(all(0), load(weights + next)))) places[held++] = next;
    }
    for (int k = 0; k < kComponents && held; ++k) {
      const float* own = directions + size_t(k) * count;
      for (int first = 0; first <= k; first += kGroup) {
        add_dots(
            directions + size_t(first) * count, count, held,
            [&](int packet) { return places[packet]; },
            [&](int i) { return pmul(load(weights + i), load(own + i)); },
            out + k * kComponents + first);
      }
    }
  }
  for (int k = 0; k < kComponents; ++k) {
    for (int l = 0; l < k; ++l) out[l * kComponents + k] = out[k * kComponents + l];
  }
}

float subtract(const float* directions, const float* amounts, const float* values,
               const float* noise, const float* shown, int count, float* explained,
               float* residual) {
  Floats factors[kComponents], largest = all(0);
  for (int k = 0; k < kComponents; ++k) factors[k] = all(amounts[k]);
  for (int i = 0; i < count; i += kLanes) {
    Floats even = all(0), odd = even;
    for (size_t k = 0; k < kComponents; k += 2) {
      even = pmadd(factors[k], load(directions + k * count + i), even);
      odd = pmadd(factors[k + 1], load(directions + (k + 1) * count + i), odd);
    }
    const Floats fitted = padd(even, odd);
    const Floats rest = pmul(psub(load(values + i), fitted), load(shown + i));
    store(explained + i, pmul(fitted, load(noise + i)));
    store(residual + i, rest);
    largest = pmax(largest, pabs(rest));
  }
  return predux_max(largest);
}

}  // namespace

extern const ResidualOps kResidualOps{project, gram, subtract};

}  // namespace flawline::simd::FLAWLINE_LEVEL
