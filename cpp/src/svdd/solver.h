// Solves
//
//   minimise  a'Qa / 2 + p'a   subject to   sum(a) = 1,  0 <= a[i] <= upper[i]
//
// for a positive semi-definite Q. With p = -diag(Q) / 2 this is the SVDD dual (equation 2), and
// with p = 0 the one-class SVM's. With the gradient g = Qa + p, a is optimal when some rho has g[i]
// >= rho wherever a[i] can rise, and g[i] <= rho wherever it can fall. The gap is the most by which
// a pair of weights breaks that.
//
// Each round takes the worst violators as a working set, runs SMO on it with second-order pair
// selection (Fan, Chen and Lin 2005), and brings the other gradients up to date in one blocked
// product. Samples that rest at a bound are shrunk out of those products until the end.
#pragma once

#include <functional>
#include <vector>

#include "svdd/kernel_matrix.h"

namespace flawline::svdd {

struct Problem {
  std::vector<double> linear;  // p
  std::vector<double> upper;   // 0 leaves a sample out
  std::vector<double> start;   // a warm start, made feasible if it is not; or empty
};

struct SolverOptions {
  // The gap at which to stop, in units of the mean upper bound, as in LIBSVM; or of a'Qa or the
  // sphere's squared radius, where those are smaller.
  double tolerance = 1e-3;
  int64_t max_steps = 0;  // 0: a bound that grows with the problem
  size_t cache_bytes = size_t{200} << 20;
  bool shrinking = true;
  std::function<void(int64_t steps, double gap_over_goal)> progress;
};

enum class Stop { kConverged, kStepLimit, kStalled };

struct Solution {
  std::vector<double> alpha, gradient;
  double rho = 0, gap = 0;
  int64_t steps = 0;
  Stop stop = Stop::kConverged;
};

Solution solve(const KernelMatrix& matrix, const Problem& problem, const SolverOptions& options);

}  // namespace flawline::svdd
