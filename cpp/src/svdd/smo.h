#pragma once

#include "svdd/solver.h"

namespace flawline::svdd {

// Runs SMO on the weights of `members` until their gap is under `goal` or `max_steps` are taken,
// and returns the steps. It changes solution.alpha, and leaves solution.gradient to the caller.
int64_t optimise_working_set(const KernelMatrix& matrix, const std::vector<double>& upper,
                             const std::vector<int>& members, double goal, int64_t max_steps,
                             Buffer<float>& cache_storage, Solution& solution);

}  // namespace flawline::svdd
