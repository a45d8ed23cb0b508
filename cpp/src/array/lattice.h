#pragma once

#include <optional>
#include <string>

#include "array/edge_matcher.h"
#include "array/phase.h"

namespace flawline::array {

constexpr const char* kNothingToInspect = "the ignore mask leaves nothing to inspect";

struct Registration {
  std::optional<Warp> warp;
  std::string problem;  // why there is no warp
  double support = 0;   // the share of the frame where the pattern lies on the warp
  double quality = 0;   // the median match there
};

// Finds a learned pattern in an image: skew and phase at one place, then a warp grown outwards from
// there by sub-pixel matches. The cost hardly depends on the image's size.
class Lattice {
 public:
  explicit Lattice(const FieldReader& fields);

  const Pattern& pattern() const { return pattern_; }
  const EdgeMatcher& matcher() const { return matcher_; }
  // How far the pattern may lie from a smooth warp.
  double tolerance_px() const { return tolerance_px_; }
  Registration find(const Frame& frame) const;
  // A lens draws each colour at a scale of its own. This moves the guide's warp onto a channel.
  Warp follow(const EdgeMatcher& channel, const Frame& frame, Warp warp) const;

 private:
  struct Survey {
    std::vector<Warp::Observation> matches;
    std::vector<double> qualities;
    int tried = 0;
  };
  void survey(const EdgeMatcher& matcher, const Frame& frame, const Warp& warp, const Point& first,
              const Point& last, int side, Survey& found) const;
  static double usual_miss(const Warp& warp, const Survey& found, double share);
  Registration grow_from(const Frame& frame, const Point& seed) const;
  std::string implausible(const Frame& frame, const Warp& warp) const;

  Pattern pattern_;
  PhaseFinder phase_;
  EdgeMatcher matcher_;
  double min_match_;
  double tolerance_px_;
};

}  // namespace flawline::array
