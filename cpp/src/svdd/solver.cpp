#include "svdd/solver.h"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <numeric>

#include "svdd/smo.h"

namespace flawline::svdd {
namespace {

// Larger working sets save rounds, but their columns fall out of the CPU's caches.
constexpr int kMaxWorkingSet = 2048;

class Solver {
 public:
  Solver(const KernelMatrix& matrix, const Problem& problem, const SolverOptions& options)
      : matrix_(matrix), problem_(problem), options_(options), upper_(problem.upper) {
    for (int i = 0; i < matrix.size(); ++i) {
      if (upper_[i] > 0) everyone_.push_back(i);
    }
    const double room = std::accumulate(upper_.begin(), upper_.end(), 0.0);
    require(room >= 1 - 1e-9, "the upper bounds sum to ", room, ", but must reach 1");
    mean_upper_ = std::min(room / everyone_.size(), 1.0);
  }

  Solution run() {
    const int64_t max_steps =
        options_.max_steps > 0 ? options_.max_steps : 10'000'000 + 100 * int64_t{matrix_.size()};
    choose_start();
    recompute_gradient();
    for (;;) {
      measure_gap();
      if (options_.progress) options_.progress(s_.steps, s_.gap / goal_);
      const bool out_of_steps = s_.steps >= max_steps;
      const bool done = s_.gap <= goal_ || out_of_steps;
      if (quadratic_ < 1e-2 * quadratic_at_recompute_) {
        // Rounding errors of the larger gradients would swamp the present ones.
        recompute_gradient();
      } else if (done && active_.size() < everyone_.size()) {
        unshrink();
      } else if (done) {
        s_.stop = s_.gap <= goal_ ? Stop::kConverged : Stop::kStepLimit;
        break;
      } else if (!improve(max_steps - s_.steps)) {
        unshrink();
        measure_gap();
        s_.stop = Stop::kStalled;
        break;
      }
    }
    return std::move(s_);
  }

 private:
  bool can_rise(int i) const { return s_.alpha[i] < upper_[i]; }
  bool can_fall(int i) const { return s_.alpha[i] > 0; }

  // Missing weight goes where a few probes find the lowest gradient: most of it then stays.
  void choose_start() {
    std::vector<double>& alpha = s_.alpha = problem_.start;
    alpha.resize(matrix_.size());
    for (int i = 0; i < matrix_.size(); ++i) alpha[i] = std::clamp(alpha[i], 0.0, upper_[i]);
    const double placed = std::accumulate(alpha.begin(), alpha.end(), 0.0);
    if (placed > 1 - 1e-12) {
      if (placed > 1 + 1e-12) {
        for (double& weight : alpha) weight /= placed;
      }
      return;
    }
    const size_t count = everyone_.size();
    const size_t probes = std::min(count, size_t(std::clamp(0.125 / mean_upper_, 16.0, 512.0)));
    std::vector<double> weights(matrix_.size()), estimate = problem_.linear;
    for (size_t k = 0; k < probes; ++k) weights[everyone_[k * count / probes]] = 1.0 / probes;
    matrix_.add_product(weights, everyone_, estimate);
    std::vector<std::pair<double, int>> heap;
    for (const int i : everyone_) {
      heap.emplace_back(weights[i] * matrix_.diagonal(i) - estimate[i], i);
    }
    std::make_heap(heap.begin(), heap.end());
    for (double missing = 1 - placed; missing > 1e-12 && !heap.empty(); heap.pop_back()) {
      std::pop_heap(heap.begin(), heap.end());
      const int i = heap.back().second;
      const double room = upper_[i] - alpha[i];
      alpha[i] = room <= missing + 1e-12 ? upper_[i] : alpha[i] + missing;
      missing -= room;
    }
  }

  void recompute_gradient() {
    s_.gradient = problem_.linear;
    matrix_.add_product(s_.alpha, everyone_, s_.gradient);
    synchronise();
    quadratic_at_recompute_ = 0;
  }

  void synchronise() {
    active_ = everyone_;
    synchronised_alpha_ = s_.alpha;
    synchronised_gradient_ = s_.gradient;
  }

  std::vector<double> change_since(const std::vector<double>& before) const {
    std::vector<double> change(before.size());
    for (size_t i = 0; i < before.size(); ++i) change[i] = s_.alpha[i] - before[i];
    return change;
  }

  void unshrink() {
    std::vector<int> resting;
    std::set_difference(everyone_.begin(), everyone_.end(), active_.begin(), active_.end(),
                        std::back_inserter(resting));
    for (const int i : resting) s_.gradient[i] = synchronised_gradient_[i];
    matrix_.add_product(change_since(synchronised_alpha_), resting, s_.gradient);
    synchronise();
  }

  void measure_gap() {
    lowest_ = HUGE_VAL, highest_ = -HUGE_VAL;
    double free_sum = 0, trace = 0;
    int free_count = 0;
    for (const int i : active_) {
      const double gradient = s_.gradient[i];
      if (can_rise(i)) lowest_ = std::min(lowest_, gradient);
      if (can_fall(i)) highest_ = std::max(highest_, gradient);
      if (can_rise(i) && can_fall(i)) free_sum += gradient, ++free_count;
    }
    quadratic_ = 0;
    for (const int i : everyone_) {
      quadratic_ += s_.alpha[i] * (s_.gradient[i] - problem_.linear[i]);
      trace += s_.alpha[i] * matrix_.diagonal(i);
    }
    if (quadratic_at_recompute_ == 0) quadratic_at_recompute_ = quadratic_;
    s_.gap = std::max(highest_ - lowest_, 0.0);
    s_.rho = free_count            ? free_sum / free_count
             : lowest_ == HUGE_VAL ? highest_
                                   : (lowest_ + highest_) / 2;
    const double radius = std::max(trace - quadratic_, 1e-4 * quadratic_);
    goal_ = options_.tolerance * std::min({mean_upper_, quadratic_, radius});
  }

  // Those at a bound that no partner could move.
  void shrink() {
    const auto rests = [&](int i) {
      return (!can_fall(i) && s_.gradient[i] > highest_) ||
             (!can_rise(i) && s_.gradient[i] < lowest_);
    };
    active_.erase(std::remove_if(active_.begin(), active_.end(), rests), active_.end());
  }

  // The violating pairs, worst first, and as many again of those next in line.
  std::vector<int> choose_working_set() const {
    std::vector<std::pair<double, int>> risers, fallers;
    for (const int i : active_) {
      if (can_rise(i)) risers.emplace_back(s_.gradient[i], i);
      if (can_fall(i)) fallers.emplace_back(-s_.gradient[i], i);
    }
    const size_t capacity = std::min(ColumnCache::capacity(options_.cache_bytes), kMaxWorkingSet);
    for (auto* side : {&risers, &fallers}) {
      const size_t kept = std::min(side->size(), capacity);
      std::nth_element(side->begin(), side->begin() + kept - 1, side->end());
      side->resize(kept);
      std::sort(side->begin(), side->end());
    }
    size_t pairs = 0;
    while (pairs < std::min(risers.size(), fallers.size()) &&
           risers[pairs].first < -fallers[pairs].first) {
      ++pairs;
    }
    std::vector<int> members;
    std::vector<bool> taken(matrix_.size());
    for (size_t rank = 0; rank < 2 * pairs + 32; ++rank) {
      for (const auto* side : {&risers, &fallers}) {
        if (rank >= side->size() || members.size() == capacity) continue;
        const int i = (*side)[rank].second;
        if (!taken[i]) members.push_back(i);
        taken[i] = true;
      }
    }
    return members;
  }

  bool improve(int64_t steps_left) {
    if (options_.shrinking) shrink();
    const std::vector<int> members = choose_working_set();
    const std::vector<double> before = s_.alpha;
    // Polishing a working set is wasted while others outside it still violate.
    const double share = members.size() == active_.size() ? 1e-3 : 0.05;
    s_.steps += optimise_working_set(
        matrix_, upper_, members, std::max(0.5 * goal_, share * s_.gap),
        std::min<int64_t>(steps_left, 100 * members.size()), cache_storage_, s_);
    matrix_.add_product(change_since(before), active_, s_.gradient);
    return s_.alpha != before;
  }

  const KernelMatrix& matrix_;
  const Problem& problem_;
  const SolverOptions& options_;
  const std::vector<double>& upper_;
  Solution s_;
  std::vector<int> everyone_, active_;
  // As they were when every gradient was last up to date.
  std::vector<double> synchronised_alpha_, synchronised_gradient_;
  Buffer<float> cache_storage_;
  double mean_upper_ = 0, lowest_ = 0, highest_ = 0, goal_ = 0;
  double quadratic_ = 0, quadratic_at_recompute_ = 0;  // a'Qa
};

}  // namespace

Solution solve(const KernelMatrix& matrix, const Problem& problem, const SolverOptions& options) {
  const size_t size = matrix.size();
  require(problem.linear.size() == size && problem.upper.size() == size &&
              (problem.start.empty() || problem.start.size() == size),
          "linear, upper and start must have one value for each of the ", size, " samples");
  for (const auto* values : {&problem.linear, &problem.upper, &problem.start}) {
    for (const double value : *values) {
      require(std::isfinite(value) && (value >= 0 || values == &problem.linear),
              "linear, upper and start must be finite, and the last two not negative");
    }
  }
  require(options.tolerance > 0, "tolerance is ", options.tolerance, ", but must be positive");
  return Solver(matrix, problem, options).run();
}

}  // namespace flawline::svdd
