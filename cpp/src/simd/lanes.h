// Moves values between the lanes of packets, which Eigen's packets cannot.
#pragma once

#include <string.h>

#include "simd/packet.h"

namespace flawline::simd::FLAWLINE_LEVEL {

// Three packets in a row, to look values up in.
struct Window {
  Floats first, second, third;
};

// Each instruction set defines these:
//   store_some   stores the first `count` lanes, or all if that is more
//   pair_sums    adds each two neighbouring lanes, of `low` and then of `high`
//   whole_part   rounds towards zero
//   look_up      gives, in each lane, the window's value at the whole part of `places`

#if defined(EIGEN_VECTORIZE_AVX512)

inline void store_some(float* to, const Floats& values, int count) {
  _mm512_mask_storeu_ps(to, static_cast<__mmask16>((1u << lesser(count, kLanes)) - 1), values);
}
inline Floats pair_sums(const Floats& low, const Floats& high) {
  const __m512i even = _mm512_setr_epi32(0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30);
  const __m512i odd = _mm512_add_epi32(even, _mm512_set1_epi32(1));
  return padd(_mm512_permutex2var_ps(low, even, high), _mm512_permutex2var_ps(low, odd, high));
}
inline Floats whole_part(const Floats& values) {
  return _mm512_cvtepi32_ps(_mm512_cvttps_epi32(values));
}
inline Floats look_up(const Window& window, const Floats& places) {
  const __m512i index = _mm512_cvttps_epi32(places);
  return _mm512_mask_permutexvar_ps(_mm512_permutex2var_ps(window.first, index, window.second),
                                    _mm512_test_epi32_mask(index, _mm512_set1_epi32(2 * kLanes)),
                                    index, window.third);
}

#elif defined(EIGEN_VECTORIZE_AVX2)

inline void store_some(float* to, const Floats& values, int count) {
  if (count >= kLanes) return store(to, values);
  const __m256i lanes = _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7);
  _mm256_maskstore_ps(to, _mm256_cmpgt_epi32(_mm256_set1_epi32(count), lanes), values);
}
inline Floats pair_sums(const Floats& low, const Floats& high) {
  return _mm256_castpd_ps(
      _mm256_permute4x64_pd(_mm256_castps_pd(_mm256_hadd_ps(low, high)), _MM_SHUFFLE(3, 1, 2, 0)));
}
inline Floats whole_part(const Floats& values) {
  return _mm256_cvtepi32_ps(_mm256_cvttps_epi32(values));
}
inline Floats look_up(const Window& window, const Floats& places) {
  const __m256i index = _mm256_cvttps_epi32(places);
  const auto from = [&](const Floats& values) { return _mm256_permutevar8x32_ps(values, index); };
  return pselect(
      pcmp_lt(places, all(kLanes)), from(window.first),
      pselect(pcmp_lt(places, all(2 * kLanes)), from(window.second), from(window.third)));
}

#else

inline void store_some(float* to, const Floats& values, int count) {
  if (count >= kLanes) return store(to, values);
  float lanes[kLanes];
  store(lanes, values);
  for (int k = 0; k < count; ++k) to[k] = lanes[k];
}
#if defined(EIGEN_VECTORIZE_SSE2)
inline Floats pair_sums(const Floats& low, const Floats& high) {
  return padd<Floats>(_mm_shuffle_ps(low, high, _MM_SHUFFLE(2, 0, 2, 0)),
                      _mm_shuffle_ps(low, high, _MM_SHUFFLE(3, 1, 3, 1)));
}
inline Floats whole_part(const Floats& values) { return _mm_cvtepi32_ps(_mm_cvttps_epi32(values)); }
#else
inline Floats pair_sums(const Floats& low, const Floats& high) { return vpaddq_f32(low, high); }
inline Floats whole_part(const Floats& values) { return vrndq_f32(values); }
#endif
inline Floats look_up(const Window& window, const Floats& places) {
  float values[3 * kLanes], lanes[kLanes];
  memcpy(values, &window, sizeof values);
  store(lanes, places);
  for (float& lane : lanes) lane = values[static_cast<int>(lane)];
  return load(lanes);
}

#endif

}  // namespace flawline::simd::FLAWLINE_LEVEL
