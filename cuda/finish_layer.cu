// What follows each layer of the PyTorch engine: max pooling, the bias, the ReLU and int8's
// rounding. PyTorch takes a pass over memory for each, and more time than for the convolutions.
struct alignas(16) Channels {
  float values[4];
};

// Channels last, in `groups` of four. The input is `side` square.
// With `rounded`, the output is a whole number up to that; `gain` brings the sums to those units.
// A thread for each group of each output pixel: a grid of (enough blocks for one tile, tiles).
extern "C" __global__ void finish_layer(const Channels* __restrict__ in, int side, int groups,
                                        const Channels* __restrict__ bias,
                                        const Channels* __restrict__ gain, int rounded, int window,
                                        int stride, int padding, Channels* __restrict__ out,
                                        int out_side) {
  const int index = blockIdx.x * blockDim.x + threadIdx.x, count = out_side * out_side * groups;
  if (index >= count) return;
  const int group = index % groups, pixel = index / groups;
  const int left = pixel % out_side * stride - padding, top = pixel / out_side * stride - padding;
  const int x0 = max(left, 0), y0 = max(top, 0);
  in += blockIdx.y * (long long)side * side * groups + group;
  Channels most = in[(y0 * side + x0) * groups];
  for (int y = y0; y < min(top + window, side); ++y) {
    for (int x = x0; x < min(left + window, side); ++x) {
      const Channels next = in[(y * side + x) * groups];
      for (int k = 0; k < 4; ++k) most.values[k] = fmaxf(most.values[k], next.values[k]);
    }
  }
  const Channels shifts = bias[group], gains = gain[group];
  for (int k = 0; k < 4; ++k) {
    const float value = fmaxf((most.values[k] + shifts.values[k]) * gains.values[k], 0);
    most.values[k] = rounded ? fminf(rintf(value), rounded) : value;
  }
  out[blockIdx.y * (long long)count + index] = most;
}
