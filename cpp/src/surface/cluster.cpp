#include "surface/cluster.h"

#include "surface/joining.h"
#include "surface/point_grid.h"
#include "surface/spots.h"
#include "surface/tracing.h"

namespace flawline::surface {
namespace {

// How far from a scratch's path its own bins lie: half its width, and the filter's spread.
constexpr double kOwnReach = 7;

Vec centre_of(const SpotBin& bin) { return {2.0 * bin.x + 1, 2.0 * bin.y + 1}; }

struct Station {
  Vec at;
  size_t scratch;
};

// Points every two pixels along each path.
std::vector<Station> stations_along(const std::vector<Defect>& scratches) {
  std::vector<Station> stations;
  for (size_t scratch = 0; scratch < scratches.size(); ++scratch) {
    const std::vector<Vec>& path = scratches[scratch].path;
    for (size_t k = 1; k < path.size(); ++k) {
      const int steps = static_cast<int>((path[k] - path[k - 1]).length() / 2) + 1;
      for (int step = k > 1; step <= steps; ++step) {
        stations.push_back(
            {path[k - 1] + (path[k] - path[k - 1]) * (double(step) / steps), scratch});
      }
    }
  }
  return stations;
}

bool is_straight(const Defect& body) { return body.width_px < body.area_px / body.length_px + 2.5; }

// Too wide for the line filter to follow well, and simple enough to measure from its pixels.
bool is_wide_bar(const std::vector<SpotBin>& spot) {
  const std::vector<SpotPixel> pixels = body_of(spot);
  if (pixels.empty()) return false;
  const Defect body = measure_body(pixels);
  return is_straight(body) && body.area_px > 5 * body.length_px;
}

// Where a scratch is clear, its pixels give its width and its ends better than the line filter.
void sharpen(Defect& scratch, const std::vector<SpotBin>& bins) {
  if (bins.empty()) return;
  const std::vector<SpotPixel> body = body_of(bins);
  if (body.size() < 0.5 * scratch.length_px) return;
  const Defect measured = measure_body(body);
  if (std::abs(measured.contrast) < 4 * bins[0].noise) return;
  std::vector<Vec>& path = scratch.path;
  if (is_straight(measured) && measured.length_px > scratch.length_px - 2 * kOwnReach) {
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
  scratch.contrast = measured.contrast;
  scratch.width_px = measured.area_px / std::min(measured.length_px, scratch.length_px);
  measure_path(scratch);
}

// Drops the scratches for which `holds` at more than two thirds of their stations.
template <class Test>
void drop_mostly(std::vector<Defect>& scratches, const Test& holds) {
  std::vector<int> balance(scratches.size());
  for (const Station& station : stations_along(scratches)) {
    balance[station.scratch] += holds(station) ? 1 : -2;
  }
  for (size_t k = scratches.size(); k--;) {
    if (balance[k] > 0) scratches.erase(scratches.begin() + k);
  }
}

void drop_covered(std::vector<Defect>& scratches, const std::vector<SpotBin>& bins) {
  const PointGrid grid(bins.size(), [&](size_t k) { return centre_of(bins[k]); });
  drop_mostly(scratches, [&](const Station& station) {
    bool covered = false;
    grid.near(station.at, 3,
              [&](size_t k) { covered |= (centre_of(bins[k]) - station.at).length() < 3; });
    return covered;
  });
}

class Ownership {
 public:
  explicit Ownership(const std::vector<Defect>& scratches)
      : stations_(stations_along(scratches)),
        grid_(stations_.size(), [&](size_t k) { return stations_[k].at; }) {}

  // The nearest scratch within reach, or -1.
  int owner(const SpotBin& bin, double reach = kOwnReach) const {
    int nearest = -1;
    double least = reach * reach;
    grid_.near(centre_of(bin), reach, [&](size_t k) {
      const Vec offset = stations_[k].at - centre_of(bin);
      if (offset.dot(offset) < least)
        least = offset.dot(offset), nearest = int(stations_[k].scratch);
    });
    return nearest;
  }

 private:
  std::vector<Station> stations_;
  PointGrid grid_;
};

// A wide scratch can have a second crest beside its first.
void drop_echoes(std::vector<Defect>& scratches) {
  if (scratches.size() < 2) return;
  std::stable_sort(scratches.begin(), scratches.end(),
                   [](auto& a, auto& b) { return a.length_px > b.length_px; });
  const std::vector<Station> stations = stations_along(scratches);
  const PointGrid grid(stations.size(), [&](size_t k) { return stations[k].at; });
  drop_mostly(scratches, [&](const Station& station) {
    bool beside = false;
    grid.near(station.at, kOwnReach, [&](size_t k) {
      beside |= stations[k].scratch < station.scratch &&
                (stations[k].at - station.at).length() < kOwnReach;
    });
    return beside;
  });
}

// A bubble on a scratch is left over on both sides of it, and the bins between are the bubble's
// too.
void bridge(std::vector<SpotBin>& left_over, const std::vector<std::vector<SpotBin>>& owned) {
  if (left_over.empty()) return;
  const PointGrid grid(left_over.size(), [&](size_t k) { return centre_of(left_over[k]); });
  constexpr double kReach = 2 * kOwnReach + 2;
  std::vector<Vec> towards;
  for (const auto& bins : owned) {
    for (const SpotBin& bin : bins) {
      towards.clear();
      grid.near(centre_of(bin), kReach, [&](size_t k) {
        const Vec offset = centre_of(left_over[k]) - centre_of(bin);
        if (offset.length() < kReach && std::abs(left_over[k].strength) > 1)
          towards.push_back(offset.unit());
      });
      const auto opposed = [&](Vec a) {
        return std::any_of(towards.begin(), towards.end(), [&](Vec b) { return a.dot(b) < -0.5; });
      };
      if (std::any_of(towards.begin(), towards.end(), opposed)) left_over.push_back(bin);
    }
  }
}

}  // namespace

std::vector<Defect> measure_cluster(const Recipe& recipe, Fragments fragments) {
  std::vector<Defect> scratches = trace_scratches(recipe, fragments.ridges), defects;
  drop_echoes(scratches);
  std::vector<SpotBin> blots, others;
  {
    const Ownership ownership(scratches);
    for (const auto& spot : connected_spots(std::move(fragments.bins))) {
      const auto owned = std::count_if(
          spot.begin(), spot.end(), [&](const SpotBin& bin) { return ownership.owner(bin) >= 0; });
      const bool blot =
          owned < 0.3 * spot.size() || (spot.size() > 30 && (is_round(spot) || is_wide_bar(spot)));
      if (blot) measure_spot(recipe, spot, defects);
      auto& heap = blot ? blots : others;
      heap.insert(heap.end(), spot.begin(), spot.end());
    }
  }
  if (scratches.empty()) {
    join_collinear(defects);
    return defects;
  }
  drop_covered(scratches, blots);

  std::vector<std::vector<SpotBin>> owned;
  std::vector<SpotBin> left_over;
  // Twice, since a sharpened end may reach bins that the traced one did not.
  for (int pass = 0; pass < 2; ++pass) {
    const Ownership ownership(scratches);
    owned.assign(scratches.size(), {});
    left_over.clear();
    for (const SpotBin& bin : others) {
      const int owner = ownership.owner(bin, kOwnReach + pass);
      (owner < 0 ? left_over : owned[owner]).push_back(bin);
    }
    for (size_t k = 0; k < scratches.size(); ++k) sharpen(scratches[k], owned[k]);
    if (left_over.empty()) break;
  }
  const Ownership ownership(scratches);
  // The filter spreads a bright scratch over bins whose own pixels hold little or nothing.
  const auto is_glow = [&](const SpotBin& bin) {
    const int owner = ownership.owner(bin, 2 * kOwnReach);
    const float mean = (bin.pixels[0] + bin.pixels[1] + bin.pixels[2] + bin.pixels[3]) / 4;
    return owner >= 0 && std::abs(mean) < 0.2 * std::abs(scratches[owner].contrast);
  };
  left_over.erase(std::remove_if(left_over.begin(), left_over.end(), is_glow), left_over.end());
  bridge(left_over, owned);
  for (const auto& spot : connected_spots(std::move(left_over)))
    measure_spot(recipe, spot, defects);
  for (size_t k = 0; k < scratches.size(); ++k) {
    if (std::abs(scratches[k].contrast) >= recipe.min_contrast) {
      defects.push_back(std::move(scratches[k]));
    } else {
      // A speck may be strong enough where the line under it is not.
      for (const auto& spot : connected_spots(owned[k])) measure_spot(recipe, spot, defects);
    }
  }
  join_collinear(defects);
  return defects;
}

}  // namespace flawline::surface
