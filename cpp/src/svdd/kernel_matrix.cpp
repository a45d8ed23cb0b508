#include "svdd/kernel_matrix.h"

#include <algorithm>
#include <cmath>

#include "base/thread_pool.h"

namespace flawline::svdd {

KernelMatrix::KernelMatrix(const Samples& samples, std::vector<double> scales)
    : samples_(samples), scales_(std::move(scales)) {
  require(scales_.size() == size_t(size()), "there must be one scale for each sample");
  for (const double scale : scales_) {
    require(scale >= 1e-9 && scale <= 1, "a scale is ", scale, ", but must be from 1e-9 to 1");
  }
}

void KernelMatrix::add_product(const std::vector<double>& weights, const std::vector<int>& rows,
                               std::vector<double>& out) const {
  std::vector<int> used;
  double largest = 0;
  for (int index = 0; index < size(); ++index) {
    if (weights[index] == 0) continue;
    used.push_back(index);
    largest = std::max(largest, std::abs(weights[index]) * scales_[index]);
  }
  if (rows.empty()) return;
  // A panel of this many columns stays in cache while the rows pass it.
  constexpr size_t kPanelColumns = 2048;
  for (size_t first = 0; first < used.size(); first += kPanelColumns) {
    const std::vector<int> members(used.begin() + first,
                                   used.begin() + std::min(used.size(), first + kPanelColumns));
    const Panel panel(samples_, members);
    std::vector<float> relative(panel.padded_size());
    for (size_t k = 0; k < members.size(); ++k) {
      const double share = weights[members[k]] * scales_[members[k]] / largest;
      if (std::abs(share) > 1e-18) relative[k] = static_cast<float>(share);  // else denormal
    }
    const auto weighted_sum = level().kernel->weighted_sum;
    panel.scan(samples_, rows, [&](int k, float* exponents) {
      out[rows[k]] += scales_[rows[k]] * largest *
                      weighted_sum(exponents, relative.data(), panel.padded_size());
    });
  }
}

int ColumnCache::capacity(size_t budget_bytes) {
  const double side = std::sqrt(double(budget_bytes) / sizeof(float));
  return std::max(1, static_cast<int>(std::min(side, 1e6)) / simd::kPadding) * simd::kPadding;
}

ColumnCache::ColumnCache(const KernelMatrix& matrix, const std::vector<int>& members,
                         Buffer<float>& storage)
    : panel_(matrix.samples_, members),
      ready_(divide_up<size_t>(members.size(), kBlock)),
      columns_(storage.reserve(members.size() * padded_size())) {
  for (const int member : members) {
    rows_.push_back(matrix.samples_.row(member));
    scales_.push_back(static_cast<float>(matrix.scales_[member]));
  }
  scales_.resize(padded_size());
}

const float* ColumnCache::column(int member) {
  const size_t width = padded_size();
  if (!ready_[member / kBlock]) {
    ready_[member / kBlock] = true;
    constexpr int kTask = 24;
    const int start = member / kBlock * kBlock;
    const int end = std::min(start + kBlock, static_cast<int>(rows_.size()));
    parallel_for(divide_up(end - start, kTask), [&](int task) {
      const int first = start + task * kTask, count = std::min(kTask, end - first);
      panel_.exponents(&rows_[first], count, columns_ + first * width);
      for (int k = first; k < first + count; ++k) {
        panel_.space().level().kernel->to_kernel(columns_ + k * width, scales_.data(), scales_[k],
                                                 padded_size());
      }
    });
  }
  return columns_ + member * width;
}

}  // namespace flawline::svdd
