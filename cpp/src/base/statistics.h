#pragma once

#include <algorithm>
#include <vector>

namespace flawline {

// Moves the chosen values to the front, and returns their end. It has no branch to mispredict.
template <class T, class Test>
T* partition_evenly(T* begin, T* end, const Test& is_chosen) {
  for (T* next = begin; next < end; ++next) {
    const T value = *next;
    *next = *begin, *begin = value;
    begin += is_chosen(value);
  }
  return begin;
}

// The value at the nearest rank. Reorders the values, of which there must be some. On noise this
// takes a third of the time of std::nth_element.
template <class T>
T quantile(T* begin, T* end, double share) {
  constexpr int kMostRounds = 48;  // more are needed only by an order that defeats the pivots
  T* const nth = begin + static_cast<ptrdiff_t>(share * (end - begin - 1) + 0.5);
  for (int round = 0; end - begin > 1 && round < kMostRounds; ++round) {
    const T first = *begin, middle = begin[(end - begin) / 2];
    const T pivot = std::max(std::min(first, middle), std::min(std::max(first, middle), end[-1]));
    T* split = partition_evenly(begin, end, [&](T value) { return value < pivot; });
    if (split == begin) {
      split = partition_evenly(begin, end, [&](T value) { return !(pivot < value); });
      if (nth < split) return *nth;
    }
    (nth < split ? end : begin) = split;
  }
  if (end - begin > 1) std::nth_element(begin, nth, end);
  return *nth;
}

template <class T>
T quantile(std::vector<T>& values, double share) {
  return quantile(values.data(), values.data() + values.size(), share);
}

}  // namespace flawline
