#include "svdd/smo.h"

#include <algorithm>

#include "base/thread_pool.h"

namespace flawline::svdd {

int64_t optimise_working_set(const KernelMatrix& matrix, const std::vector<double>& upper,
                             const std::vector<int>& members, double goal, int64_t max_steps,
                             Buffer<float>& cache_storage, Solution& solution) {
  constexpr float kBarrier = 1e30f;
  ColumnCache cache(matrix, members, cache_storage);
  const int count = cache.padded_size();
  std::vector<float> gradient(count), diagonal(count, 1), rise(count, kBarrier), fall = rise;
  std::vector<double>& alpha = solution.alpha;
  const auto set_barriers = [&](int k) {
    rise[k] = alpha[members[k]] < upper[members[k]] ? 0 : kBarrier;
    fall[k] = alpha[members[k]] > 0 ? 0 : kBarrier;
  };
  // Measured from rho in units of the gap, float is precise enough for one round.
  const double unit = solution.gap;
  for (int k = 0; k < static_cast<int>(members.size()); ++k) {
    const double excess = (solution.gradient[members[k]] - solution.rho) / unit;
    gradient[k] = static_cast<float>(std::clamp(excess, -1e20, 1e20));
    diagonal[k] = static_cast<float>(matrix.diagonal(members[k]));
    set_barriers(k);
  }

  const simd::SmoOps& ops = *matrix.level().smo;
  const simd::SmoState state{gradient.data(), diagonal.data(), rise.data(), fall.data(), count};
  simd::SmoExtremes extremes = ops.update(state, diagonal.data(), diagonal.data(), 0);
  int64_t steps = 0;
  for (; steps < max_steps && extremes.highest - extremes.lowest > goal / unit; ++steps) {
    if (steps % 1024 == 0) poll_cancel();
    const int i = extremes.riser;
    const float* up = cache.column(i);
    const int j = ops.best_faller(state, i, up);
    const float* down = cache.column(j);
    double &riser = alpha[members[i]], &faller = alpha[members[j]];
    const double curvature = std::max(double(up[i]) + down[j] - 2.0 * up[j], 1e-7 * diagonal[i]);
    const double room = upper[members[i]] - riser;
    const double step = std::min({(gradient[j] - gradient[i]) * unit / curvature, room, faller});
    riser = step == room ? upper[members[i]] : riser + step;
    faller -= step;
    set_barriers(i);
    set_barriers(j);
    extremes = ops.update(state, up, down, static_cast<float>(step / unit));
  }
  return steps;
}

}  // namespace flawline::svdd
