#include <string.h>

#include "simd/lanes.h"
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

// Means are sampled in pieces of this many samples, whose pixels fit on the stack.
constexpr int kPieceColumns = 48, kPieceRows = 16;
constexpr double kLeastStep = 1.6, kMostStep = 2.3, kMostSlope = 0.12;
// Pixels that the passes read beyond the samples: before them, and after them along each axis.
constexpr int kBefore = 4, kAfter[] = {kLanes + 3, 7};
constexpr int kTileColumns = 160, kTileRows = 72;

// A piece of a grid, counted from a pixel near it.
struct Piece {
  float origin[2], across[2], down[2], twist[2];
  int columns, rows;
};

// Down each column of pixels to the row of samples, and then along that. Each pass interpolates
// between the sums of two neighbours.
template <int Spans, class Pixel>
void sample_piece(const uint8_t* pixels, ptrdiff_t stride, const Piece piece, float* out,
                  int out_stride) {
  alignas(64) float lines[kPieceRows + 1][kTileColumns];
  float starts[kPieceRows], steps[kPieceRows], levels[kPieceRows], slopes[kPieceRows];
  int lefts[kPieceRows];
  for (int row = 0; row < kPieceRows; ++row) {
    const float x = piece.origin[0] + row * piece.down[0] - 0.5f;
    lefts[row] = static_cast<int>(x), starts[row] = x - lefts[row];
    steps[row] = piece.across[0] + row * piece.twist[0];
    slopes[row] = (piece.across[1] + row * piece.twist[1]) / steps[row];
    levels[row] = piece.origin[1] + row * piece.down[1] - 0.5f - (starts[row] + 0.5f) * slopes[row];
  }
  const Floats lanes = plset<Floats>(0);
  for (int row = 0; row < piece.rows; ++row) {
    const int width = static_cast<int>(starts[row] + steps[row] * (piece.columns - 1)) + 3;
    const float lowest = lesser(slopes[row] * (kLanes - 1), 0.f);
    for (int i = 0; i < width; i += kLanes) {
      const float level = levels[row] + slopes[row] * i;
      const int top = static_cast<int>(level + lowest);
      const uint8_t* taps = pixels + top * stride + (lefts[row] + i) * sizeof(Pixel);
      const auto tap = [&](int k) {
        return load(reinterpret_cast<const Pixel*>(taps + k * stride));
      };
      store(lines[row] + i, between_taps<Spans>(pmadd(lanes, all(slopes[row]), all(level - top)),
                                                [&](int k) { return padd(tap(k), tap(k + 1)); }));
    }
  }
  for (int row = 0; row < piece.rows; ++row, out += out_stride) {
    for (int i = 0; i < piece.columns; i += kLanes) {
      const float at = starts[row] + steps[row] * i;
      const int first = static_cast<int>(at);
      const float* line = &lines[0][0] + row * kTileColumns + first;
      const auto pairs = [&](int k) { return padd(load(line + k), load(line + k + 1)); };
      const Window window{pairs(0), pairs(kLanes), pairs(2 * kLanes)};
      const Floats places = pmadd(lanes, all(steps[row]), all(at - first));
      const Floats whole = whole_part(places), before = look_up(window, whole);
      const Floats rise = psub(look_up(window, padd(whole, all(1))), before);
      store_some(out + i, pmul(pmadd(psub(places, whole), rise, before), all(0.25f)),
                 piece.columns - i);
    }
  }
}

// The pixels from `low` up to `high`, of which some lie within the image.
template <class Pixel>
void copy_with_rim(const Pixels& image, const int* low, const int* high, Pixel* tile) {
  const int begin = greater(low[0], 0), end = lesser(high[0], image.width);
  for (int y = low[1]; y < high[1]; ++y, tile += kTileColumns) {
    const auto* row = reinterpret_cast<const Pixel*>(
        image.data + lesser(greater(y, 0), image.height - 1) * image.stride);
    for (int x = low[0]; x < begin; ++x) tile[x - low[0]] = row[0];
    memcpy(tile + (begin - low[0]), row + begin, (end - begin) * sizeof(Pixel));
    for (int x = end; x < high[0]; ++x) tile[x - low[0]] = row[image.width - 1];
  }
}

template <class Pixel>
void sample_means_at(const Pixels& image, const SampleGrid& grid, int column, int row, int spans,
                     float* out) {
  Piece piece;
  piece.columns = lesser(kPieceColumns, grid.columns - column);
  piece.rows = lesser(kPieceRows, grid.rows - row);
  const int size[] = {image.width, image.height};
  int low[2], high[2];
  bool inside = true;
  for (int axis = 0; axis < 2; ++axis) {
    const auto at = [&](int u, int v) {
      return grid.origin[axis] + u * grid.across[axis] +
             v * (grid.down[axis] + u * grid.twist[axis]);
    };
    const int right = column + piece.columns - 1, bottom = row + piece.rows - 1;
    const double a = at(column, row), b = at(right, row), c = at(column, bottom),
                 d = at(right, bottom);
    const double least = lesser(lesser(a, b), lesser(c, d)),
                 most = greater(greater(a, b), greater(c, d));
    if (!(most > -2 && least < size[axis] + 1)) {
      for (int y = 0; y < piece.rows; ++y)
        memset(out + size_t(y) * grid.columns, 0, piece.columns * sizeof *out);
      return;
    }
    low[axis] = static_cast<int>(least + kTileColumns) - kTileColumns - kBefore;
    high[axis] = static_cast<int>(most) + 1 + kAfter[axis];
    inside &= low[axis] >= 0 && high[axis] <= size[axis];
    piece.origin[axis] = float(a - low[axis]), piece.twist[axis] = float(grid.twist[axis]);
    piece.across[axis] = float(grid.across[axis] + row * grid.twist[axis]);
    piece.down[axis] = float(grid.down[axis] + column * grid.twist[axis]);
  }
  const auto run = spans > 2 ? sample_piece<3, Pixel> : sample_piece<2, Pixel>;
  if (inside) {
    return run(image.data + low[1] * image.stride + low[0] * sizeof(Pixel), image.stride, piece,
               out, grid.columns);
  }
  alignas(64) Pixel tile[kTileRows * kTileColumns];
  copy_with_rim(image, low, high, tile);
  run(reinterpret_cast<const uint8_t*>(tile), kTileColumns * sizeof(Pixel), piece, out,
      grid.columns);
}

bool sample_means(const Pixels& image, const SampleGrid& grid, float* out) {
  double steepest = 0;
  for (int side = 0; side < 4; ++side) {
    const int axis = side % 2, far = side / 2 * (axis ? grid.columns : grid.rows);
    const double* step = axis ? grid.down : grid.across;
    const double along = step[axis] + far * grid.twist[axis];
    const double aside = step[1 - axis] + far * grid.twist[1 - axis];
    const double slope = greater(aside, -aside) / along;
    if (!(along > kLeastStep && along < kMostStep && slope < kMostSlope)) return false;
    if (!axis) steepest = greater(steepest, slope);
  }
  for (int row = 0; row < grid.rows; row += kPieceRows) {
    for (int column = 0; column < grid.columns; column += kPieceColumns) {
      (image.bits == 8 ? sample_means_at<uint8_t>
                       : sample_means_at<uint16_t>)(image, grid, column, row, spans_for(steepest),
                                                    out + size_t(row) * grid.columns + column);
    }
  }
  return true;
}

void depths(const Pixels& image, const SampleGrid& grid, float* out) {
  const double last[] = {image.width - 1.0, image.height - 1.0};
  for (int row = 0; row < grid.rows; ++row, out += grid.columns) {
    for (int i = 0; i < grid.columns; i += kLanes) {
      const auto along = [&](int axis) {
        const double start = grid.origin[axis] + row * grid.down[axis];
        const Floats moved =
            pmul(plset<Floats>(float(i)), all(float(grid.across[axis] + row * grid.twist[axis])));
        return pmin(padd(all(float(start)), moved), psub(all(float(last[axis] - start)), moved));
      };
      store_some(out + i, pmin(along(0), along(1)), grid.columns - i);
    }
  }
}

// A packet's places lie close together in a few rows, so a window on each row holds them all.
void pick(const float* plane, int columns, int rows, double x, double y, float dx, float dy,
          int count, float* out) {
  constexpr float kMostStride = 2.5f;  // so that a window is long enough
  const float step = lesser(greater(dx, 0.f), kMostStride), rise = dy * (kLanes - 1);
  const Floats lanes = plset<Floats>(0);
  const auto within = [](double place, int size) {
    return static_cast<int>(lesser(greater(place, 0.0), size - 1.0));
  };
  // From a place nearby, so that float keeps its precision in a plane of any size.
  const int x0 = within(x, columns), y0 = within(y, rows);
  const float first_u = float(x - x0), first_v = float(y - y0);
  const int last_column = columns - 1 - x0, last_row = rows - 1 - y0;
  plane += ptrdiff_t{y0} * columns + x0;
  // Rows are asked for one after another, too far apart for the processor to foresee.
  constexpr int kRowsAhead = 3;
  const ptrdiff_t ahead = ptrdiff_t{lesser(kRowsAhead, last_row)} * columns;
  const auto row_at = [&](float v) {
    return lesser(static_cast<int>(lesser(greater(v + y0, 0.f), float(rows))) - y0, last_row);
  };
  for (int i = 0; i < count; i += kLanes) {
    const float u = first_u + i * step, v = first_v + i * dy;
    const int left = static_cast<int>(lesser(greater(u, 0.f), float(last_column)));
    const int top = row_at(v + lesser(rise, 0.f)), bottom = row_at(v + greater(rise, 0.f));
    const Floats places =
        pmin(pmax(pmadd(lanes, all(step), all(u - left)), all(0)), all(float(last_column - left)));
    const auto from = [&](int row) {
      const float* first = plane + ptrdiff_t{row} * columns + left;
      return look_up({load(first), load(first + kLanes), load(first + 2 * kLanes)}, places);
    };
    prefetch(plane + ahead + left);
    Floats values = from(top);
    for (int row = top + 1; row <= bottom; ++row)
      values = pselect(pcmp_lt(pmadd(lanes, all(dy), all(v - row)), all(0)), values, from(row));
    store_some(out + i, values, count - i);
  }
}

void add_row(const uint8_t* pixels, int bits, int count, float* sums) {
  if (bits == 8) return add(pixels, count, sums);
  add(reinterpret_cast<const uint16_t*>(pixels), count, sums);
}

}  // namespace

extern const SamplingOps kSamplingOps{sample, sample_means, shrink, depths, pick, add_row};

}  // namespace flawline::simd::FLAWLINE_LEVEL
