#include "surface/alignment.h"

#include <Eigen/Cholesky>
#include <atomic>
#include <iterator>
#include <set>
#include <tuple>

#include "base/thread_pool.h"

namespace flawline::surface {
namespace {

// Radians. Both the part that was learned and the one in the scan may be turned by over 5 degrees.
constexpr double kMaxTurn = 0.21;
// A part that lies nearer the lens looks larger. It is inspected as such, and its size is judged.
constexpr double kMaxScaling = 0.03;
constexpr double kVotingCosine = 0.97, kMatchingCosine = 0.9;  // between two normals that agree
constexpr double kSpacingPx = 2 * kEdgeSquare;                 // of the points along an edge
constexpr double kVotesAcross = 80;  // squares of the ballot along the part's diagonal
constexpr size_t kMostVoters = 400, kMostFitted = 800, kMostCandidates = 6;
constexpr size_t kTaskEdges = 128;
// So many rows may be missing from a part's start, and it is still placed.
constexpr double kLostRows = 2048;

struct Bounds {
  Vec low{HUGE_VAL, HUGE_VAL}, high{-HUGE_VAL, -HUGE_VAL};

  explicit Bounds(const Edges& edges) {
    for (const EdgePoint& edge : edges) {
      low = {std::min(low.x, edge.at.x), std::min(low.y, edge.at.y)};
      high = {std::max(high.x, edge.at.x), std::max(high.y, edge.at.y)};
    }
  }
  Vec size() const { return high - low; }
  Vec centre() const { return (low + high) * 0.5; }
};

Edges at_most(const Edges& edges, size_t most) {
  if (edges.size() <= most) return edges;
  // The golden ratio steps through them evenly, without falling in with the order of a row.
  constexpr double kGolden = 0.6180339887498949;
  Edges kept;
  for (size_t k = 0; k < edges.size(); ++k) {
    if ((k * kGolden - double(int64_t(k * kGolden))) * edges.size() < most)
      kept.push_back(edges[k]);
  }
  return kept;
}

// One for each square and each eighth of a turn.
Edges thinned(const Edges& edges, double square) {
  std::set<std::tuple<long, long, long>> taken;
  Edges kept;
  for (const EdgePoint& edge : edges) {
    const long heading = std::lround(std::atan2(edge.normal.y, edge.normal.x) * 4 / kPi) & 7;
    if (taken.emplace(std::lround(edge.at.x / square), std::lround(edge.at.y / square), heading)
            .second) {
      kept.push_back(edge);
    }
  }
  return kept;
}

struct Candidate {
  Pose pose;
  double support = 0;
};

// The likeliest shift at one turn. A vote counts for the four squares round it, and a voter has
// one vote in each.
Candidate vote(const Edges& part, const Edges& voters, double angle, double square) {
  const Bounds own(part), seen(voters);
  const Pose turn{{}, Vec::at_angle(angle)};
  const double reach = own.size().length() / 2 + 2 * square;
  const Vec corner = seen.low - Vec{reach, reach};
  const auto squares = [&](double span) {
    return static_cast<size_t>((span + 2 * reach) / square);
  };
  const size_t columns = squares(seen.size().x) + 1;
  struct Tally {
    uint16_t votes, last_voter;
  };
  std::vector<Tally> tallies(columns * (squares(seen.size().y) + 1));
  Edges turned;
  for (const EdgePoint& edge : part)
    turned.push_back({turn.to_image(edge.at - own.centre()), turn.to_image(edge.normal), 0});
  size_t best = 0;
  uint16_t voter = 0;
  for (const EdgePoint& edge : voters) {
    ++voter;
    for (const EdgePoint& twin : turned) {
      if (edge.normal.dot(twin.normal) < kVotingCosine) continue;
      const Vec place = (edge.at - twin.at - corner) * (1 / square);
      const size_t first = static_cast<int>(place.y) * columns + static_cast<int>(place.x);
      for (const size_t k : {first, first + 1, first + columns, first + columns + 1}) {
        if (tallies[k].last_voter == voter) continue;
        tallies[k].last_voter = voter;
        if (++tallies[k].votes > tallies[best].votes) best = k;
      }
    }
  }
  const Vec centre = corner + Vec{double(best % columns), double(best / columns)} * square;
  return {{centre - turn.to_image(own.centre()), turn.axis}, double(tallies[best].votes)};
}

}  // namespace

Aligner::Aligner(Edges edges, double tolerance_px)
    : edges_(std::move(edges)),
      tolerance_px_(tolerance_px),
      grid_(edges_.size(), [&](size_t k) { return edges_[k].at; }) {}

const EdgePoint* Aligner::nearest(Vec place, Vec normal, double reach) const {
  const EdgePoint* found = nullptr;
  double least;
  const auto weigh = [&](size_t k) {
    const EdgePoint& edge = edges_[k];
    const Vec offset = place - edge.at;
    const bool fits = int(normal.dot(edge.normal) > kMatchingCosine) &
                      (std::abs(offset.dot(edge.normal)) < reach);
    const bool nearer = fits & (offset.dot(offset) < least);
    found = nearer ? &edge : found, least = nearer ? offset.dot(offset) : least;
  };
  // Mostly one lies close by, and then no farther one can be the nearest.
  for (const double radius : {kSpacingPx / 2, reach + kSpacingPx}) {
    least = radius * radius;
    grid_.near(place, radius, weigh);
    if (found) break;
  }
  return found;
}

Pose Aligner::step_closer(const Edges& seen, const Pose& pose, double reach, bool scales) const {
  const Bounds bounds(seen);
  const Vec pivot = pose.to_part(bounds.centre());
  const double radius = bounds.size().length() / 2 + 1;
  // The damping holds still what the edges leave free, such as the turn of a round lens.
  Eigen::Matrix4d normal = 0.5 * Eigen::Matrix4d::Identity();
  Eigen::Vector4d pull = Eigen::Vector4d::Zero();
  std::vector<const EdgePoint*> twins(seen.size());
  parallel_ranges(seen.size(), kTaskEdges, [&](size_t begin, size_t end) {
    for (size_t k = begin; k < end; ++k)
      twins[k] = nearest(pose.to_part(seen[k].at), pose.turned_back(seen[k].normal), reach);
  });
  for (size_t k = 0; k < seen.size(); ++k) {
    const Vec place = pose.to_part(seen[k].at), arm = (place - pivot) * (1 / radius);
    const EdgePoint* twin = twins[k];
    if (!twin) continue;
    const double miss = twin->normal.dot(place - twin->at);
    const double weight = std::pow(1 - miss * miss / (reach * reach), 2);  // Tukey's
    const Eigen::Vector4d effect{twin->normal.x, twin->normal.y, arm.cross(twin->normal),
                                 scales ? arm.dot(twin->normal) : 0};
    normal += weight * effect * effect.transpose();
    pull -= weight * miss * effect;
  }
  const Eigen::Vector4d move = normal.llt().solve(pull);
  Pose next{{},
            Vec::at_angle(pose.angle() - move[2] / radius),
            std::clamp(pose.scale * (1 - move[3] / radius), 1 - kMaxScaling, 1 + kMaxScaling)};
  next.origin = bounds.centre() - next.to_image(pivot + Vec{move[0], move[1]});
  return next;
}

Pose Aligner::refine(const Edges& seen, Pose pose) const {
  const Edges some = at_most(seen, kMostFitted);
  for (const double reach : {2.0, 1.5, 1.5})
    pose = step_closer(some, pose, reach * tolerance_px_, true);
  return pose;
}

int Aligner::matches(const Edges& seen, const Pose& pose, size_t first) const {
  std::atomic<ptrdiff_t> count{0};
  parallel_ranges(seen.size() - first, kTaskEdges, [&](size_t begin, size_t end) {
    count += std::count_if(
        seen.begin() + first + begin, seen.begin() + first + end, [&](const auto& edge) {
          return nearest(pose.to_part(edge.at), pose.turned_back(edge.normal), tolerance_px_);
        });
  });
  return static_cast<int>(count);
}

int Aligner::expected(const Pose& pose, const Box& box) const {
  return static_cast<int>(std::count_if(edges_.begin(), edges_.end(), [&](const auto& edge) {
    const Vec at = pose.to_image(edge.at);
    return at.x >= box.x0 && at.x < box.x1 && at.y >= box.y0 && at.y < box.y1;
  }));
}

Pose Aligner::search(const Edges& seen, int width) const {
  // Only the start of a long part can have come.
  const double last_row = Bounds(edges_).low.y + Bounds(seen).size().y + kLostRows;
  Edges start;
  std::copy_if(edges_.begin(), edges_.end(), std::back_inserter(start),
               [&](const EdgePoint& edge) { return edge.at.y <= last_row; });
  const double diagonal = Bounds(start).size().length() + 1;
  const double square = std::max(
      {kSpacingPx, diagonal / kVotesAcross, Bounds(seen).size().length() / (8 * kVotesAcross)});
  const Edges part = thinned(start, square), voters = at_most(thinned(seen, square), kMostVoters);
  const int turns = static_cast<int>(std::ceil(kMaxTurn * diagonal / 2 / square));
  std::vector<Candidate> candidates(2 * turns + 1);
  parallel_for(2 * turns + 1, [&](int k) {
    const int turn = k % 2 ? (k + 1) / 2 : -k / 2;  // the least first
    candidates[k] = vote(part, voters, turn * kMaxTurn / turns, square);
  });
  std::stable_sort(candidates.begin(), candidates.end(),
                   [](const auto& a, const auto& b) { return a.support > b.support; });
  constexpr double kRivalShare = 0.85;  // of the most votes
  while (candidates.size() > kMostCandidates ||
         candidates.back().support < kRivalShare * candidates[0].support) {
    candidates.pop_back();
  }
  const Edges some = at_most(seen, kMostFitted);
  // Each is tried at its own size too, since a broken edge can pull the scale astray.
  const std::vector<Candidate> rigid = candidates;
  candidates.insert(candidates.end(), rigid.begin(), rigid.end());
  parallel_for(static_cast<int>(candidates.size()), [&](int k) {
    const bool scales = size_t(k) >= rigid.size();
    Pose& pose = candidates[k].pose;
    constexpr double kNarrowing = 0.7;
    for (double reach = 2 * square; reach > tolerance_px_; reach *= kNarrowing)
      pose = step_closer(voters, pose, reach, scales);
    // These shares of the support only break ties.
    constexpr double kViewWeight = 0.2, kTurnWeight = 0.01, kScaleWeight = 0.1;
    const double in_view = expected(pose, {0, 0, width, INT32_MAX}) / double(edges_.size());
    candidates[k].support =
        matches(some, pose) * (1 + kViewWeight * in_view - kScaleWeight * scales -
                               kTurnWeight * std::abs(pose.angle()) / kMaxTurn);
  });
  const auto weaker = [](const auto& a, const auto& b) { return a.support < b.support; };
  return refine(seen, std::max_element(candidates.begin(), candidates.end(), weaker)->pose);
}

}  // namespace flawline::surface
