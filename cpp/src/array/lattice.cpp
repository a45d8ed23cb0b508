#include "array/lattice.h"

#include <Eigen/Geometry>
#include <algorithm>
#include <cmath>

#include "array/skew.h"
#include "array/wobble.h"
#include "base/statistics.h"
#include "base/thread_pool.h"

namespace flawline::array {
namespace {

constexpr double kMinPitch = 4, kMaxPitch = 4096;  // pixels
constexpr double kMinSupport = 0.3, kAmpleSupport = 0.8;
constexpr double kMaxPitchError = 0.05, kMaxDistortion = 0.2;

constexpr int kWobbleRounds = 4;  // each reaches four pixels further

constexpr double kMatchErrorPx = 0.04;
constexpr double kRowErrorPx = 0.07;  // from where a sharp edge lies among the pixels
// Of the misses. A wobble that leaves more is not what moved the pattern: the cells of a solar
// panel, for one, each lie a little otherwise.
constexpr double kMostLeft = 0.8;
constexpr double kRegularPx = 0.15, kMostLeftIfRegular = 0.9;  // where the misses are this small

// Of a survey's outermost nodes, so that they keep most of their period in view.
Point inset(const Point& pitch) {
  constexpr double kPeriods = 0.4, kProbePx = 4;
  return (kPeriods * pitch).array() + kProbePx;
}

// Whether they differ by more than a block's model takes in, anywhere on the frame's rim.
bool parts_from(const Warp& one, const Warp& other, const Point& size) {
  constexpr double kHarmlessPx = 0.1;
  for (int node = 0; node < 9; ++node) {
    const Point pixel = size.cwiseProduct(Point(node % 3, node / 3)) / 2;
    if ((other(one.inverse(pixel)) - pixel).norm() > kHarmlessPx) return true;
  }
  return false;
}

std::string exposure_problem(const Frame& frame) {
  const ImageView& image = frame.image;
  std::vector<int> levels;
  // Odd steps, so that they do not keep meeting one phase of the pattern.
  for (int y = 0; y < image.height; y += image.height / 97 | 1) {
    for (int x = y % 7; x < image.width; x += image.width / 97 | 1) {
      if (!frame.ignores(x, y)) levels.push_back(image.at(x, y));
    }
  }
  if (levels.empty()) return kNothingToInspect;
  constexpr double kStray = 0.02;  // the share of levels at each end that is passed over
  constexpr int kBlack = 12, kWhite = 250, kFlat = 5;  // grey levels
  const int low = quantile(levels, kStray), high = quantile(levels, 1 - kStray);
  if (high <= kBlack) return "the image is black throughout";
  if (low >= kWhite && low + kFlat >= high && ((high + 1) & high) == 0) {
    return "the image is saturated throughout";
  }
  return "";
}

}  // namespace

Lattice::Lattice(const FieldReader& fields)
    : pattern_(fields, Point(fields.doubles("pitch", {2}, kMinPitch, kMaxPitch).data())),
      phase_(pattern_),
      matcher_(pattern_),
      min_match_(fields.number("min_match", 0, 1)),
      tolerance_px_(std::max(0.5, pattern_.pitch.minCoeff() / 20)) {}

void Lattice::survey(const EdgeMatcher& matcher, const Frame& frame, const Warp& warp,
                     const Point& first, const Point& last, int side, Survey& found) const {
  std::vector<std::optional<EdgeMatcher::Match>> nodes(side * side);
  parallel_for(side * side, [&](int node) {
    const Point share = Point(node % side, node / side) / (side - 1);
    const Point centre = warp.inverse(first + (last - first).cwiseProduct(share));
    nodes[node] = matcher.match(frame, warp, centre);
  });
  for (const auto& match : nodes) {
    if (!match) continue;
    ++found.tried;
    if (match->quality < min_match_) continue;
    const auto& places = match->places;
    found.matches.push_back(
        {places, warp.at_each({places[0] + match->shift, places[1] + match->shift})});
    found.qualities.push_back(match->quality);
  }
}

// That which this share of the matches stay under.
double Lattice::usual_miss(const Warp& warp, const Survey& found, double share) {
  std::vector<double> misses;
  for (const auto& match : found.matches) misses.push_back(warp.miss(match));
  return misses.size() < 4 ? 0 : quantile(misses, share);
}

Registration Lattice::grow_from(const Frame& frame, const Point& seed) const {
  const Point& pitch = pattern_.pitch;
  const Point size(frame.image.width, frame.image.height);
  constexpr double kLeastWindow = 288, kMostWindow = 2048;  // pixels in which the skew shows
  // The surveyed area starts at this, in periods and in pixels, and grows by kGrowth each round.
  constexpr double kFirstReach = 0.6, kLeastReach = 24, kGrowth = 1.8;
  const Box window =
      window_near(frame, seed, (2 * pitch).cwiseMax(kLeastWindow).cwiseMin(kMostWindow));
  const Eigen::Matrix2d axes =
      Eigen::Rotation2Dd(find_skew(frame, window)).toRotationMatrix() * pitch.asDiagonal();
  Warp warp(seed - axes * phase_.find(frame, seed, axes), axes, size.cwiseQuotient(2 * pitch));

  Warp straight = warp;
  straight.settle();

  const Point first = inset(pitch), last = size - first;
  Survey grown;
  for (Point reach = (kFirstReach * pitch).cwiseMax(kLeastReach);; reach *= kGrowth) {
    const Point from = (seed - reach).cwiseMax(first), to = (seed + reach).cwiseMin(last);
    if (from == first && to == last) break;
    survey(matcher_, frame, warp, from, to, 3, grown);
    warp.fit(grown.matches, tolerance_px_);
  }
  survey(matcher_, frame, warp, first, last, 4, grown);
  warp.fit(grown.matches, tolerance_px_);
  Survey final;
  survey(matcher_, frame, warp, first, last, 7, final);
  warp.fit(final.matches, tolerance_px_);
  // With no skew, all matches in a row err alike. A cubic would follow that, and stray at the rim.
  constexpr double kMost = 0.75, kNearlyAll = 0.9;
  straight.fit(final.matches, tolerance_px_);
  if (usual_miss(straight, final, kMost) < kRowErrorPx && parts_from(straight, warp, size))
    warp = straight;
  // Where no defect spoils a match, a slight wobble shows in the worst few, and any gain counts.
  const bool clean = usual_miss(warp, final, kNearlyAll) < 2 * kMatchErrorPx;
  const double share = clean ? kNearlyAll : kMost, miss = usual_miss(warp, final, share);
  for (int round = 0; round < kWobbleRounds && miss > kMatchErrorPx; ++round) {
    auto wobble = measure_wobble(matcher_, frame, warp, pitch);
    if (!wobble) break;
    Warp wobbling = warp;
    wobbling.set_wobble(std::move(*wobble));
    Survey again;
    survey(matcher_, frame, wobbling, first, last, 7, again);
    // The last word is the wobble's, which reaches the frame's first and last rows.
    if (round < kWobbleRounds / 2) wobbling.fit(again.matches, tolerance_px_);
    const double most_left = miss < kRegularPx ? kMostLeftIfRegular : kMostLeft;
    if (usual_miss(wobbling, again, share) > (round || clean ? 1 : most_left) * miss) break;
    warp = std::move(wobbling), final = std::move(again);
  }

  std::vector<double> qualities;
  for (size_t k = 0; k < final.matches.size(); ++k) {
    const double error = warp.miss(final.matches[k]);
    if (!(error < tolerance_px_)) continue;
    qualities.push_back(final.qualities[k]);
  }
  if (qualities.size() < 4) return {};
  return {warp, implausible(frame, warp), double(qualities.size()) / final.tried,
          quantile(qualities, 0.5)};
}

Warp Lattice::follow(const EdgeMatcher& channel, const Frame& frame, Warp warp) const {
  const Point first = inset(pattern_.pitch);
  const Point last = Point(frame.image.width, frame.image.height) - first;
  const Warp guide = warp;
  warp.settle();
  // The middle first, since the corners may lie further off than a match reaches.
  for (const double margin : {0.2, 0.0}) {
    Survey found;
    survey(channel, frame, warp, first + margin * (last - first), last - margin * (last - first),
           margin ? 4 : 6, found);
    if (found.matches.size() <= kMinSupport * found.tried) return guide;
    warp.fit(found.matches, tolerance_px_);
    if (usual_miss(warp, found, 0.5) > tolerance_px_ / 2) return guide;
  }
  return implausible(frame, warp).empty() ? warp : guide;
}

std::string Lattice::implausible(const Frame& frame, const Warp& warp) const {
  const Point size(frame.image.width, frame.image.height);
  const auto off_by = [&](const Point& pitch) {
    return (pitch.cwiseQuotient(pattern_.pitch).array() - 1).abs().maxCoeff();
  };
  if (const Point pitch = warp.mean_pitch(size); !(off_by(pitch) <= kMaxPitchError)) {
    return text("the lattice has a pitch of ", pitch.x(), " x ", pitch.y(),
                " px, but the recipe's is ", pattern_.pitch.x(), " x ", pattern_.pitch.y());
  }
  for (int node = 0; node < 9; ++node) {
    const Point place = size.cwiseProduct(Point(node % 3, node / 3)) / 2, at = warp.inverse(place);
    if (!(off_by(warp.jacobian(at).colwise().norm()) <= kMaxDistortion &&
          (warp(at) - place).norm() < 1)) {
      return "the lattice is too distorted to follow";
    }
  }
  return "";
}

Registration Lattice::find(const Frame& frame) const {
  const Point size(frame.image.width, frame.image.height);
  const auto refusal = [&](const std::string& why) { return Registration{std::nullopt, why}; };
  if ((size.array() < pattern_.pitch.array().max(16.0)).any()) {
    return refusal(text("the image of ", frame.image.width, " x ", frame.image.height,
                        " px is smaller than one period of the recipe's lattice"));
  }
  // A defect or a bare area at one seed must not lose the whole image.
  constexpr double kSeeds[][2] = {{0.5, 0.5},   {0.25, 0.25}, {0.75, 0.75},
                                  {0.75, 0.25}, {0.25, 0.75}, {0.5, 0.85},
                                  {0.5, 0.15},  {0.15, 0.5},  {0.85, 0.5}};
  Registration best;
  const auto merit = [](const Registration& found) {
    return found.support * found.quality * (found.problem.empty() ? 1 : 0.5);
  };
  for (const auto& seed : kSeeds) {
    Registration found = grow_from(frame, size.cwiseProduct(Point(seed[0], seed[1])));
    if (merit(found) > merit(best)) best = std::move(found);
    if (best.support >= kAmpleSupport && best.problem.empty()) break;
  }
  if (best.support < kMinSupport) {
    const std::string exposure = exposure_problem(frame);
    return refusal(!exposure.empty()
                       ? exposure
                       : text("the recipe's lattice of ", pattern_.pitch.x(), " x ",
                              pattern_.pitch.y(), " px was not found: the image has another ",
                              "pattern or none, or is out of focus or skewed by over 5 degrees"));
  }
  return best.problem.empty() ? best : refusal(best.problem);
}

}  // namespace flawline::array
