// Loads one packet of pixels as floats, which Eigen's packets cannot.
#pragma once

#include <string.h>

#include "simd/packet.h"

namespace flawline::simd::FLAWLINE_LEVEL {

#if defined(EIGEN_VECTORIZE_AVX512)

inline Floats load(const uint8_t* from) {
  return _mm512_cvtepi32_ps(
      _mm512_cvtepu8_epi32(_mm_loadu_si128(reinterpret_cast<const __m128i*>(from))));
}
inline Floats load(const uint16_t* from) {
  return _mm512_cvtepi32_ps(
      _mm512_cvtepu16_epi32(_mm256_loadu_si256(reinterpret_cast<const __m256i*>(from))));
}

#elif defined(EIGEN_VECTORIZE_AVX2)

inline Floats load(const uint8_t* from) {
  return _mm256_cvtepi32_ps(
      _mm256_cvtepu8_epi32(_mm_loadl_epi64(reinterpret_cast<const __m128i*>(from))));
}
inline Floats load(const uint16_t* from) {
  return _mm256_cvtepi32_ps(
      _mm256_cvtepu16_epi32(_mm_loadu_si128(reinterpret_cast<const __m128i*>(from))));
}

#elif defined(EIGEN_VECTORIZE_SSE2)

inline Floats load(const uint8_t* from) {
  int32_t bytes;
  memcpy(&bytes, from, sizeof bytes);
  const __m128i zero = _mm_setzero_si128();
  return _mm_cvtepi32_ps(
      _mm_unpacklo_epi16(_mm_unpacklo_epi8(_mm_cvtsi32_si128(bytes), zero), zero));
}
inline Floats load(const uint16_t* from) {
  return _mm_cvtepi32_ps(_mm_unpacklo_epi16(_mm_loadl_epi64(reinterpret_cast<const __m128i*>(from)),
                                            _mm_setzero_si128()));
}

#else

inline Floats load(const uint8_t* from) {
  uint32_t bytes;
  memcpy(&bytes, from, sizeof bytes);
  return vcvtq_f32_u32(vmovl_u16(vget_low_u16(vmovl_u8(vcreate_u8(bytes)))));
}
inline Floats load(const uint16_t* from) { return vcvtq_f32_u32(vmovl_u16(vld1_u16(from))); }

#endif

}  // namespace flawline::simd::FLAWLINE_LEVEL
