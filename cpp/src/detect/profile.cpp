#include "detect/profile.h"

#include <Eigen/Core>
#include <optional>

#include "base/per_thread.h"
#include "base/statistics.h"
#include "base/thread_pool.h"
#include "detect/paths.h"
#include "detect/tracing.h"

namespace flawline::detect {
namespace {

// A path is centred piece by piece: short ones follow a curve, and long ones see a faint line.
constexpr double kPiecePx[] = {20, 60};
constexpr size_t kMostPieces = 96;  // that are measured for a width
constexpr size_t kTaskPieces = 8;
constexpr double kStationPx = 2;  // along the line, over which its brightness is one
constexpr double kStepPx = 0.25;  // across it
constexpr double kMostShiftPx = 2.5;
// From the line's edge to its flanks, which give the level beside it; and their width.
constexpr double kFlankGapPx = 3, kFlankPx = 4;
constexpr double kClearDeviations = 5;  // of a piece whose centre can be trusted
constexpr double kStraightPx = 0.5;     // a path that strays no more from a straight one is that

struct Sample {
  float along, across, value;  // the value is over the flanks' level
};

struct Piece {
  Vec from, course;
  double noise = 0;
  std::vector<Sample> samples;  // none if it is out of view
};

// The shape that is expected across a line.
class Bell {
 public:
  explicit Bell(double width_px) : steepness_(1 / std::pow(std::max(width_px, 2.0), 2)) {}
  double steepness() const { return steepness_; }
  double operator()(double across) const {
    const double fall = std::max(1 - across * across * steepness_, 0.0);
    return fall * fall;
  }

 private:
  double steepness_;  // one over the square of its reach
};

// A mean without dust. A median would be a whole grey level.
float level_of(std::vector<float>& values, double noise) {
  constexpr double kMostDeviations = 3;
  const float middle = quantile(values, 0.5), most = float(kMostDeviations * noise);
  double sum = 0;
  for (const float value : values) sum += std::min(std::max(value - middle, -most), most);
  return middle + float(sum / values.size());
}

// Whole numbers x, from and to, that hold all for which first + x * slope lies between two bounds.
std::pair<int, int> span(double first, double slope, double low, double high) {
  constexpr double kFar = 1 << 20, kLeastSlope = 1e-6;
  if (std::abs(slope) < kLeastSlope) return {0, int(kFar)};
  const auto [from, to] = std::minmax({(low - first) / slope, (high - first) / slope});
  return {int(std::clamp(from, 0.0, kFar)), int(std::clamp(to + 2, 0.0, kFar))};
}

Piece cut_piece(const View& view, int channel, const Defect& line, Vec from, Vec to) {
  Piece piece{from, (to - from).unit(), view.noise(channel, (from + to) * 0.5), {}};
  if (piece.noise == 0) return piece;
  const double inner = line.width_px / 2 + kFlankGapPx, outer = inner + kFlankPx;
  const double length = (to - from).length();
  const Window window = view.window(channel, box_along(from, to, outer), line.contrast);
  auto &near = scratch<float>([] {}), &far = scratch<float>([] {});  // the flanks
  const auto most = static_cast<size_t>((length + 2) * (2 * outer + 2)) + 1;
  near.resize(most), far.resize(most), piece.samples.resize(most);
  size_t on_near = 0, on_far = 0, inside = 0;
  const Vec course = piece.course;
  for (int y = window.box.y0; y < window.box.y1; ++y) {
    const float* row = window.row(y);
    const Vec start = Vec{window.box.x0 + 0.5, y + 0.5} - from;
    const auto [along_from, along_to] = span(course.dot(start), course.x, 0, length);
    const auto [across_from, across_to] = span(course.cross(start), -course.y, -outer, outer);
    const int end = std::min({along_to, across_to, window.box.width()});
    // Each pixel is written to all three lists, and kept in one: branches here are mispredicted.
    for (int x = std::max({along_from, across_from, 0}); x < end; ++x) {
      const Vec offset = Vec{window.box.x0 + x + 0.5, y + 0.5} - from;
      const double along = course.dot(offset), across = course.cross(offset);
      const bool counts =
          (along >= 0) & (along < length) & (std::abs(across) <= outer) & (row[x] == row[x]);
      near[on_near] = far[on_far] = row[x];
      piece.samples[inside] = {float(along), float(across), row[x]};
      on_near += counts & (across < -inner), on_far += counts & (across > inner);
      inside += counts & (std::abs(across) <= inner);
    }
  }
  const bool is_seen = std::min(on_near, on_far) >= std::max(length, 1.0);
  near.resize(on_near), far.resize(on_far), piece.samples.resize(is_seen ? inside : 0);
  if (!is_seen) return piece;
  const float left = level_of(near, piece.noise), right = level_of(far, piece.noise);
  for (Sample& sample : piece.samples)
    sample.value -= (left + right) / 2 + (right - left) * sample.across / float(inner + outer);
  return piece;
}

std::vector<Piece> cut(const View& view, int channel, const Defect& line, double piece_px) {
  const Path ends = resampled(line.path, std::max(2, int(length_of(line.path) / piece_px + 0.5)));
  std::vector<Piece> pieces(ends.size() - 1);
  parallel_ranges(pieces.size(), kTaskPieces, [&](size_t begin, size_t end) {
    for (size_t k = begin; k < end; ++k)
      pieces[k] = cut_piece(view, channel, line, ends[k], ends[k + 1]);
  });
  return pieces;
}

struct Crest {
  Vec at;
  double deviations = 0;
};

// Where the line lies in a piece: across by the best fit, and along by its light.
Crest crest_of(const Piece& piece, const Bell& bell) {
  constexpr int kSteps = static_cast<int>(kMostShiftPx / kStepPx);
  using Shifts = Eigen::Array<float, round_up(2 * kSteps + 1, 4), 1>;
  Shifts shifts, sums = Shifts::Zero(), norms = Shifts::Zero();
  for (int k = 0; k < shifts.size(); ++k) shifts[k] = float((k - kSteps) * kStepPx);
  const auto steepness = float(bell.steepness());
  for (const Sample& sample : piece.samples) {
    const Shifts weights = (1 - (sample.across - shifts).square() * steepness).max(0.f).square();
    sums += weights * sample.value, norms += weights.square();
  }
  double fits[2 * kSteps + 1];
  for (int k = 0; k <= 2 * kSteps; ++k) fits[k] = norms[k] > 0 ? sums[k] / std::sqrt(norms[k]) : 0;
  const auto best = std::max_element(std::begin(fits), std::end(fits)) - fits;
  if (best == 0 || best == 2 * kSteps || fits[best] <= 0) return {};
  const double before = fits[best] - fits[best - 1], after = fits[best] - fits[best + 1];
  const double across = (best - kSteps + (before - after) / (before + after) / 2) * kStepPx;
  double light = 0, moment = 0;
  for (const Sample& sample : piece.samples) {
    const double weight = bell(sample.across - across) * std::max(sample.value, 0.f);
    light += weight, moment += weight * sample.along;
  }
  if (light <= 0) return {};
  const Vec normal{-piece.course.y, piece.course.x};
  return {piece.from + piece.course * (moment / light) + normal * across, fits[best] / piece.noise};
}

// The path through the nodes, out to where the old one ended.
Path through(Path nodes, const Path& old) {
  const Moments shape = Moments::of(nodes, [](Vec node) { return node; });
  const Vec centre{shape.x, shape.y}, axis = Vec::at_angle(shape.angle());
  const auto on_axis = [&](Vec node) { return std::abs(axis.cross(node - centre)) < kStraightPx; };
  const auto onto = [](Vec at, Vec course, Vec end) { return at + course * course.dot(end - at); };
  if (std::all_of(nodes.begin(), nodes.end(), on_axis))
    return {onto(centre, axis, old.front()), onto(centre, axis, old.back())};
  for (const Vec end : {old.front(), old.back()}) {
    std::reverse(nodes.begin(), nodes.end());
    const Vec course = (nodes.back() - before_end(nodes, kPiecePx[0])).unit();
    nodes.push_back(onto(nodes.back(), course, end));
  }
  return nodes;
}

// Nothing if fewer than half of the pieces in view are clear, or if they are too close to give a
// direction.
std::optional<Path> centred(const Defect& line, const std::vector<Piece>& pieces) {
  const Bell bell(line.width_px);
  Path nodes;
  int balance = 0;
  std::vector<Crest> crests(pieces.size());
  parallel_ranges(pieces.size(), kTaskPieces, [&](size_t begin, size_t end) {
    for (size_t k = begin; k < end; ++k) crests[k] = crest_of(pieces[k], bell);
  });
  for (size_t k = 0; k < pieces.size(); ++k) {
    const Crest& crest = crests[k];
    const bool clear = crest.deviations >= kClearDeviations;
    const Vec next = k + 1 < pieces.size() ? pieces[k + 1].from : line.path.back();
    nodes.push_back(clear ? crest.at : (pieces[k].from + next) * 0.5);
    balance += clear ? 1 : -int(!pieces[k].samples.empty());
  }
  if (balance <= 0 || length_of(nodes) < line.length_px / 3) return std::nullopt;
  return through(std::move(nodes), line.path);
}

// The line's brightness at each station of a piece. What noise explains of its changes is left out.
std::vector<double> brightness_along(const Piece& piece, const Bell& bell) {
  std::vector<double> fits;
  auto& norms = scratch<double>([] {});
  fits.reserve(static_cast<size_t>(kPiecePx[0]));
  double fit = 0, norm = 0;
  for (const Sample& sample : piece.samples) {
    const auto station = static_cast<size_t>(sample.along / kStationPx);
    if (station >= fits.size()) fits.resize(station + 1), norms.resize(station + 1);
    const double weight = bell(sample.across);
    fits[station] += weight * sample.value, norms[station] += weight * weight;
    fit += weight * sample.value, norm += weight * weight;
  }
  const double mean = norm > 0 ? fit / norm : 0;
  double scatter = 0;
  for (size_t k = 0; k < fits.size(); ++k) {
    fits[k] = norms[k] > 0 ? fits[k] / norms[k] - mean : 0;
    scatter += norms[k] * fits[k] * fits[k];
  }
  const double chance = 2 * fits.size() * piece.noise * piece.noise;
  const double trust = scatter > chance ? 1 - chance / scatter : 0;
  for (double& value : fits) value = std::max(mean + trust * value, 0.0);
  return fits;
}

struct ProfilePoint {
  double across = 0, height = 0, weight = 0;
};

// A least-squares fit of one profile to all stations, so that beads do not distort it. A station
// much brighter than the usual has dust on it, and counts for less.
std::vector<ProfilePoint> profile_of(const Defect& line, const std::vector<Piece>& pieces) {
  constexpr double kUsualShare = 0.7;  // not the median, which on a dotted line is nothing
  const Bell bell(line.width_px);
  std::vector<std::vector<double>> brightness(pieces.size());
  std::vector<double> all;
  for (size_t k = 0; k < pieces.size(); k += 1 + pieces.size() / kMostPieces) {
    brightness[k] = brightness_along(pieces[k], bell);
    all.insert(all.end(), brightness[k].begin(), brightness[k].end());
  }
  const double usual = all.empty() ? 0 : quantile(all, kUsualShare);
  const int steps = static_cast<int>((line.width_px / 2 + kFlankGapPx) / kStepPx) + 2;
  std::vector<ProfilePoint> points(2 * steps + 1), found;
  for (size_t k = 0; k < pieces.size(); ++k) {
    if (brightness[k].empty()) continue;
    const double noise = pieces[k].noise, most = std::max(usual, kClearDeviations * noise);
    for (const Sample& sample : pieces[k].samples) {
      const double own = brightness[k][static_cast<size_t>(sample.along / kStationPx)];
      const double spared = own > most ? most / own : 1;
      const double weight = own * spared * spared * spared / (noise * noise);
      // Each step takes in half of its neighbours.
      const double place = sample.across / kStepPx + steps, share = place - static_cast<int>(place);
      for (const int side : {0, 1}) {
        const double part = weight * (side ? share : 1 - share);
        ProfilePoint& point = points[static_cast<int>(place) + side];
        point.across += part * own * sample.across, point.height += part * sample.value;
        point.weight += part * own;
      }
    }
  }
  // Along a row or column of pixels, most steps are all but empty.
  constexpr double kLeastShare = 0.1;
  double most = 0;
  for (const ProfilePoint& point : points) most = std::max(most, point.weight);
  for (const auto& [across, height, weight] : points) {
    if (weight > kLeastShare * most) found.push_back({across / weight, height / weight, weight});
  }
  return found;
}

// The mean distance of the places where the profile passes half its height is robust to noise on
// its flanks, so this measures how much of it lies above that.
std::optional<double> half_height_width(const std::vector<ProfilePoint>& profile, double guess) {
  constexpr double kTopShare = 0.2, kLeastTopPx = 0.3;  // of the width, to each side of the peak
  const double reach = std::max(kTopShare * guess, kLeastTopPx);
  double top = 0, top_weight = 0;
  for (const ProfilePoint& middle : profile) {
    double sum = 0, weight = 0;
    for (const ProfilePoint& point : profile) {
      if (std::abs(point.across - middle.across) <= reach)
        sum += point.weight * point.height, weight += point.weight;
    }
    if (std::abs(middle.across) < kMostShiftPx && sum / weight > top)
      top = sum / weight, top_weight = weight;
  }
  if (top * std::sqrt(top_weight) < kClearDeviations) return std::nullopt;
  if (std::max(profile.front().height, profile.back().height) > top / 2) return std::nullopt;
  double width = 0;
  for (size_t k = 1; k < profile.size(); ++k) {
    const auto [low, high] = std::minmax(profile[k - 1].height, profile[k].height);
    const double share = low >= top / 2 ? 1 : high <= top / 2 ? 0 : (high - top / 2) / (high - low);
    width += share * (profile[k].across - profile[k - 1].across);
  }
  return width;
}

int clearest_channel(const View& view, const Defect& line) {
  int best = 0;
  double most = 0;
  for (int channel = 0; view.channels > 1 && channel < view.channels; ++channel) {
    double sum = 0;
    for (const Piece& piece : cut(view, channel, line, kPiecePx[1]))
      sum += crest_of(piece, Bell(line.width_px)).deviations;
    if (sum > most) most = sum, best = channel;
  }
  return best;
}

}  // namespace

int fit_profile(const View& view, Defect& line) {
  const int channel = clearest_channel(view, line);
  std::vector<Piece> pieces = cut(view, channel, line, kPiecePx[0]);
  std::optional<Path> path = centred(line, pieces);
  if (!path) path = centred(line, cut(view, channel, line, kPiecePx[1]));
  if (path) line.path = std::move(*path), pieces = cut(view, channel, line, kPiecePx[0]);
  const auto profile = profile_of(line, pieces);
  if (const auto rough = half_height_width(profile, line.width_px))
    line.width_px = std::max(half_height_width(profile, *rough).value_or(*rough), 1.0);
  measure_path(line);
  return channel;
}

}  // namespace flawline::detect
