#include "detect/tracing.h"

#include "base/moments.h"
#include "base/per_thread.h"
#include "base/statistics.h"
#include "detect/point_grid.h"

namespace flawline::detect {
namespace {

constexpr double kStride = 8, kNodeSpacing = 16;  // pixels
// How far aside a point may lie: in pixels, and more for each pixel ahead.
constexpr double kCorridor = 3, kCorridorSlope = 0.1;
constexpr double kMinAlignment = 0.9;   // the cosine of 26 degrees
constexpr double kGapAlignment = 0.97;  // and of 14
constexpr float kClear = 9;             // deviations, where clipping is complete
constexpr double kFilterReach = 14;     // pixels that the filter sees past a clear line's end
constexpr double kBearingPx = 20;  // the chord that weighs as much as the filters' own directions
constexpr float kLeastLevel = 2;   // deviations across a line. Its ends have over half of this.
constexpr double kEchoPx = 5;      // beside a line, within which a second crest is its own

struct Member {
  double along;
  const RidgePoint* point;
};
using Trace = std::vector<Member>;

class Tracer {
 public:
  Tracer(const std::vector<RidgePoint>& ridges, double max_gap_px)
      : ridges_(ridges),
        max_gap_(max_gap_px + 2),  // between the centres of bins
        grid_(ridges.size(), [&](size_t k) { return ridges[k].at; }),
        claimed_(ridges.size()) {}

  // In order along the line; empty if that is too short, or the seed already belongs to one.
  // It lasts until the next call.
  Trace& follow(size_t seed) {
    trace_.clear();
    if (claimed_[seed]) return trace_;
    claimed_[seed] = true;
    trace_.push_back({0, &ridges_[seed]});
    for (const int sense : {1, -1}) walk(ridges_[seed], sense, trace_);
    if (trace_.size() < kFewestRidges) trace_.clear();
    std::stable_sort(trace_.begin(), trace_.end(),
                     [](auto& a, auto& b) { return a.along < b.along; });
    return trace_;
  }

 private:
  // The unclaimed points of the next stride, after a gap if need be.
  bool find_stride(Vec at, Vec heading, float strength) {
    std::vector<size_t>& found = stride_;
    found.clear();
    for (const double reach : {kStride, max_gap_ + kStride}) {
      double nearest = HUGE_VAL;
      const double aside = kCorridor + kCorridorSlope * reach, along = reach / 2 + 1;
      const Vec middle = at + heading * (reach / 2);
      const Vec half{along * std::abs(heading.x) + aside * std::abs(heading.y),
                     along * std::abs(heading.y) + aside * std::abs(heading.x)};
      grid_.within(middle - half, middle + half, [&](size_t k) {
        const RidgePoint& point = ridges_[k];
        const double ahead = heading.dot(point.at - at);
        // One branch for all, since each test alone is as good as random.
        if (claimed_[k] | (point.strength * strength < 0) | (ahead < -0.5) | (ahead > reach) |
            (std::abs(heading.cross(point.at - at)) > kCorridor + kCorridorSlope * ahead) |
            (std::abs(heading.dot(point.direction)) < kMinAlignment)) {
          return;
        }
        if (ahead > kStride && std::abs(heading.dot(point.direction)) < kGapAlignment) return;
        found.push_back(k);
        nearest = std::min(nearest, ahead);
      });
      const auto too_far = [&](size_t k) {
        return heading.dot(ridges_[k].at - at) > nearest + kStride;
      };
      found.erase(std::remove_if(found.begin(), found.end(), too_far), found.end());
      // On a clear line a gap is longer than it looks.
      if (!found.empty() && nearest > max_gap_ - 2 * kFilterReach && std::abs(strength) > kClear)
        return false;
      if (!found.empty()) return true;
    }
    return false;
  }

  void walk(const RidgePoint& seed, int sense, Trace& trace) {
    Vec at = seed.at, heading = seed.direction * sense;
    std::vector<Vec>& nodes = scratch<Vec>([] {});
    nodes.push_back(at);
    double travelled = 0;
    while (find_stride(at, heading, seed.strength)) {
      Vec sum, bearing;
      double weight = 0, farthest = 0;
      for (const size_t k : stride_) {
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
      heading = (chord + bearing.unit() * kBearingPx).unit();
      nodes.push_back(node);
      at = node + heading * rest;
      travelled += farthest;
    }
    // What lies along the walk is an echo of this line, and no line of its own.
    for (size_t k = 1; k < nodes.size(); ++k) {
      const Vec course = (nodes[k] - nodes[k - 1]).unit();
      grid_.near(nodes[k], kStride, [&](size_t other) {
        const Vec offset = ridges_[other].at - nodes[k];
        claimed_[other] |= int(offset.dot(offset) < kStride * kStride) &
                           (std::abs(course.cross(offset)) < kEchoPx) &
                           (std::abs(course.dot(ridges_[other].direction)) > kMinAlignment);
      });
    }
  }

  const std::vector<RidgePoint>& ridges_;
  const double max_gap_;
  PointGrid grid_;
  std::vector<uint8_t> claimed_;
  Trace& trace_ = scratch<Member>([] {});
  std::vector<size_t>& stride_ = scratch<size_t>([] {});
};

template <class Value>
float median_of(const Trace& trace, const Value& value) {
  auto& values = scratch<float>([] {});
  for (const Member& member : trace) values.push_back(value(*member.point));
  return quantile(values, 0.5);
}

// The line filter reaches seven bins past each end, and noise may be linked on beyond. This keeps
// the stretch whose own bins are most clearly above half of the line's level.
void trim(Trace& trace) {
  // In deviations. The level is capped, since a bright line's tail may be far dimmer than it.
  constexpr float kMostLevel = 4, kTailShare = 0.2f;
  constexpr double kFreeGapPx = 3, kGapCost = 0.2;  // deviations a pixel
  const float usual = median_of(trace, [](auto& p) { return p.across; });
  const float level = std::max(std::clamp(usual, kLeastLevel, kMostLevel), kTailShare * usual);
  size_t begin = 0, best_begin = 0, best_end = 0;
  double sum = 0, best = 0;
  for (size_t k = 0; k < trace.size(); ++k) {
    if (k) sum -= kGapCost * std::max(trace[k].along - trace[k - 1].along - kFreeGapPx, 0.0);
    if (sum <= 0) sum = 0, begin = k;
    sum += std::min(trace[k].point->across, 2 * level) - level / 2;
    if (sum > best) best = sum, best_begin = begin, best_end = k + 1;
  }
  trace.resize(best_end);
  trace.erase(trace.begin(), trace.begin() + best_begin);
}

double evidence_of(const Trace& trace, double floor) {
  double sum = 0;
  for (size_t k = 0; k < trace.size(); ++k) {
    const double steps = k ? std::min((trace[k].along - trace[k - 1].along) / 2, 1.0) : 1;
    sum += steps * (std::abs(trace[k].point->strength) - floor);
  }
  return sum;
}

// The mean crest, clipped so that a few bright bins cannot carry it.
double continuity_of(const Trace& trace) {
  constexpr float kClip = 1.5f;  // deviations
  double sum = 0;
  for (const Member& member : trace) sum += std::clamp(member.point->crest, -kClip, kClip);
  return sum / trace.size();
}

// A ripple of the background is wide and faint, where a line has a crest. All are in grey levels.
bool is_ripple(float crest, float across, float noise) {
  constexpr float kWideBins = 2.6f, kFaintDeviations = 1.3f;
  return across > kWideBins * crest && crest < kFaintDeviations * noise;
}

// Most clusters are a speck with a few ridge points round it, and are not worth tracing.
bool may_hold_line(const Options& options, const std::vector<RidgePoint>& ridges) {
  double evidence = 0;
  Box bins;
  for (const RidgePoint& point : ridges) {
    evidence += std::max(std::abs(point.strength) - options.line_floor, 0.0);
    if (point.across > kLeastLevel / 2)
      bins = bins.joined({point.x, point.y, point.x + 1, point.y + 1});
  }
  return ridges.size() >= kFewestRidges && evidence >= options.hint * options.line &&
         2 * Vec{double(bins.width()), double(bins.height())}.length() >= options.line_min_px;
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

std::vector<Defect> trace_lines(const Options& options, const std::vector<RidgePoint>& ridges) {
  std::vector<Defect> lines;
  if (!may_hold_line(options, ridges)) return lines;
  auto& seeds = scratch<std::pair<float, uint32_t>>([] {});  // the strongest first
  for (uint32_t k = 0; k < ridges.size(); ++k) seeds.emplace_back(-std::abs(ridges[k].strength), k);
  std::sort(seeds.begin(), seeds.end());
  Tracer tracer(ridges, options.line_gap_px);
  for (const auto& [order, seed] : seeds) {
    Trace& trace = tracer.follow(seed);
    if (trace.empty() || trace.back().along - trace.front().along < options.line_min_px) continue;
    trim(trace);
    const double score = evidence_of(trace, options.line_floor) / options.line;
    if (score < options.hint || trace.back().along - trace.front().along < options.line_min_px ||
        continuity_of(trace) <= options.line_continuity) {
      continue;
    }
    const float crest = median_of(trace, [](auto& p) { return p.crest * p.noise / 2; });
    const float across = median_of(trace, [](auto& p) { return p.across * p.noise / 2; });
    if (is_ripple(crest, across, ridges[seed].noise)) continue;
    Defect line;
    line.path = path_of(trace);
    line.shape = Shape::kLine;
    line.strengths.line = score;
    line.contrast = std::copysign(crest, ridges[seed].strength);
    constexpr double kWidestPx = 6;  // the three bins that `across` sums
    line.width_px = std::clamp(2.0 * across / std::max(crest, 1e-3f), 1.0, kWidestPx);
    measure_path(line);
    lines.push_back(std::move(line));
  }
  return lines;
}

}  // namespace flawline::detect
