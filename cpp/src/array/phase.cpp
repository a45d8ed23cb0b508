#include "array/phase.h"

#include <Eigen/LU>
#include <unsupported/Eigen/FFT>

#include "array/skew.h"
#include "base/per_thread.h"

namespace flawline::array {
namespace {

// A power of two, for the FFT. Bins under a pixel would stay empty.
int bins_for(double pitch) {
  int bins = 4;
  while (2 * bins <= pitch && (bins < 32 || pitch / bins > 5)) bins *= 2;
  return bins;
}

Eigen::ArrayXXcf transform(Eigen::ArrayXXcf values) {
  auto& fft = per_thread<Eigen::FFT<float>>([] {});
  for (int axis = 0; axis < 2; ++axis) {
    Eigen::ArrayXXcf out(values.rows(), values.cols());
    for (int k = 0; k < values.cols(); ++k) {
      fft.fwd(out.col(k).data(), values.col(k).data(), values.rows());
    }
    values = out.transpose();
  }
  return values;
}

}  // namespace

Box window_near(const Frame& frame, const Point& centre, const Point& size) {
  const Eigen::Array2i whole(frame.image.width, frame.image.height);
  const Eigen::Array2i side = size.array().cast<int>().min(whole);
  const Eigen::Array2i first = (centre.array().cast<int>() - side / 2).max(0).min(whole - side);
  return {first.x(), first.y(), first.x() + side.x(), first.y() + side.y()};
}

PhaseFinder::PhaseFinder(const Pattern& pattern)
    : pitch_(pattern.pitch), bins_u_(bins_for(pitch_.x())), bins_v_(bins_for(pitch_.y())) {
  constexpr int kFine = 4;
  Eigen::ArrayXXf binned = Eigen::ArrayXXf::Zero(bins_u_, bins_v_);
  for (int v = 0; v < kFine * bins_v_; ++v) {
    for (int u = 0; u < kFine * bins_u_; ++u) {
      binned(u / kFine, v / kFine) +=
          pattern.at({(u + 0.5) / (kFine * bins_u_), (v + 0.5) / (kFine * bins_v_)});
    }
  }
  matched_filter_ = transform(binned.cast<std::complex<float>>());
  // Weighing by frequency lets the lines decide, and not the uneven light.
  for (int v = 0; v < bins_v_; ++v) {
    for (int u = 0; u < bins_u_; ++u) {
      matched_filter_(u, v) *= static_cast<float>(
          std::hypot(std::min(u, bins_u_ - u) / pitch_.x(), std::min(v, bins_v_ - v) / pitch_.y()));
    }
  }
}

Point PhaseFinder::find(const Frame& frame, const Point& centre,
                        const Eigen::Matrix2d& axes) const {
  const Box window = window_near(frame, centre, (1.2 * pitch_).cwiseMax(128.0));
  // Bins in 16.16 fixed point, whose wrapping is the folding.
  const Eigen::Matrix2d to_bins = Point(bins_u_, bins_v_).asDiagonal() * axes.inverse() * 65536;
  const auto fixed = [](double value) { return static_cast<uint32_t>(std::llround(value)); };
  const uint32_t du = fixed(to_bins(0, 0)), dv = fixed(to_bins(1, 0));
  Eigen::ArrayXXf sums = Eigen::ArrayXXf::Zero(bins_u_, bins_v_), counts = sums;
  for (int y = window.y0; y < window.y1; ++y) {
    const Point start = to_bins * (Point(window.x0, y) - centre);
    uint32_t u = fixed(start.x()), v = fixed(start.y());
    for (int x = window.x0; x < window.x1; ++x, u += du, v += dv) {
      if (frame.ignores(x, y)) continue;
      const int bin = (v >> 16 & (bins_v_ - 1)) * bins_u_ + (u >> 16 & (bins_u_ - 1));
      sums(bin) += frame.image.at(x, y);
      counts(bin) += 1;
    }
  }
  const float mean = sums.sum() / std::max(counts.sum(), 1.f);
  const Eigen::ArrayXXf folded = (sums - mean * counts) / counts.max(1.f);
  // A forward transform in place of the inverse one: the conjugates make up for it.
  const Eigen::ArrayXXf fit =
      transform(transform(folded.cast<std::complex<float>>()) * matched_filter_.conjugate()).real();
  int u, v;
  const float peak = fit.maxCoeff(&u, &v);
  const auto near = [&](int du, int dv) {
    return fit((u + du) & (bins_u_ - 1), (v + dv) & (bins_v_ - 1));
  };
  return {(u + peak_offset(near(-1, 0), peak, near(1, 0))) / bins_u_,
          (v + peak_offset(near(0, -1), peak, near(0, 1))) / bins_v_};
}

}  // namespace flawline::array
