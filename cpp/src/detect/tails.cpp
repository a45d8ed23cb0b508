#include "detect/tails.h"

#include <Eigen/Core>
#include <utility>

#include "base/statistics.h"
#include "detect/paths.h"

namespace flawline::detect {
namespace {

constexpr int kStationPx = 2;
constexpr int kAhead = kTailReach / kStationPx, kMostBack = 20;  // stations
constexpr int kFan = 12;                                         // pixels to each side
constexpr int kFlankPx = 3;
constexpr double kChordPx = 64;  // of the path, which gives its heading
// The heading is known to this slope, and to so many pixels over the chord.
constexpr double kSlopeScatter = 0.015, kEndScatterPx = 0.8;
constexpr int kSlopeSteps = 8;  // rays to each side, over three times that
// In deviations of a station. A weaker end may well be fading, and a stronger one is a true end.
constexpr float kClearEnd = 6, kFadedEnd = 3;
// Of the threshold `tail`. The first is enough beyond a fading end. With the second, a long ray is
// followed on trial, to see if the next bears it out.
constexpr double kFadingShare = 0.45, kTrialShare = 0.2;
// An end that has all but faded, and moves by under this share of the length needs little.
constexpr double kSlightShare = 0.08, kSlightEvidence = 0.05;

// How far each place beside a course stands above its two flanks, in deviations.
class Strip {
 public:
  // Station `back` starts at `origin`.
  Strip(const Window& window, Vec origin, Vec course, int back, double width_px, float noise);

  static int aside(double width_px) { return kFan + core_reach(width_px) + 1 + kFlankPx; }
  float at(int station, double across) const {
    const double place = across + kFan;
    if (place < 0 || place >= 2 * kFan) return NAN;
    const float* near = &heights_[station * stride_ + static_cast<int>(place)];
    return near[0] + float(place - static_cast<int>(place)) * (near[1] - near[0]);
  }

 private:
  static constexpr int kSide = 2 * kFan + 1;
  static int core_reach(double width_px) { return std::max(1, int(width_px / 2 + 0.5)); }
  void normalise(int stations, float least_deviation);

  Eigen::ArrayXf heights_;
  int stride_;  // from one station to the next
};

Strip::Strip(const Window& window, Vec origin, Vec course, int back, double width_px, float noise) {
  const int stations = back + kAhead, reach = core_reach(width_px), half = aside(width_px);
  const int side = round_up(2 * half + 1, 4);
  const Vec normal{-course.y, course.x};
  // Each step is one pass over all stations, which lie end to end.
  using Plane = Eigen::ArrayXf;
  const int size = stations * side;
  Plane means(size), second(size), along(size);
  static_assert(kStationPx == 2);
  for (int k = 0; k < stations * kStationPx; ++k) {
    const Vec middle = origin + course * (k - back * kStationPx + 0.5);
    window.sample(middle - normal * half, normal, 2 * half + 1,
                  &(k % 2 ? second : means)[k / 2 * side]);
  }
  means = (means + second) / kStationPx;
  // A flank is the mean of kFlankPx columns from u, over some stations each way.
  constexpr int kAlong = 2;
  for (int k = 0; k < stations; ++k) {
    const int first = std::max(k - kAlong, 0), end = std::min(k + kAlong + 1, stations);
    for (int u = 0; u < side; u += 4) {
      Eigen::Array4f sum = Eigen::Array4f::Zero();
      for (int j = first; j < end; ++j) sum += means.segment<4>(j * side + u);
      along.segment<4>(k * side + u) = sum * (1.f / (kFlankPx * (end - first)));
    }
  }
  Plane& flanks = second;
  flanks = along;
  for (int j = 1; j < kFlankPx; ++j) flanks.head(size - j) += along.tail(size - j);
  const int first = half - kFan, count = size - side + kSide;
  const auto beside = [&](const Plane& plane, int by) { return plane.segment(first + by, count); };
  heights_ = (beside(means, -reach) + beside(means, reach)) / 2;
  for (int j = 1 - reach; j < reach; ++j) heights_ += beside(means, j);
  // Flanks that differ by more than noise are a step, and a line must stand above the higher.
  constexpr float kEvenFlanks = 0.25f;  // deviations of a pixel
  const auto left = beside(flanks, -reach - 1 - kFlankPx), right = beside(flanks, reach + 2);
  heights_ = heights_ / float(2 * reach) - (left + right) / 2 -
             ((left - right).abs() / 2 - kEvenFlanks * noise).max(0.f);
  stride_ = side;
  normalise(stations, noise / std::sqrt(2.f * reach * kStationPx + 1));
}

// Noise that is correlated along the course adds up faster, so it is measured over some stations.
void Strip::normalise(int stations, float least_deviation) {
  constexpr int kRun = 3, kOwnPx = 3;
  constexpr float kMedianSize = 0.6745f;  // of a unit normal
  float sizes[(kMostBack + kAhead) / kRun * kSide];
  int count = 0;
  for (int k = 0; k + kRun <= stations; k += kRun) {
    for (int u = 0; u < kSide; ++u) {
      float sum = 0;
      for (int j = k; j < k + kRun; ++j) sum += heights_[j * stride_ + u];
      sizes[count] = std::abs(sum), count += (std::abs(u - kFan) > kOwnPx) & (sum == sum);
    }
  }
  const float measured =
      !count ? 0 : quantile(sizes, sizes + count, 0.5) / (kMedianSize * std::sqrt(float{kRun}));
  heights_ *= 1 / std::max(measured, least_deviation);
}

// The log of the odds that a station is on a tail, which there is faint, a dot, or a gap.
double log_odds(float height) {
  constexpr float kFaint = 1.1f, kDot = 3;                // deviations
  constexpr float kFaintShare = 0.55f, kDotShare = 0.1f;  // of a tail's stations
  constexpr float kMost = 3;                              // so that one speck of dust is no tail
  const auto odds = [&](float mean) {
    return std::exp(mean * (std::min(height, kClearEnd) - mean / 2));
  };
  const float gap_share = 1 - kFaintShare - kDotShare;
  return std::min(std::log(gap_share + kFaintShare * odds(kFaint) + kDotShare * odds(kDot)), kMost);
}

// The same from a table, since a tail takes hundreds.
double evidence_of(float height) {
  constexpr float kUnseen = -0.1f;
  constexpr float kLowest = -10;  // deviations, from where nothing changes
  constexpr int kSteps = 64, kSize = int(kClearEnd - kLowest) * kSteps + 2;
  static const auto table = [] {
    std::array<float, kSize> odds{};
    for (int k = 0; k < kSize; ++k) odds[k] = float(log_odds(kLowest + float(k) / kSteps));
    return odds;
  }();
  if (std::isnan(height)) return kUnseen;
  const float place = (std::min(std::max(height, kLowest), kClearEnd) - kLowest) * kSteps;
  const int k = static_cast<int>(place);
  return table[k] + (place - k) * (table[k + 1] - table[k]);
}

struct Course {
  Vec heading;
  double curvature = 0;  // radians a pixel
  double scatter;        // of the slope
};

Course course_of(const Path& path, double length) {
  const double chord = std::min(kChordPx, length);
  const Vec middle = before_end(path, chord), last = (path.back() - middle).unit();
  Course course{last, 0, std::hypot(kSlopeScatter, kEndScatterPx / chord)};
  if (length < 2 * kChordPx) return course;
  const Vec before = (middle - before_end(path, 2 * chord)).unit();
  const double turn = std::atan2(before.cross(last), before.dot(last));
  course.heading = Vec::at_angle(std::atan2(last.y, last.x) + turn / 2);
  course.curvature = turn / chord;
  course.scatter = std::hypot(course.scatter, turn / 2);
  return course;
}

struct Ray {
  double slope = 0, evidence = 0;
  int stations = 0;

  double across(const Course& course, double along) const {
    return along * (slope + course.curvature * along / 2);
  }
};

Ray best_ray(const Options& options, const Strip& strip, const Course& course, int back) {
  // A dash after the longest gap needs some stations to make up for it.
  constexpr double kRecoveryPx = 12;
  // Rays part by a line's width in this many pixels, and then each has its own luck.
  constexpr double kPartingPx = 12;
  static const auto luck = [] {
    std::array<double, kAhead> by_station{};
    for (int k = 0; k < kAhead; ++k)
      by_station[k] = std::log1p((k + 0.5) * kStationPx / kPartingPx);
    return by_station;
  }();
  Ray best;
  for (int step = -kSlopeSteps; step <= kSlopeSteps; ++step) {
    const double deviations = 3.0 * step / kSlopeSteps;
    Ray ray{deviations * course.scatter};
    double sum = 0, most = 0;
    for (int k = 0, last = 0; k < kAhead; ++k) {
      if ((k - last) * kStationPx > options.line_gap_px + kRecoveryPx) break;
      const double along = (k + 0.5) * kStationPx;
      sum += evidence_of(strip.at(back + k, ray.across(course, along)));
      if (sum <= most) continue;
      most = sum, last = k + 1;
      const double evidence = sum - deviations * deviations / 2 - luck[k];
      if (evidence > ray.evidence) ray.evidence = evidence, ray.stations = last;
    }
    if (ray.evidence > best.evidence) best = ray;
  }
  return best;
}

// The stations at the end that are not plainly on the line. The line filter sees past a line, and
// links noise on, so these must earn their place as any tail does.
int doubtful_stations(const Strip& strip, const Path& path, const Course& course, int back) {
  constexpr double kPlain = 1;  // evidence of a station
  double sum = 0, least = -kPlain;
  int count = 0;
  for (int k = 1; k <= back; ++k) {
    const Vec at = before_end(path, (k - 0.5) * kStationPx);
    const float height = strip.at(back - k, course.heading.cross(at - path.back()));
    if (!(height < kClearEnd)) break;
    if ((sum += evidence_of(height) - kPlain) < least) least = sum, count = k;
  }
  // A line that is faint throughout has no plain end to go back to.
  return count < back ? count : 0;
}

// What a ray shows besides its dots, which may be dust.
double steady_evidence(const Strip& strip, const Course& course, const Ray& ray, int back) {
  constexpr double kMost = 1;  // of a station
  double sum = 0;
  for (int k = 0; k < ray.stations; ++k) {
    const float height = strip.at(back + k, ray.across(course, (k + 0.5) * kStationPx));
    sum += std::min(evidence_of(height), kMost);
  }
  return sum;
}

}  // namespace

bool follow_tail(const Options& options, const View& view, int channel, Defect& line, Tail& tail) {
  constexpr double kNodePx = 24, kLongestPx = 1 << 16;  // of a line, which may run in a circle
  constexpr int kEndStations = 3;
  Path& path = line.path;
  for (double length; (length = length_of(path)) < kLongestPx;) {
    const Vec end = path.back();
    const Course course = course_of(path, length);
    const int back = std::clamp(int(length / 3 / kStationPx), kEndStations, kMostBack);
    const Box box = box_along(end - course.heading * (back * kStationPx),
                              end + course.heading * kTailReach, Strip::aside(line.width_px));
    if (box.y1 > view.held.y1 && !view.at_end) return false;
    const float noise = view.noise(channel, end - course.heading * kStationPx);
    if (noise == 0) break;
    const Strip strip(view.window(channel, box, line.contrast), end, course.heading, back,
                      line.width_px, noise);
    if (!std::exchange(tail.begun, true)) {
      const int doubtful = doubtful_stations(strip, path, course, back) * kStationPx;
      if (doubtful && doubtful < length / 2) {
        shorten(path, doubtful);
        continue;
      }
    }
    float last = 0;
    for (int k = 1; k <= kEndStations; ++k) last += strip.at(back - k, 0) / kEndStations;
    const Ray ray = best_ray(options, strip, course, back);
    const double reach = ray.stations * kStationPx;
    const bool fading = last < kClearEnd && tail.trial_px == 0;
    const double share = !fading                                             ? 1
                         : last < kFadedEnd && reach < kSlightShare * length ? kSlightEvidence
                                                                             : kFadingShare;
    if (ray.evidence + tail.trial_evidence >= options.tail * share) {
      tail.trial_px = tail.trial_evidence = 0;
    } else if (ray.evidence >= kTrialShare * options.tail && reach >= kTailReach / 2) {
      tail.trial_px += reach, tail.trial_evidence += ray.evidence;
    } else {
      break;
    }
    const Vec normal{-course.heading.y, course.heading.x};
    const auto point = [&](double along) {
      return end + course.heading * along + normal * ray.across(course, along);
    };
    if (foot_on(path, point(reach)).distance < 1) break;  // it has come round to itself
    const int nodes = 1 + int(reach / kNodePx);
    for (int k = 1; k <= nodes; ++k) path.push_back(point(reach * k / nodes));
    if (tail.trial_px == 0) tail.evidence += steady_evidence(strip, course, ray, back);
  }
  if (tail.trial_px > 0) shorten(path, std::exchange(tail.trial_px, 0));
  return true;
}

}  // namespace flawline::detect
