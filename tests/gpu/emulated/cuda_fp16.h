// Lets a host compiler build the kernels: thread indices, float16, and a launcher that runs the
// threads one after another, which suffices as none waits for another.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <utility>

#define __global__
using std::max, std::min;

inline struct {
  unsigned x, y;
} threadIdx, blockIdx, blockDim, gridDim;

using __half = _Float16;
inline __half __float2half(float value) { return static_cast<__half>(value); }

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
