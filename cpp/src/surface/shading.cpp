#include "surface/shading.h"

namespace flawline::surface {
namespace {

constexpr int kBandCells = kBand / kCell;
constexpr int kRowStep = 4;           // cells, between the samples of a lane
constexpr int kMostAcross = 96;       // samples of a row
constexpr int kMostLanes = 8;         // haze that fits between two shows across the scan
constexpr size_t kLaneSamples = 128;  // 8,192 rows. A slower change is the lamp's drift.
// Of the light. Haze sags by a third or half of its contrast, and real lighting by up to 3%.
constexpr float kLeastSag = 0.035f;
// What a level may be out by: a share of a pixel's noise; or, where so little noise no longer evens
// out the rounding, grey levels.
constexpr float kScatter = 0.15f, kQuietNoise = 0.5f, kRounding = 0.5f;
// Of the level, from one cell to the next beyond the slope nearby: a seam between a camera's taps.
constexpr float kLeastSeam = 0.005f;

}  // namespace

Shading::Shading(const Cells& cells, const Background& background)
    : cells_(cells), background_(background), lanes_(std::min(kMostLanes, cells.columns())) {}

int Shading::column_of(size_t lane) const {
  return static_cast<int>((2 * lane + 1) * cells_.columns() / (2 * lanes_.size()));
}

bool Shading::shows_glass(int row, int column) const {
  return background_.scale(row, column) > 0 && cells_[row][column].wanted;
}

float Shading::slack_at(int row, int column) const {
  const float noise = 1 / background_.scale(row, column);
  return noise < kQuietNoise ? kRounding : kScatter * noise;
}

std::pair<float, int> Shading::deepest_sag(const std::vector<Sample>& samples) {
  std::vector<Vec> points;
  std::vector<size_t> hull;
  points.reserve(samples.size()), hull.reserve(samples.size());
  for (const auto& [place, level, slack] : samples) {
    const Vec point = points.emplace_back(Vec{place, std::log(std::max(level, 1.f))});
    while (hull.size() > 1 &&
           (points[hull.back()] - points[hull.end()[-2]]).cross(point - points[hull.back()]) >= 0) {
      hull.pop_back();
    }
    hull.push_back(points.size() - 1);
  }
  std::pair<float, int> deepest{0, 0};
  for (size_t side = 1; side < hull.size(); ++side) {
    const Vec from = points[hull[side - 1]], chord = points[hull[side]] - from;
    for (size_t k = hull[side - 1] + 1; k < hull[side]; ++k) {
      const double sag = (points[k] - from).cross(chord) / chord.x;
      const float share = float(sag) - samples[k].slack / std::max(samples[k].level, 1.f);
      if (share > deepest.first) deepest = {share, static_cast<int>(samples[k].place)};
    }
  }
  return deepest;
}

void Shading::look_across(int row) {
  const int columns = cells_.columns(), step = divide_up(columns, kMostAcross);
  const float* levels = background_.row_of_levels(row);
  const auto rise = [&](int column) {
    column = std::clamp(column, 1, columns - 1);
    return levels[column] - levels[column - 1];
  };
  std::vector<Sample> samples;
  samples.reserve(kMostAcross);
  float seams = 0;
  for (int column = 1, next = 1; column < columns; ++column) {
    if (const float own = rise(column), least = kLeastSeam * levels[column];
        std::abs(own) > least) {
      const float before = rise(column < 3 ? column + 3 : column - 2);
      const float after = rise(column + 2 >= columns ? column - 3 : column + 2);
      const float abrupt = own - std::clamp(own, std::min(before, after), std::max(before, after));
      if (std::abs(abrupt) > least) seams += abrupt;
    }
    if (column < next || !shows_glass(row, column)) continue;
    samples.push_back({float(column * kCell), levels[column] - seams, slack_at(row, column)});
    next = column + step;
  }
  if (const auto [share, x] = deepest_sag(samples); share > deepest_.share)
    deepest_ = {share, x, row * kCell};
}

void Shading::look_along(size_t lane) {
  if (const auto [share, y] = deepest_sag(lanes_[lane]); share > deepest_.share)
    deepest_ = {share, column_of(lane) * kCell, y};
}

void Shading::add_band(int band) {
  const int end = std::min((band + 1) * kBandCells, cells_.rows());
  for (int row = band * kBandCells; row < end; row += kRowStep) {
    if (row % (2 * kRowStep) == 0) look_across(row);
    for (size_t lane = 0; lane < lanes_.size(); ++lane) {
      const int column = column_of(lane);
      if (!shows_glass(row, column)) continue;
      std::vector<Sample>& samples = lanes_[lane];
      samples.push_back(
          {float(row * kCell), background_.level(row, column), slack_at(row, column)});
      if (samples.size() < kLaneSamples) continue;
      look_along(lane);
      samples.erase(samples.begin(), samples.begin() + kLaneSamples / 2);
    }
  }
}

std::string Shading::doubt() {
  for (size_t lane = 0; lane < lanes_.size(); ++lane) look_along(lane);
  if (deepest_.share < kLeastSag) return "";
  return text("the background is uneven by ", std::lround(100 * deepest_.share), "% near (",
              deepest_.x, ", ", deepest_.y,
              "), which may be haze; if it is the lighting, learn a recipe from a clean scan");
}

}  // namespace flawline::surface
