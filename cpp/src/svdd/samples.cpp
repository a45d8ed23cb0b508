#include "svdd/samples.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/per_thread.h"
#include "base/thread_pool.h"

namespace flawline::svdd {
namespace {

using simd::Arithmetic;

// Beyond this, a squared distance of bytes can overflow 31 bits.
constexpr int kMaxByteDims = 33025;
// A float32 dot product is off by about 1e-7 of the rows' exponent from the centre.
constexpr double kMaxSingleExponent = 256;
// Multiply-adds that are worth waking a thread for.
constexpr double kTaskWork = 8e5;

// A median, since one gross outlier would drag a mean away from all the other rows.
std::vector<double> typical_row(const MatrixView& rows) {
  std::vector<double> centre(rows.dims), values(std::min(rows.rows, 15));
  const int count = static_cast<int>(values.size());
  for (int dim = 0; dim < rows.dims; ++dim) {
    for (int k = 0; k < count; ++k) {
      const double value = rows.at(static_cast<int>(int64_t{k} * rows.rows / count), dim);
      values[k] = std::isfinite(value) ? value : 0;
    }
    std::nth_element(values.begin(), values.begin() + count / 2, values.end());
    centre[dim] = values[count / 2];
  }
  return centre;
}

void refuse_largest_cell(const MatrixView& rows) {
  double largest = 0;
  int column = 0;
  for (int index = 0; index < rows.rows; ++index) {
    for (int dim = 0; dim < rows.dims; ++dim) {
      if (std::abs(rows.at(index, dim)) <= std::abs(largest)) continue;
      largest = rows.at(index, dim), column = dim;
    }
  }
  require(false, "the samples are too large for a kernel this narrow: column ", column, " holds ",
          largest);
}

Arithmetic first_choice(const MatrixView& source, double gamma, bool allow_bytes) {
  const bool exact = allow_bytes && source.type == ElementType::kUint8 &&
                     source.dims <= kMaxByteDims && gamma > 1e-30 && gamma < 1e20;
  return exact ? Arithmetic::kBytes : Arithmetic::kSingle;
}

}  // namespace

double MatrixView::at(int index, int dim) const {
  if (type == ElementType::kFloat64) return reinterpret_cast<const double*>(row(index))[dim];
  if (type == ElementType::kFloat32) return reinterpret_cast<const float*>(row(index))[dim];
  return row(index)[dim];
}

Space::Space(const MatrixView& typical, double gamma, const std::vector<double>& feature_scales,
             Arithmetic arithmetic)
    : level_(&simd::level()),
      arithmetic_(arithmetic),
      dims_(typical.dims),
      scale_(std::sqrt(gamma / kLn2)) {
  require(typical.rows > 0 && typical.dims > 0, "there are no samples");
  require(gamma > 0 && std::isfinite(gamma), "gamma is ", gamma, ", but must be positive");
  require(feature_scales.empty() || feature_scales.size() == size_t(dims_), "there are ",
          feature_scales.size(), " scales for ", dims_, " features");
  if (arithmetic == Arithmetic::kBytes) return;
  centre_ = typical_row(typical);
  factors_.assign(dims_, scale_);
  for (size_t dim = 0; dim < feature_scales.size(); ++dim) factors_[dim] *= feature_scales[dim];
}

double Space::prepare(const MatrixView& source, int index, void* row) const {
  const auto convert = ops().prepare[static_cast<int>(source.type) - 1];
  const double exponent = convert(source.row(index), dims_, centre_.data(), factors_.data(), row);
  if (std::isfinite(exponent)) return exponent;
  double wide = 0;
  for (int dim = 0; dim < dims_; ++dim) {
    const double value = source.at(index, dim);
    require(std::isfinite(value), "the input contains ", std::isnan(value) ? "NaN" : "infinity",
            " in row ", index, ", column ", dim);
    wide += std::pow((value - centre_[dim]) * factors_[dim], 2);
  }
  return std::min(wide, 1e300);
}

Samples::Samples(const MatrixView& source, double gamma, const std::vector<double>& feature_scales,
                 bool allow_bytes)
    : space_(source, gamma, feature_scales,
             first_choice(source, gamma, allow_bytes && feature_scales.empty())),
      size_(source.rows) {
  if (prepare(source) > kMaxSingleExponent) {
    space_ = Space(source, gamma, feature_scales, Arithmetic::kDouble);
    if (prepare(source) >= 1e300) refuse_largest_cell(source);
  }
}

double Samples::prepare(const MatrixView& source) {
  row_bytes_ = space_.row_bytes();
  rows_.reserve(size_ * row_bytes_);
  const int step = divide_up(1 << 16, source.dims);
  std::vector<double> farthest(divide_up(size_, step));
  parallel_for(static_cast<int>(farthest.size()), [&](int task) {
    double most = 0;
    for (int index = task * step; index < std::min(size_, (task + 1) * step); ++index) {
      most = std::max(most, space_.prepare(source, index, rows_.data() + index * row_bytes_));
    }
    farthest[task] = most;
  });
  return *std::max_element(farthest.begin(), farthest.end());
}

Panel::Panel(const Samples& samples, const std::vector<int>& members)
    : space_(samples.space()),
      size_(static_cast<int>(members.size())),
      packed_(padded_size() * space_.row_bytes()) {
  std::vector<const void*> rows;
  for (const int member : members) rows.push_back(samples.row(member));
  space_.ops().pack(rows.data(), size_, space_.dims(), packed_.data());
}

void Panel::exponents(const void* const* rows, int count, float* out) const {
  space_.ops().distances(rows, count, packed_.data(), size_, space_.dims(),
                         static_cast<float>(std::min(space_.exponent_per_squared_unit(), 1e30)),
                         out, padded_size());
}

void Panel::scan(int count, const RowSource& source, const RowSink& sink) const {
  // Long rows share each read of the panel; short ones keep their exponents in cache instead.
  static constexpr int kLongBlock = 48, kShortBlock = 24;
  const int share = std::max(round_up(divide_up(count, threads()), 6), 1);
  const int block = std::min(space_.dims() >= 64 ? kLongBlock : kShortBlock, share);
  const double block_work = double(block) * padded_size() * (space_.dims() + 16);
  const int step = block * static_cast<int>(std::ceil(kTaskWork / block_work));
  const size_t row_bytes = space_.row_bytes(), width = padded_size();
  parallel_for(divide_up(count, step), [&](int task) {
    auto& scratch = per_thread<Buffer<uint8_t>>([] {});
    auto& block_exponents = per_thread<Buffer<float>>([] {});
    uint8_t* prepared = scratch.reserve(block * row_bytes);
    float* out = block_exponents.reserve(block * width);
    const void* rows[kLongBlock];
    const int end = std::min(count, (task + 1) * step);
    for (int first = task * step; first < end; first += block) {
      const int held = std::min(block, end - first);
      for (int k = 0; k < held; ++k) rows[k] = source(first + k, prepared + k * row_bytes);
      exponents(rows, held, out);
      for (int k = 0; k < held; ++k) sink(first + k, out + k * width);
    }
  });
}

void Panel::scan(const Samples& samples, const std::vector<int>& rows, const RowSink& sink) const {
  scan(
      static_cast<int>(rows.size()), [&](int index, void*) { return samples.row(rows[index]); },
      sink);
}

std::vector<int> indices(int count) {
  std::vector<int> all(count);
  std::iota(all.begin(), all.end(), 0);
  return all;
}

}  // namespace flawline::svdd
