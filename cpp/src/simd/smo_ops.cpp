#include "simd/packet.h"

namespace flawline::simd::FLAWLINE_LEVEL {
namespace {

constexpr float kHuge = 3e38f;

// The least of the values offered, and the first place where it stood.
class ArgMin {
 public:
  void offer(Floats values) {
    where_ = pselect(pcmp_lt(values, least_), next_, where_);
    least_ = pmin(values, least_);
    next_ = padd(next_, all(kLanes));
  }
  float value() const { return predux_min(least_); }
  int index() const {
    return static_cast<int>(predux_min(pselect(pcmp_eq(least_, all(value())), where_, all(kHuge))));
  }

 private:
  Floats least_ = all(kHuge), where_ = all(0), next_ = plset<Floats>(0);
};

SmoExtremes update(const SmoState& shared, const float* up, const float* down, float step) {
  const SmoState state = shared;
  ArgMin riser;
  Floats highest = all(-kHuge);
  for (int i = 0; i < state.count; i += kLanes) {
    const Floats change = psub(load(up + i), load(down + i));
    const Floats gradient = pmadd(change, all(step), load(state.gradient + i));
    store(state.gradient + i, gradient);
    riser.offer(padd(gradient, load(state.rise_barrier + i)));
    highest = pmax(highest, psub(gradient, load(state.fall_barrier + i)));
  }
  return {riser.index(), riser.value(), predux_max(highest)};
}

int best_faller(const SmoState& state, int riser, const float* column) {
  const Floats lowest = all(state.gradient[riser]), own = all(state.diagonal[riser]);
  const Floats flattest = all(state.diagonal[riser] * 1e-7f);
  ArgMin best;
  for (int i = 0; i < state.count; i += kLanes) {
    const Floats gradient = psub(load(state.gradient + i), load(state.fall_barrier + i));
    const Floats slope = pmax(psub(gradient, lowest), all(0));
    const Floats curvature = pmadd(load(column + i), all(-2), padd(own, load(state.diagonal + i)));
    best.offer(pnegate(pdiv(pmul(slope, slope), pmax(curvature, flattest))));
  }
  return best.index();
}

}  // namespace

extern const SmoOps kSmoOps{update, best_faller};

}  // namespace flawline::simd::FLAWLINE_LEVEL
