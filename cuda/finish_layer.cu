// What follows each convolution of the PyTorch engine: max pooling, the bias and the ReLU. PyTorch
// takes three passes over memory for these, and more time than for the convolutions.
#include <cuda_fp16.h>

struct alignas(16) Channels {
  __half2 pairs[4];
};

// Channels last, in `groups` of eight. The input is `side` square, in rows of `pitch`.
// A thread for each group of each output pixel: a grid of (enough blocks for one tile, tiles).
extern "C" __global__ void finish_layer(const Channels* __restrict__ in, int side, int pitch,
                                        int groups, const Channels* __restrict__ bias, int window,
                                        int stride, int padding, Channels* __restrict__ out,
                                        int out_side) {
  const int index = blockIdx.x * blockDim.x + threadIdx.x, count = out_side * out_side * groups;
  if (index >= count) return;
  const int group = index % groups, pixel = index / groups;
  const int left = pixel % out_side * stride - padding, top = pixel / out_side * stride - padding;
  const int x0 = max(left, 0), y0 = max(top, 0);
  in += blockIdx.y * (long long)side * pitch * groups + group;
  Channels most = in[(y0 * pitch + x0) * groups];
  for (int y = y0; y < min(top + window, side); ++y) {
    for (int x = x0; x < min(left + window, side); ++x) {
      const Channels next = in[(y * pitch + x) * groups];
      // NaN must reach the core, which refuses it.
      for (int k = 0; k < 4; ++k) most.pairs[k] = __hmax2_nan(most.pairs[k], next.pairs[k]);
    }
  }
  const Channels shift = bias[group];
  for (int k = 0; k < 4; ++k) {
    most.pairs[k] = __hmax2_nan(__hadd2(most.pairs[k], shift.pairs[k]), __float2half2_rn(0));
  }
  out[blockIdx.y * (long long)count + index] = most;
}
