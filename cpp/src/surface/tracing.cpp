#include "surface/tracing.h"

#include <numeric>

#include "base/moments.h"
#include "base/statistics.h"
#include "surface/point_grid.h"

namespace flawline::surface {
namespace {

constexpr double kStride = 8, kMaxGap = 44, kCorridor = 3;  // pixels
constexpr double kMinAlignment = 0.9;                       // the cosine of 26 degrees
constexpr double kGapAlignment = 0.97;                      // and of 14
constexpr float kClear = 9;  // deviations, where clipping is complete
constexpr double kNodeSpacing = 16;
// Evidence is the sum, over steps of one bin, of the line filter's deviations beyond this.
constexpr double kEvidenceFloor = 3, kMinEvidence = 32;

struct Member {
  double along;
  const RidgePoint* point;
};
using Trace = std::vector<Member>;

class Tracer {
 public:
  explicit Tracer(const std::vector<RidgePoint>& ridges)
      : ridges_(ridges),
        grid_(ridges.size(), [&](size_t k) { return ridges[k].at; }),
        claimed_(ridges.size()) {}

  // In order along the line; empty if the seed already belongs to one.
  Trace follow(size_t seed) {
    if (claimed_[seed]) return {};
    claimed_[seed] = true;
    Trace trace{{0, &ridges_[seed]}};
    for (const int sense : {1, -1}) walk(ridges_[seed], sense, trace);
    std::stable_sort(trace.begin(), trace.end(),
                     [](auto& a, auto& b) { return a.along < b.along; });
    return trace;
  }

 private:
  // The unclaimed points of the next stride, after a gap if need be.
  std::vector<size_t> next_stride(Vec at, Vec heading, float strength) const {
    std::vector<size_t> found;
    for (const double reach : {kStride, kMaxGap + kStride}) {
      double nearest = HUGE_VAL;
      grid_.near(at + heading * (reach / 2), reach / 2 + 2 * kCorridor, [&](size_t k) {
        const RidgePoint& point = ridges_[k];
        const double ahead = heading.dot(point.at - at);
        if (claimed_[k] || point.strength * strength < 0 || ahead < -0.5 || ahead > reach ||
            std::abs(heading.cross(point.at - at)) > kCorridor + 0.1 * ahead ||
            std::abs(heading.dot(point.direction)) <
                (ahead > kStride ? kGapAlignment : kMinAlignment)) {
          return;
        }
        found.push_back(k);
        nearest = std::min(nearest, ahead);
      });
      const auto too_far = [&](size_t k) {
        return heading.dot(ridges_[k].at - at) > nearest + kStride;
      };
      found.erase(std::remove_if(found.begin(), found.end(), too_far), found.end());
      // On a clear line the filter sees 14 pixels past each end, so a gap is longer than it looks.
      if (!found.empty() && nearest > kMaxGap - 28 && std::abs(strength) > kClear) return {};
      if (!found.empty()) break;
    }
    return found;
  }

  void walk(const RidgePoint& seed, int sense, Trace& trace) {
    Vec at = seed.at, heading = seed.direction * sense;
    std::vector<Vec> nodes{at};
    double travelled = 0;
    for (std::vector<size_t> stride; !(stride = next_stride(at, heading, seed.strength)).empty();) {
      Vec sum, bearing;
      double weight = 0, farthest = 0;
      for (const size_t k : stride) {
        const RidgePoint& point = ridges_[k];
        const double ahead = heading.dot(point.at - at), size = point.strength * point.strength;
        claimed_[k] = true;
        trace.push_back({sense * (travelled + ahead), &point});
        sum = sum + (point.at - at) * size;
        bearing = bearing + point.direction * std::copysign(size, heading.dot(point.direction));
        weight += size;
        farthest = std::max(farthest, ahead);
      }
      const Vec node = at + sum * (1 / weight);
      const double rest = farthest - heading.dot(node - at);
      // The chord is steady but lags on a curve; the filters' directions are coarse but local.
      const Vec chord = node - nodes[nodes.size() - std::min<size_t>(nodes.size(), 4)];
      heading = (chord + bearing.unit() * 20).unit();
      nodes.push_back(node);
      at = node + heading * rest;
      travelled += farthest;
    }
    // What lies along the walk is an echo of this line, and no line of its own.
    for (size_t k = 1; k < nodes.size(); ++k) {
      const Vec course = (nodes[k] - nodes[k - 1]).unit();
      grid_.near(nodes[k], kStride, [&](size_t other) {
        const Vec offset = ridges_[other].at - nodes[k];
        if (offset.length() < kStride && std::abs(course.cross(offset)) < 5 &&
            std::abs(course.dot(ridges_[other].direction)) > kMinAlignment) {
          claimed_[other] = true;
        }
      });
    }
  }

  const std::vector<RidgePoint>& ridges_;
  PointGrid grid_;
  std::vector<bool> claimed_;
};

template <class Value>
float median_of(const Trace& trace, const Value& value) {
  std::vector<float> values;
  for (const Member& member : trace) values.push_back(value(*member.point));
  return quantile(values, 0.5);
}

// The line filter reaches seven bins past each end, and noise may be linked on beyond. This keeps
// the stretch whose own bins are most clearly above half of the line's level.
void trim(Trace& trace) {
  const float usual = median_of(trace, [](auto& p) { return p.across; });
  const float level = std::max(std::clamp(usual, 2.f, 4.f), 0.2f * usual);
  size_t begin = 0, best_begin = 0, best_end = 0;
  double sum = 0, best = 0;
  for (size_t k = 0; k < trace.size(); ++k) {
    if (k) sum -= 0.2 * std::max(trace[k].along - trace[k - 1].along - 3, 0.0);
    if (sum <= 0) sum = 0, begin = k;
    sum += std::min(trace[k].point->across, 2 * level) - level / 2;
    if (sum > best) best = sum, best_begin = begin, best_end = k + 1;
  }
  trace = Trace(trace.begin() + best_begin, trace.begin() + best_end);
}

double evidence_of(const Trace& trace) {
  double sum = 0;
  for (size_t k = 0; k < trace.size(); ++k) {
    const double steps = k ? std::min((trace[k].along - trace[k - 1].along) / 2, 1.0) : 1;
    sum += steps * (std::abs(trace[k].point->strength) - kEvidenceFloor);
  }
  return sum;
}

// Specks that happen to lie in a row have nothing between them.
bool is_continuous(const Trace& trace) {
  double sum = 0;
  for (const Member& member : trace) sum += std::clamp(member.point->crest, -1.5f, 1.5f);
  return sum > 0.75 * trace.size();
}

std::vector<Vec> path_of(const Trace& trace) {
  const double first = trace.front().along, length = trace.back().along - first;
  const int pieces = std::max(2, static_cast<int>(length / kNodeSpacing));
  std::vector<Moments> means(pieces);
  for (const Member& member : trace) {
    const int piece =
        std::min(static_cast<int>((member.along - first) / length * pieces), pieces - 1);
    means[piece].add(member.point->at.x, member.point->at.y, std::abs(member.point->strength));
  }
  std::vector<Vec> path;
  for (const Moments& mean : means) {
    if (mean.mass > 0) path.push_back({mean.x, mean.y});
  }
  const auto extended = [](Vec end, Vec inner, Vec to) {
    const Vec course = (end - inner).unit();
    return end + course * (course.dot(to - end) + 1);
  };
  const Vec start = extended(path[0], path[1], trace.front().point->at);
  path.back() = extended(path.back(), path[path.size() - 2], trace.back().point->at);
  path.front() = start;
  return path;
}

}  // namespace

void measure_path(Defect& defect) {
  Moments shape;
  Box box;
  const double half = defect.width_px / 2;
  for (size_t k = 0; k < defect.path.size(); ++k) {
    const Vec at = defect.path[k];
    if (k) shape.add(segment_moments(defect.path[k - 1], at));
    box = box.joined(
        {static_cast<int>(std::floor(at.x - half)), static_cast<int>(std::floor(at.y - half)),
         static_cast<int>(std::ceil(at.x + half)), static_cast<int>(std::ceil(at.y + half))});
  }
  defect.box = box;
  defect.x = shape.x;
  defect.y = shape.y;
  defect.length_px = shape.mass;
  defect.area_px = defect.length_px * defect.width_px;
  defect.angle_deg = viewed_angle(std::cos(shape.angle()), std::sin(shape.angle()));
}

std::vector<Defect> trace_scratches(const Recipe& recipe, const std::vector<RidgePoint>& ridges) {
  std::vector<Defect> scratches;
  if (ridges.size() < kFewestRidges) return scratches;
  std::vector<size_t> seeds(ridges.size());
  std::iota(seeds.begin(), seeds.end(), 0);
  std::stable_sort(seeds.begin(), seeds.end(), [&](size_t a, size_t b) {
    return std::abs(ridges[a].strength) > std::abs(ridges[b].strength);
  });
  Tracer tracer(ridges);
  for (const size_t seed : seeds) {
    Trace trace = tracer.follow(seed);
    if (trace.size() < kFewestRidges) continue;
    trim(trace);
    const double score = evidence_of(trace) * recipe.sensitivity / kMinEvidence;
    if (score < 1 || trace.back().along - trace.front().along < 16 || !is_continuous(trace))
      continue;
    const float crest = median_of(trace, [](auto& p) { return p.crest * p.noise / 2; });
    const float across = median_of(trace, [](auto& p) { return p.across * p.noise / 2; });
    // A ripple of the background, which is wide and faint where a scratch has a crest.
    if (across > 2.6f * crest && crest < 1.3f * ridges[seed].noise) continue;
    Defect scratch;
    scratch.path = path_of(trace);
    scratch.kind = Kind::kScratch;
    scratch.score = score;
    scratch.contrast = std::copysign(crest, ridges[seed].strength);
    scratch.width_px = std::clamp(2.0 * across / std::max(crest, 1e-3f), 1.0, 6.0);
    measure_path(scratch);
    scratches.push_back(std::move(scratch));
  }
  return scratches;
}

}  // namespace flawline::surface
