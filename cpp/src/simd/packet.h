// Eigen's packets for the instruction set being compiled.
//
// Code in the *_ops.cpp files must call no inline function from outside this namespace and Eigen's,
// std::min included: the linker keeps one copy of each, and it might be the widest.
#pragma once

#include <Eigen/Core>

#include "simd/ops.h"

namespace flawline::simd::FLAWLINE_LEVEL {

using namespace Eigen::internal;

using Floats = packet_traits<float>::type;
constexpr int kLanes = packet_traits<float>::size;
static_assert(kPadding % (2 * kLanes) == 0);

inline Floats load(const float* from) { return ploadu<Floats>(from); }
inline void store(float* to, const Floats& values) { pstoreu(to, values); }
inline Floats all(float value) { return pset1<Floats>(value); }

template <class T>
T lesser(T a, T b) {
  return a < b ? a : b;
}

template <class T>
T greater(T a, T b) {
  return a > b ? a : b;
}

}  // namespace flawline::simd::FLAWLINE_LEVEL
