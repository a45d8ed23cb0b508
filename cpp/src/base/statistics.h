#pragma once

#include <algorithm>
#include <vector>

namespace flawline {

// The value at the nearest rank. Reorders `values`, which must not be empty.
template <class T>
T quantile(std::vector<T>& values, double share) {
  const auto nth = values.begin() + static_cast<ptrdiff_t>(share * (values.size() - 1) + 0.5);
  std::nth_element(values.begin(), nth, values.end());
  return *nth;
}

}  // namespace flawline
