#include "detect/cluster.h"

#include <iterator>

#include "base/move_if.h"
#include "base/thread_pool.h"
#include "detect/fine_sizes.h"
#include "detect/halos.h"
#include "detect/joining.h"
#include "detect/point_grid.h"
#include "detect/regions.h"
#include "detect/spots.h"
#include "detect/tracing.h"

namespace flawline::detect {
namespace {

// How far from a line's path its own bins lie: half its width, and the filter's spread.
constexpr double kOwnReach = 7;

// A region with less than this share of its bins along lines is a defect of its own.
constexpr double kLeastOwned = 0.3;
constexpr size_t kLeastShapedBins = 30;  // fewer cannot show that they are round, or a bar
constexpr size_t kWideAreaBins = 1000;
constexpr double kWideBarPx = 5;
constexpr double kStraightSlackPx = 2.5;  // by which a straight body's extent exceeds its width
constexpr double kClearDeviations = 4;    // of a line whose single pixels can be trusted
constexpr double kCoverPx = 3;
constexpr double kGlowShare = 0.2;  // of a line's contrast

struct Station {
  Vec at;
  size_t line;
};

// Points every two pixels along each path.
std::vector<Station> stations_along(const std::vector<Defect>& lines) {
  std::vector<Station> stations;
  for (size_t line = 0; line < lines.size(); ++line) {
    const std::vector<Vec>& path = lines[line].path;
    for (size_t k = 1; k < path.size(); ++k) {
      const int steps = static_cast<int>((path[k] - path[k - 1]).length() / 2) + 1;
      for (int step = k > 1; step <= steps; ++step) {
        stations.push_back({path[k - 1] + (path[k] - path[k - 1]) * (double(step) / steps), line});
      }
    }
  }
  return stations;
}

bool is_straight(const Defect& body) {
  return body.width_px < body.area_px / body.length_px + kStraightSlackPx;
}

// Too wide for the line filter to follow well, and simple enough to measure from its pixels.
bool is_wide_bar(const std::vector<SpotBin>& spot) {
  const std::vector<SpotPixel> pixels = body_of(spot);
  if (pixels.empty()) return false;
  const Defect body = measure_body(pixels);
  return is_straight(body) && body.area_px > kWideBarPx * body.length_px;
}

// Where a line is clear, its pixels give its width and its ends better than the line filter.
void sharpen(Defect& line, const std::vector<SpotBin>& bins) {
  if (bins.empty()) return;
  const std::vector<SpotPixel> body = body_of(bins);
  if (body.size() < 0.5 * line.length_px) return;
  const Defect measured = measure_body(body);
  if (std::abs(measured.contrast) < kClearDeviations * bins[0].noise) return;
  std::vector<Vec>& path = line.path;
  if (is_straight(measured) && measured.length_px > line.length_px - 2 * kOwnReach) {
    const Vec half = Vec::at_angle(-measured.angle_deg * kPi / 180) * (measured.length_px / 2);
    path = {Vec{measured.x, measured.y} - half, Vec{measured.x, measured.y} + half};
  } else {
    for (int end = 0; end < 2; ++end, std::reverse(path.begin(), path.end())) {
      const Vec course = (path[0] - path[1]).unit();
      double farthest = -HUGE_VAL;
      for (const SpotPixel& pixel : body) {
        const Vec offset = pixel.at - path[0];
        if (offset.length() < kOwnReach + 1) farthest = std::max(farthest, course.dot(offset));
      }
      if (farthest > -HUGE_VAL) path[0] = path[0] + course * (farthest + 0.5);
    }
  }
  line.contrast = measured.contrast;
  measure_path(line);  // the area is spread over its length with the new ends
  line.width_px = fine_area(measured, body, bins) / std::min(measured.length_px, line.length_px);
  measure_path(line);
}

// Drops the lines for which `holds` at more than two thirds of their stations.
template <class Test>
void drop_mostly(std::vector<Defect>& lines, const Test& holds) {
  std::vector<int> balance(lines.size());
  for (const Station& station : stations_along(lines)) {
    balance[station.line] += holds(station) ? 1 : -2;
  }
  for (size_t k = lines.size(); k--;) {
    if (balance[k] > 0) lines.erase(lines.begin() + k);
  }
}

void drop_covered(std::vector<Defect>& lines, const std::vector<SpotBin>& bins) {
  const PointGrid grid(bins.size(), [&](size_t k) { return bins[k].centre(); });
  drop_mostly(lines, [&](const Station& station) {
    bool covered = false;
    grid.near(station.at, kCoverPx, [&](size_t k) {
      const Vec offset = bins[k].centre() - station.at;
      covered |= offset.dot(offset) < kCoverPx * kCoverPx;
    });
    return covered;
  });
}

class Ownership {
 public:
  explicit Ownership(const std::vector<Defect>& lines)
      : stations_(stations_along(lines)),
        grid_(stations_.size(), [&](size_t k) { return stations_[k].at; }) {}

  // The nearest line within reach, or -1.
  int owner(const SpotBin& bin, double reach) const {
    int nearest = -1;
    double least = reach * reach;
    grid_.near(bin.centre(), reach, [&](size_t k) {
      const Vec offset = stations_[k].at - bin.centre();
      nearest = offset.dot(offset) < least ? int(stations_[k].line) : nearest;
      least = std::min(least, offset.dot(offset));
    });
    return nearest;
  }

  std::vector<int> owners(const std::vector<SpotBin>& bins, double reach) const {
    constexpr size_t kTaskBins = 256;
    std::vector<int> found(bins.size());
    parallel_ranges(bins.size(), kTaskBins, [&](size_t begin, size_t end) {
      for (size_t k = begin; k < end; ++k) found[k] = owner(bins[k], reach);
    });
    return found;
  }

 private:
  std::vector<Station> stations_;
  PointGrid grid_;
};

// A wide line can have a second crest beside its first.
void drop_echoes(std::vector<Defect>& lines) {
  if (lines.size() < 2) return;
  std::stable_sort(lines.begin(), lines.end(),
                   [](auto& a, auto& b) { return a.length_px > b.length_px; });
  const std::vector<Station> stations = stations_along(lines);
  const PointGrid grid(stations.size(), [&](size_t k) { return stations[k].at; });
  drop_mostly(lines, [&](const Station& station) {
    bool beside = false;
    grid.near(station.at, kOwnReach, [&](size_t k) {
      beside |=
          stations[k].line < station.line && (stations[k].at - station.at).length() < kOwnReach;
    });
    return beside;
  });
}

// A bubble on a line is left over on both sides of it, and the bins between are the bubble's
// too.
void bridge(std::vector<SpotBin>& left_over, const std::vector<std::vector<SpotBin>>& owned) {
  if (left_over.empty()) return;
  const PointGrid grid(left_over.size(), [&](size_t k) { return left_over[k].centre(); });
  constexpr double kReach = 2 * kOwnReach + 2;
  std::vector<Vec> towards;
  for (const auto& bins : owned) {
    for (const SpotBin& bin : bins) {
      towards.clear();
      grid.near(bin.centre(), kReach, [&](size_t k) {
        const Vec offset = left_over[k].centre() - bin.centre();
        if (int(offset.dot(offset) < kReach * kReach) & (std::abs(left_over[k].strength) > 1))
          towards.push_back(offset.unit());
      });
      // Mostly they all lie to one side, within 120 degrees, and then none are opposed.
      Vec sum;
      for (const Vec way : towards) sum = sum + way;
      const auto is_aside = [mean = sum.unit()](Vec way) { return way.dot(mean) < 0.5; };
      if (std::none_of(towards.begin(), towards.end(), is_aside)) continue;
      const auto opposed = [&](Vec a) {
        return std::any_of(towards.begin(), towards.end(), [&](Vec b) { return a.dot(b) < -0.5; });
      };
      if (std::any_of(towards.begin(), towards.end(), opposed)) left_over.push_back(bin);
    }
  }
}

// A dig or a small bubble on a line lies wholly among the line's own bins, and may break a limit
// that the line keeps to. A bead is no wider than the line, or lighter than any dig.
void add_spots_on(const Options& options, const Defect& line, std::vector<SpotBin> bins,
                  std::vector<Defect>& out) {
  constexpr double kOutshining = 2, kWiderPx = 2;
  const auto is_dim = [&](const SpotBin& bin) {
    return std::abs(bin.mean()) < kOutshining * std::abs(line.contrast);
  };
  bins.erase(std::remove_if(bins.begin(), bins.end(), is_dim), bins.end());
  std::vector<Defect> found;
  for (const Region& region : connected_regions(std::move(bins)))
    measure_region(options, region, found);
  move_if(found, out, [&](const Defect& spot) {
    return spot.shape == Shape::kSpot && spot.width_px > line.width_px + kWiderPx &&
           spot.length_px < kOutshining * spot.width_px &&
           (!is_speck(options, spot) ||
            std::abs(spot.light) >= (spot.light < 0 ? options.dark_dig : options.dig));
  });
}

// In dense dust one cluster holds thousands of specks.
void measure_regions(const Options& options, const std::vector<Region>& regions,
                     std::vector<Defect>& out) {
  constexpr size_t kTaskRegions = 64;
  std::vector<std::vector<Defect>> later(regions.empty() ? 0 : (regions.size() - 1) / kTaskRegions);
  out.reserve(out.size() + regions.size());
  parallel_ranges(regions.size(), kTaskRegions, [&](size_t begin, size_t end) {
    std::vector<Defect>& own = begin ? later[begin / kTaskRegions - 1] : out;
    own.reserve(end - begin);
    for (size_t k = begin; k < end; ++k) measure_region(options, regions[k], own);
  });
  for (auto& some : later) std::move(some.begin(), some.end(), std::back_inserter(out));
}

// What the lines and the bins of a cluster are.
std::vector<Defect> defects_of(const Options& options, std::vector<Defect> lines,
                               std::vector<SpotBin> bins) {
  std::vector<Defect> defects;
  if (lines.empty()) {
    measure_regions(options, connected_regions(without_halos(options, std::move(bins))), defects);
    join_collinear(options, defects);
    return defects;
  }
  std::vector<SpotBin> blots, others;
  {
    const Ownership ownership(lines);
    std::vector<Region> apart;
    for (Region& spot : connected_regions(without_halos(options, std::move(bins)))) {
      const std::vector<int> owners = ownership.owners(spot, kOwnReach);
      const size_t owned = spot.size() - std::count(owners.begin(), owners.end(), -1);
      // A response's area has ridges wherever the pattern that it lost had lines.
      const bool wide = options.halo_px > 0 && spot.size() - owned > kWideAreaBins;
      const bool blot = wide || owned < kLeastOwned * spot.size() ||
                        (spot.size() > kLeastShapedBins && (is_round(spot) || is_wide_bar(spot)));
      auto& heap = blot ? blots : others;
      heap.insert(heap.end(), spot.begin(), spot.end());
      if (blot) apart.push_back(std::move(spot));
    }
    measure_regions(options, apart, defects);
  }
  drop_covered(lines, blots);

  std::vector<std::vector<SpotBin>> owned;
  std::vector<SpotBin> left_over;
  // Twice, since a sharpened end may reach bins that the traced one did not.
  for (int pass = 0; pass < 2; ++pass) {
    const std::vector<int> owners = Ownership(lines).owners(others, kOwnReach + pass);
    owned.assign(lines.size(), {});
    left_over.clear();
    for (size_t k = 0; k < others.size(); ++k)
      (owners[k] < 0 ? left_over : owned[owners[k]]).push_back(others[k]);
    for (size_t k = 0; k < lines.size(); ++k) sharpen(lines[k], owned[k]);
    if (left_over.empty()) break;
  }
  const Ownership ownership(lines);
  // The filter spreads a bright line over bins whose own pixels hold little or nothing.
  const auto is_glow = [&](const SpotBin& bin) {
    const int owner = ownership.owner(bin, 2 * kOwnReach);
    return owner >= 0 && std::abs(bin.mean()) < kGlowShare * std::abs(lines[owner].contrast);
  };
  left_over.erase(std::remove_if(left_over.begin(), left_over.end(), is_glow), left_over.end());
  bridge(left_over, owned);
  for (const auto& spot : connected_regions(std::move(left_over)))
    measure_region(options, spot, defects);
  for (size_t k = 0; k < lines.size(); ++k) {
    if (std::abs(lines[k].contrast) >= options.min_contrast) {
      lines[k].strengths.raise_to(strengths_of(owned[k]));
      if (options.covered > 0) add_spots_on(options, lines[k], owned[k], defects);
      defects.push_back(std::move(lines[k]));
    } else {
      // A speck may be strong enough where the line under it is not.
      for (const auto& spot : connected_regions(owned[k])) measure_region(options, spot, defects);
    }
  }
  join_collinear(options, defects);
  return defects;
}

}  // namespace

std::optional<int> axis_of(const Defect& line) {
  constexpr double kAlongAxisDeg = 7;  // the most skew of an array, and the error of a short line
  const double from_y = std::abs(line.angle_deg - 90);
  if (from_y > kAlongAxisDeg && from_y < 90 - kAlongAxisDeg) return std::nullopt;
  return from_y < 45;
}

std::vector<Defect> measure_cluster(const Options& options, Fragments fragments) {
  std::vector<Defect> lines = trace_lines(options, fragments.ridges), hints;
  // Where lines are not followed outwards, a pattern cuts them into pieces that count together.
  if (options.tail == 0) join_collinear(options, lines);
  for (Defect& line : lines) {
    if (const auto axis = axis_of(line)) line.strengths.line /= options.axis_lines[*axis];
  }
  move_if(lines, hints, [](const Defect& line) { return line.score() < 1; });
  drop_echoes(lines);
  std::vector<Defect> defects = defects_of(options, std::move(lines), std::move(fragments.bins));
  const auto is_new = [&](const Defect& hint) {
    return std::abs(hint.contrast) >= options.min_contrast &&
           std::none_of(defects.begin(), defects.end(), [&](const Defect& defect) {
             return defect.box.grown(int(kOwnReach)).holds(hint.box);
           });
  };
  if (options.tail == 0) return defects;
  std::vector<Defect> kept;
  move_if(hints, kept, is_new);
  std::move(kept.begin(), kept.end(), std::back_inserter(defects));
  return defects;
}

}  // namespace flawline::detect
