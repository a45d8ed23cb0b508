// Q[i][j] = scale[i] * scale[j] * K(x[i], x[j]): all that the solver knows of a kernel. Scales of 1
// give the Gaussian kernel, and D(x) gives the quasiconformal one of equation 11.
#pragma once

#include <vector>

#include "svdd/samples.h"

namespace flawline::svdd {

class KernelMatrix {
 public:
  // Scales are from 1e-9 to 1, which keeps every entry within float's range.
  KernelMatrix(const Samples& samples, std::vector<double> scales);

  int size() const { return samples_.size(); }
  const simd::Level& level() const { return samples_.space().level(); }
  double diagonal(int index) const { return scales_[index] * scales_[index]; }
  // out[row] += (Q * weights)[row] for each of `rows`, without storing any of Q.
  void add_product(const std::vector<double>& weights, const std::vector<int>& rows,
                   std::vector<double>& out) const;

 private:
  friend class ColumnCache;
  const Samples& samples_;
  std::vector<double> scales_;
};

// The columns of Q within one working set, each block computed when it is first needed.
class ColumnCache {
 public:
  // The largest working set whose columns all fit the budget.
  static int capacity(size_t budget_bytes);

  ColumnCache(const KernelMatrix& matrix, const std::vector<int>& members, Buffer<float>& storage);
  int padded_size() const { return panel_.padded_size(); }
  const float* column(int member);

 private:
  static constexpr int kBlock = 96;
  const Panel panel_;
  std::vector<const void*> rows_;
  std::vector<float> scales_;
  std::vector<bool> ready_;
  float* columns_;
};

}  // namespace flawline::svdd
