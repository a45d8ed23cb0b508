#include <string.h>

#include "simd/pixel_packet.h"

namespace flawline::simd::FLAWLINE_LEVEL {
namespace {

constexpr int kRun = 256;

struct Line {
  double start, step;

  double at(int index) const { return start + step * index; }
  Line from(int index) const { return {at(index), step}; }
  double lowest(int count) const { return lesser(start, at(count - 1)); }
  bool misses(int count, int size) const {
    return lowest(count) > size || greater(start, at(count - 1)) < -1;
  }
  void keep_within(double low, double high, int& begin, int& end) const {
    const auto inside = [&](int index) { return at(index) >= low && at(index) <= high; };
    if (inside(begin) && inside(end - 1)) return;
    const double a = (low - start) / step, b = (high - start) / step;
    const double enter = greater<double>(lesser(a, b) + 1, begin),
                 leave = lesser<double>(greater(a, b), end);
    if (low <= high && step != 0 && enter < leave) {
      begin = static_cast<int>(enter), end = static_cast<int>(leave);
    } else {
      end = begin;
    }
  }
};

// One axis of a run of samples. Positions are relative to a nearby whole pixel, so that float
// keeps its precision in a frame of any size.
struct Axis {
  int base;
  alignas(64) int whole[kRun];
  alignas(64) float fraction[kRun];

  Axis(const Line& line, int count, int size) {
    base = static_cast<int>(lesser(greater(line.lowest(count), 0.0), size - 2.0));
    const float from = static_cast<float>(line.start - base), by = static_cast<float>(line.step);
    const float last = static_cast<float>(size - 1 - base);
    const int last_whole = size - 2 - base;
    for (int i = 0; i < count; ++i) {
      const float at = lesser(greater(from + by * i, 0.f), last);
      whole[i] = lesser(static_cast<int>(at), last_whole);
      fraction[i] = at - whole[i];
    }
  }
};

// Three passes, so that all but the loads is vectorised. A Pair holds two neighbouring pixels.
template <class Pair>
void sample_run(const Pixels& image, const Axis& x, const Axis& y, int count,
                float* __restrict out) {
  static constexpr int kBytes = sizeof(Pair) / 2, kBits = 8 * kBytes, kMask = (1 << kBits) - 1;
  const ptrdiff_t stride = image.stride;
  const uint8_t* corner = image.data + y.base * stride + ptrdiff_t{x.base} * kBytes;
  alignas(64) Pair upper[kRun], lower[kRun];
  for (int i = 0; i < count; ++i) {
    const uint8_t* at = corner + y.whole[i] * stride + x.whole[i] * kBytes;
    memcpy(upper + i, at, sizeof(Pair));
    memcpy(lower + i, at + stride, sizeof(Pair));
  }
  const auto blend = [](uint32_t pair, float fraction) {
    const int left = pair & kMask, right = pair >> kBits;
    return left + fraction * (right - left);
  };
  for (int i = 0; i < count; ++i) {
    const float top = blend(upper[i], x.fraction[i]);
    out[i] = top + y.fraction[i] * (blend(lower[i], x.fraction[i]) - top);
  }
}

void gather(const Pixels& image, const Line& x, const Line& y, int count, float* out) {
  if (count <= 0) return;
  if (x.misses(count, image.width) || y.misses(count, image.height)) {
    memset(out, 0, count * sizeof *out);
    return;
  }
  (image.bits == 8 ? sample_run<uint16_t>
                   : sample_run<uint32_t>)(image, Axis(x, count, image.width),
                                           Axis(y, count, image.height), count, out);
}

// Interpolates, in each lane, between tap(0), tap(1), ... at 0 <= at <= Spans.
template <int Spans, class Tap>
EIGEN_ALWAYS_INLINE Floats between_taps(Floats at, const Tap& tap) {
  Floats before = tap(0), value = before;
  for (int k = 1; k <= Spans; ++k) {
    const Floats after = tap(k), past = k == 1 ? at : pmax(psub(at, all(k - 1.f)), all(0));
    value = pmadd(k == Spans ? past : pmin(past, all(1)), psub(after, before), value);
    before = after;
  }
  return value;
}

// out[i] is from[i], moved by `start` + i * `drift` steps of `stride` bytes. `count` is at least a
// packet. Lanes differ so little that a few plain loads serve them all.
template <int Spans, class Pixel>
void slide(const Pixel* from, ptrdiff_t stride, float start, float drift, int count, float* out) {
  const Floats ramp = pmul(plset<Floats>(0), all(drift));
  const float lowest = lesser(drift * (kLanes - 1), 0.f);
  for (int next = 0; next < count; next += kLanes) {
    const int i = lesser(next, count - kLanes);
    const float at = start + drift * i;
    const int first = static_cast<int>(at + lowest + 1024) - 1024;
    const auto* taps = reinterpret_cast<const uint8_t*>(from + i) + first * stride;
    store(out + i, between_taps<Spans>(padd(ramp, all(at - first)), [&](int k) {
            return load(reinterpret_cast<const Pixel*>(taps + k * stride));
          }));
  }
}

constexpr int kMaxSpans = 2 + kLanes * 5 / 8;
// How far the taps of a slide may lie from the samples that it was asked for.
constexpr int kMargin = 4;

int spans_for(double drift) { return 2 + static_cast<int>(greater(drift, -drift) * (kLanes - 1)); }

template <int Spans = 2, class... Arguments>
void slide_by(int spans, Arguments... arguments) {
  if constexpr (Spans < kMaxSpans) {
    if (spans > Spans) return slide_by<Spans + 1>(spans, arguments...);
  }
  slide<Spans>(arguments...);
}

// A nearly level run, without gathering: down each column to the line, then along that.
template <class Pixel>
void shear(const Pixels& image, const Line& x, const Line& y, int count, float* out) {
  const int left = static_cast<int>(x.start);
  const int width = greater(static_cast<int>(x.at(count - 1)) + 2 - left, kLanes);
  const double slope = y.step / x.step, level = y.start + (left - x.start) * slope;
  const int top = static_cast<int>(level);
  alignas(64) float line[2 * kRun + 4 * kLanes];
  float* middle = line + kLanes;
  store(line, all(0));
  store(middle + width, all(0));
  slide_by(spans_for(slope), reinterpret_cast<const Pixel*>(image.data + top * image.stride) + left,
           image.stride, float(level - top), float(slope), width, middle);
  slide_by(spans_for(x.step - 1), static_cast<const float*>(middle), ptrdiff_t{sizeof(float)},
           float(x.start - left), float(x.step - 1), count, out);
}

void sample_line(const Pixels& image, const Line& x, const Line& y, int count, float* out) {
  int begin = 0, end = 0;
  if (x.step > 0.45 && x.step < 1.6 && y.step > -0.12 * x.step && y.step < 0.12 * x.step) {
    end = count;
    x.keep_within(0, image.width - 2 - kLanes / 2, begin, end);
    y.keep_within(kMargin, image.height - 1 - kMargin, begin, end);
  }
  if (end - begin < kLanes) return gather(image, x, y, count, out);
  gather(image, x, y, begin, out);
  (image.bits == 8 ? shear<uint8_t> : shear<uint16_t>)(image, x.from(begin), y.from(begin),
                                                       end - begin, out + begin);
  gather(image, x.from(end), y.from(end), count - end, out + end);
}

void sample(const Pixels& image, const SampleGrid& grid, float* out) {
  for (int row = 0; row < grid.rows; ++row, out += grid.columns) {
    const auto along = [&](int axis) {
      return Line{grid.origin[axis] + row * grid.down[axis],
                  grid.across[axis] + row * grid.twist[axis]};
    };
    for (int first = 0; first < grid.columns; first += kRun) {
      sample_line(image, along(0).from(first), along(1).from(first),
                  lesser(kRun, grid.columns - first), out + first);
    }
  }
}

template <class T>
void add(const T* __restrict values, int count, float* __restrict sums) {
  for (int i = 0; i < count; ++i) sums[i] += values[i];
}

void shrink(float* values, int across, int down, int columns, int rows, float* out) {
  const int width = across * columns;
  const float share = 1.f / (across * down);
  for (int row = 0; row < rows; ++row, values += width * down, out += columns) {
    for (int k = 1; k < down; ++k) add(values + k * width, width, values);
    for (int c = 0; c < columns; ++c) out[c] = values[c * across] * share;
    for (int k = 1; k < across; ++k) {
      for (int c = 0; c < columns; ++c) out[c] += values[c * across + k] * share;
    }
  }
}

void pick(const float* __restrict plane, int stride, float x, float y, float dx, float dy,
          int count, float* __restrict out) {
  for (int i = 0; i < count; ++i)
    out[i] = plane[static_cast<int>(y + i * dy) * stride + static_cast<int>(x + i * dx)];
}

void add_row(const uint8_t* pixels, int bits, int count, float* sums) {
  if (bits == 8) return add(pixels, count, sums);
  add(reinterpret_cast<const uint16_t*>(pixels), count, sums);
}

}  // namespace

extern const SamplingOps kSamplingOps{sample, shrink, pick, add_row};

}  // namespace flawline::simd::FLAWLINE_LEVEL
