#include "array/edge_matcher.h"

#include <Eigen/LU>
#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

namespace flawline::array {
namespace {

constexpr int kMostSteps = 200;  // to a period; a longer one is probed more coarsely

bool in_view(const Frame& frame, const Point& at) {
  return at.x() >= 0 && at.x() <= frame.image.width - 1 && at.y() >= 0 &&
         at.y() <= frame.image.height - 1 &&
         !frame.ignores(static_cast<int>(at.x()), static_cast<int>(at.y()));
}

}  // namespace

EdgeMatcher::EdgeMatcher(const Pattern& pattern)
    : ops_(*simd::level().sampling),
      step_(pattern.pitch.cwiseInverse().cwiseMax(1.0 / kMostSteps)) {
  const int columns = std::min(pattern.columns, kMostSteps),
            rows = std::min(pattern.rows, kMostSteps);
  const auto place = [&](int index) {
    return Point((index % columns + 0.5) / columns, (index / columns + 0.5) / rows);
  };
  for (int axis = 0; axis < 2; ++axis) {
    // Equal steps through the summed edge energy spread the probes over all the strong edges.
    const Point along = step_[axis] * Point::Unit(axis);
    std::vector<double> energy(columns * rows);
    const auto index_of = [&](int k) { return axis == 0 ? k : k % rows * columns + k / rows; };
    for (int k = 0; k < columns * rows; ++k) {
      const Point at = place(index_of(k));
      energy[k] = std::pow(std::abs(pattern.at(at + along) - pattern.at(at - along)), 3);
    }
    std::partial_sum(energy.begin(), energy.end(), energy.begin());
    const auto spread = [&](double stagger) {
      std::vector<int> steps;
      for (int k = 0; k < kPerAxis; ++k) {
        const double share = (k + std::fmod(0.5 + k * stagger, 1)) / kPerAxis;
        steps.push_back(
            static_cast<int>(std::lower_bound(energy.begin(), energy.end(), energy.back() * share) -
                             energy.begin()));
      }
      return steps;
    };
    std::vector<int> steps = spread(0);
    // Among like lines they may all come to one or two places in each, as no golden steps do.
    constexpr double kGolden = 0.6180339887;
    std::set<int> places;
    for (const int step : steps) places.insert(step % (axis ? rows : columns));
    if (pattern.staggers_probes && places.size() <= 2) steps = spread(kGolden);
    for (const int step : steps)
      probes_.push_back(make_probe(pattern, place(index_of(step)), axis));
  }
}

EdgeMatcher::Probe EdgeMatcher::make_probe(const Pattern& pattern, const Point& centre,
                                           int axis) const {
  const auto run = [&](double du, double dv) {
    Run values;
    for (int k = 0; k < kLength; ++k) {
      const Point steps = Point(du, dv) + (k - (kLength - 1) / 2.0) * Point::Unit(axis);
      values[k] = pattern.at(centre + steps.cwiseProduct(step_));
    }
    return Run(values - values.mean());
  };
  Eigen::Matrix<float, kLength, 3> terms;
  terms << run(0, 0), run(0.5, 0) - run(-0.5, 0), run(0, 0.5) - run(0, -0.5);
  // Along stripes there is nothing but rounding, which must not be matched.
  constexpr float kFlat = 1e-2f;  // grey levels
  terms = (terms.array().abs() < kFlat).select(0.f, terms);
  return {centre,       axis,         terms.col(0),
          terms.col(1), terms.col(2), terms.transpose().lazyProduct(terms)};
}

std::optional<EdgeMatcher::Match> EdgeMatcher::match(const Frame& frame, const Warp& warp,
                                                     const Point& centre) const {
  const Eigen::Matrix2d steps = warp.jacobian(centre) * step_.asDiagonal();
  Readings readings = read(frame, warp, centre, steps, Point::Zero());
  const Point whole = slide(readings);
  if (!whole.isZero()) readings = read(frame, warp, centre, steps, steps * whole);
  auto found = refine(readings);
  if (!found) return found;
  found->shift = (found->shift + whole).cwiseProduct(step_);
  Point counts = Point::Zero();
  for (size_t k = 0; k < probes_.size(); ++k) {
    const int axis = probes_[k].axis;
    if (readings[k]) found->places[axis] += probes_[k].near(centre), ++counts[axis];
  }
  for (int axis = 0; axis < 2; ++axis) found->places[axis] /= counts[axis];
  return found;
}

void EdgeMatcher::add_offsets(const Frame& frame, const Warp& warp, const Point& centre,
                              std::vector<Offset>& offsets) const {
  constexpr float kClearEdge = 0.9f;  // correlation
  const Eigen::Matrix2d steps = warp.jacobian(centre) * step_.asDiagonal();
  const Readings readings = read(frame, warp, centre, steps, Point::Zero());
  for (size_t k = 0; k < probes_.size(); ++k) {
    const Probe& probe = probes_[k];
    if (!readings[k] || !(probe.normal(0, 0) > 0)) continue;
    const int reach = slide_reach(probe.axis);
    int best = 0;
    float best_fit = 0;
    for (int slide = -reach; slide <= reach; ++slide) {
      const Run seen = readings[k]->segment<kLength>(kMaxSlide + slide);
      const float fit = (seen * probe.values).sum() /
                        std::sqrt((seen - seen.mean()).square().sum() * probe.normal(0, 0));
      if (fit > best_fit) best_fit = fit, best = slide;
    }
    if (best_fit < kClearEdge) continue;
    // Least squares for seen = gain * (values - shift * slope).
    const Run seen = readings[k]->segment<kLength>(kMaxSlide + best);
    const int term = 1 + probe.axis;
    const double value = (seen * probe.values).sum();
    const double slope = (seen * (probe.axis ? probe.slope_v : probe.slope_u)).sum();
    const double shift = (value * probe.normal(0, term) - slope * probe.normal(0, 0)) /
                         (value * probe.normal(term, term) - slope * probe.normal(0, term));
    if (!(std::abs(shift) < 1)) continue;
    offsets.push_back(
        {probe.axis, warp(probe.near(centre)).y(), (best + shift) * steps(probe.axis, probe.axis)});
  }
}

// Short of half a period, where the next like edge may lie.
int EdgeMatcher::slide_reach(int axis) const {
  constexpr double kMostPeriods = 0.4;
  return std::min(kMaxSlide, static_cast<int>(kMostPeriods / step_[axis]));
}

EdgeMatcher::Readings EdgeMatcher::read(const Frame& frame, const Warp& warp, const Point& centre,
                                        const Eigen::Matrix2d& steps, const Point& offset) const {
  Readings readings;
  for (size_t k = 0; k < probes_.size(); ++k) {
    const Point middle = warp(probes_[k].near(centre)) + offset;
    const Point step = steps.col(probes_[k].axis), half = (kSpan - 1) / 2.0 * step;
    if (!in_view(frame, middle - half) || !in_view(frame, middle + half)) continue;
    const Point start = middle - half;
    ops_.sample(pixels_of(frame.image),
                {{start.x(), start.y()}, {step.x(), step.y()}, {}, {}, kSpan, 1},
                readings[k].emplace().data());
  }
  return readings;
}

// The best whole steps along each axis, from the probes that run along it.
Point EdgeMatcher::slide(const Readings& readings) const {
  Eigen::Array<float, 2 * kMaxSlide + 1, 2> fits = decltype(fits)::Zero();
  for (size_t k = 0; k < probes_.size(); ++k) {
    for (int i = 0; readings[k] && i < kLength; ++i) {
      fits.col(probes_[k].axis) +=
          readings[k]->segment<2 * kMaxSlide + 1>(i) * probes_[k].values[i];
    }
  }
  Point best = Point::Zero();
  for (int axis = 0; axis < 2; ++axis) {
    const int reach = slide_reach(axis);
    int index;
    if (fits.col(axis).segment(kMaxSlide - reach, 2 * reach + 1).maxCoeff(&index) > 0) {
      best[axis] = index - reach;
    }
  }
  return best;
}

// Least squares for seen = gain * (values - shift . slopes), which is linear in gain * shift.
std::optional<EdgeMatcher::Match> EdgeMatcher::refine(const Readings& readings) const {
  Eigen::Matrix4f products = Eigen::Matrix4f::Zero();
  int counts[2] = {};
  for (size_t k = 0; k < probes_.size(); ++k) {
    if (!readings[k]) continue;
    ++counts[probes_[k].axis];
    const Run seen = readings[k]->segment<kLength>(kMaxSlide);
    const Run centred = seen - seen.mean();
    products.topLeftCorner<3, 3>() += probes_[k].normal;
    products.col(3) +=
        Eigen::Vector4f((probes_[k].values * centred).sum(), (probes_[k].slope_u * centred).sum(),
                        (probes_[k].slope_v * centred).sum(), centred.square().sum());
  }
  if (std::min(counts[0], counts[1]) < kPerAxis / 3) return std::nullopt;
  Eigen::Matrix3d normal = products.topLeftCorner<3, 3>().cast<double>();
  normal.diagonal().array() += 1e-5 * normal.trace() + 1e-12;
  const Eigen::Vector3d pull = products.col(3).head<3>().cast<double>();
  const Eigen::Vector3d solved = normal.inverse() * pull;
  if (!(solved[0] > 1e-9 && products(3, 3) > 0)) return Match{};
  const Point shift = -solved.tail<2>() / solved[0];
  if (shift.cwiseAbs().maxCoeff() > 2) return Match{};
  return Match{shift, std::sqrt(std::max(solved.dot(pull), 0.0) / products(3, 3))};
}

}  // namespace flawline::array
