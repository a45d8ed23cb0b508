// The integer dot product of each instruction set: the one step that Eigen's packets lack.
//
// Each 32-bit lane holds a few Elements of one row. Columns are stored less kColumnBias.
#pragma once

#include "simd/packet.h"

namespace flawline::simd::FLAWLINE_LEVEL {

// GCC otherwise does all the products of a tile first, and spills the sums to make room for them.
template <class Vector>
Vector in_order(Vector sum) {
#if defined(__GNUC__) && defined(__x86_64__)
  asm volatile("" : "+v"(sum));
#endif
  return sum;
}

#if defined(EIGEN_VECTORIZE_AVX512)

using Ints = __m512i;
using Element = uint8_t;
constexpr int kColumnBias = 128;  // VNNI multiplies unsigned by signed bytes
inline Ints load_ints(const int32_t* from) { return _mm512_loadu_si512(from); }
inline Ints all_ints(int32_t value) { return _mm512_set1_epi32(value); }
inline Ints add_dot(Ints sum, Ints row, Ints column) {
  return _mm512_dpbusd_epi32(sum, row, column);
}
inline Floats norms_less_twice(Ints a, Ints b, Ints dot) {
  return _mm512_cvtepi32_ps(_mm512_sub_epi32(_mm512_add_epi32(a, b), _mm512_add_epi32(dot, dot)));
}

#elif defined(EIGEN_VECTORIZE_AVX2)

using Ints = __m256i;
using Element = int16_t;  // the byte multiply of AVX2 saturates
constexpr int kColumnBias = 0;
inline Ints load_ints(const int32_t* from) {
  return _mm256_loadu_si256(reinterpret_cast<const Ints*>(from));
}
inline Ints all_ints(int32_t value) { return _mm256_set1_epi32(value); }
inline Ints add_dot(Ints sum, Ints row, Ints column) {
  return in_order(_mm256_add_epi32(sum, _mm256_madd_epi16(row, column)));
}
inline Floats norms_less_twice(Ints a, Ints b, Ints dot) {
  return _mm256_cvtepi32_ps(_mm256_sub_epi32(_mm256_add_epi32(a, b), _mm256_add_epi32(dot, dot)));
}

#elif defined(EIGEN_VECTORIZE_SSE2)

using Ints = __m128i;
using Element = int16_t;
constexpr int kColumnBias = 0;
inline Ints load_ints(const int32_t* from) {
  return _mm_loadu_si128(reinterpret_cast<const Ints*>(from));
}
inline Ints all_ints(int32_t value) { return _mm_set1_epi32(value); }
inline Ints add_dot(Ints sum, Ints row, Ints column) {
  return in_order(_mm_add_epi32(sum, _mm_madd_epi16(row, column)));
}
inline Floats norms_less_twice(Ints a, Ints b, Ints dot) {
  return _mm_cvtepi32_ps(_mm_sub_epi32(_mm_add_epi32(a, b), _mm_add_epi32(dot, dot)));
}

#else

using Ints = uint32x4_t;
using Element = uint8_t;
constexpr int kColumnBias = 0;
inline Ints load_ints(const int32_t* from) { return vreinterpretq_u32_s32(vld1q_s32(from)); }
inline Ints all_ints(int32_t value) { return vreinterpretq_u32_s32(vdupq_n_s32(value)); }
inline Ints add_dot(Ints sum, Ints row, Ints column) {
  const uint8x16_t a = vreinterpretq_u8_u32(row), b = vreinterpretq_u8_u32(column);
#ifdef __ARM_FEATURE_DOTPROD
  return vdotq_u32(sum, a, b);
#else
  const Ints low = vpaddlq_u16(vmull_u8(vget_low_u8(a), vget_low_u8(b)));
  return vaddq_u32(sum, vpaddq_u32(low, vpaddlq_u16(vmull_high_u8(a, b))));
#endif
}
inline Floats norms_less_twice(Ints a, Ints b, Ints dot) {
  return vcvtq_f32_u32(vsubq_u32(vaddq_u32(a, b), vaddq_u32(dot, dot)));
}

#endif

}  // namespace flawline::simd::FLAWLINE_LEVEL
