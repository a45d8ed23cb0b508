// Lets a host compiler build the kernels: thread indices, float16, and a launcher that runs the
// threads one after another, which suffices as none waits for another.
#pragma once

#include <algorithm>
#include <cstddef>
#include <utility>

#define __global__
using std::max, std::min;

inline struct {
  unsigned x, y;
} threadIdx, blockIdx, blockDim, gridDim;

using __half = _Float16;
struct __half2 {
  __half x, y;
};
inline __half __float2half(float value) { return static_cast<__half>(value); }
inline __half2 __float2half2_rn(float value) { return {__float2half(value), __float2half(value)}; }
inline __half2 __hadd2(__half2 a, __half2 b) { return {__half(a.x + b.x), __half(a.y + b.y)}; }
inline __half2 __hmax2_nan(__half2 a, __half2 b) {
  return {a.x > b.x || a.x != a.x ? a.x : b.x, a.y > b.y || a.y != a.y ? a.y : b.y};
}

template <class... Arguments, size_t... k>
void call(void (*kernel)(Arguments...), const long long* values, std::index_sequence<k...>) {
  kernel((Arguments)values[k]...);
}

template <class... Arguments>
void launch(void (*kernel)(Arguments...), unsigned x, unsigned y, unsigned threads,
            const long long* values) {
  gridDim = {x, y}, blockDim = {threads, 1};
  for (blockIdx.y = 0; blockIdx.y < y; ++blockIdx.y) {
    for (blockIdx.x = 0; blockIdx.x < x; ++blockIdx.x) {
      for (threadIdx.x = 0; threadIdx.x < threads; ++threadIdx.x) {
        call(kernel, values, std::index_sequence_for<Arguments...>());
      }
    }
  }
}
