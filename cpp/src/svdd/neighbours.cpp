#include "svdd/neighbours.h"

#include <algorithm>
#include <cmath>

namespace flawline::svdd {
namespace {

// References to a panel. It bounds each thread's scratch, however many rows there are.
constexpr size_t kPanelRows = 4096;

// Calls visit(query, first, size, exponents) for references[first] to references[first + size - 1].
template <class Visit>
void scan_in_panels(const Samples& samples, const std::vector<int>& queries,
                    const std::vector<int>& references, const Visit& visit) {
  for (size_t first = 0; first < references.size(); first += kPanelRows) {
    const size_t size = std::min(kPanelRows, references.size() - first);
    const std::vector<int> part(references.data() + first, references.data() + first + size);
    Panel(samples, part).scan(samples, queries, [&](int query, const float* exponents) {
      visit(size_t(query), first, size, exponents);
    });
  }
}

// Over one padded run, with no branch, so that it is vectorised.
bool any_under(const float* exponents, float limit) {
  int count = 0;
  for (int k = 0; k < simd::kPadding; ++k) count += exponents[k] < limit;
  return count > 0;
}

}  // namespace

Neighbours nearest(const Samples& samples, const std::vector<int>& queries,
                   const std::vector<int>& references, int count) {
  require(count >= 1 && size_t(count) <= references.size(), "there are too few references");
  std::vector<float> all_exponents(queries.size() * count, HUGE_VALF);
  std::vector<int> all_rows(all_exponents.size());
  const auto keep_nearest = [&](size_t query, size_t first, size_t size, const float* exponents) {
    float* kept = &all_exponents[query * count];
    int* rows = &all_rows[query * count];
    for (size_t run = 0; run < size; run += simd::kPadding) {
      if (!any_under(exponents + run, kept[count - 1])) continue;
      for (size_t k = run; k < std::min(size, run + simd::kPadding); ++k) {
        if (exponents[k] >= kept[count - 1]) continue;
        int place = count - 1;
        for (; place > 0 && kept[place - 1] > exponents[k]; --place) {
          kept[place] = kept[place - 1];
          rows[place] = rows[place - 1];
        }
        kept[place] = exponents[k];
        rows[place] = references[first + k];
      }
    }
  };
  scan_in_panels(samples, queries, references, keep_nearest);
  std::vector<double> squared(all_exponents.begin(), all_exponents.end());
  for (double& value : squared) value /= samples.space().exponent_per_squared_unit();
  return {std::move(squared), std::move(all_rows)};
}

std::vector<double> weight_within(const Samples& samples, const std::vector<int>& members,
                                  const std::vector<double>& weights,
                                  const std::vector<double>& squared_radii) {
  require(weights.size() == members.size() && squared_radii.size() == members.size(),
          "each member needs one weight and one radius");
  std::vector<double> sums(members.size());
  const auto add_weights = [&](size_t member, size_t first, size_t size, const float* exponents) {
    const double reach = squared_radii[member] * samples.space().exponent_per_squared_unit();
    double sum = 0;
    for (size_t k = 0; k < size; ++k) sum += (exponents[k] <= reach) * weights[first + k];
    sums[member] += sum;
  };
  scan_in_panels(samples, members, members, add_weights);
  return sums;
}

}  // namespace flawline::svdd
