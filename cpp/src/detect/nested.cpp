#include "detect/nested.h"

#include <map>

#include "base/statistics.h"

namespace flawline::detect {
namespace {

constexpr int kSquare = 8;  // bins to the side of a square that has one level
// Unevenness is this quantile of the excess, so what covers a tenth of an area is its texture.
constexpr double kTextureShare = 0.9;

using Square = std::pair<int, int>;  // row, column

// The squares that hold an area's bins, in order.
struct Squares {
  explicit Squares(const Region& area) {
    std::map<Square, std::vector<const SpotBin*>> found;
    auto latest = found.end();
    for (const SpotBin& bin : area) {
      const Square square{bin.y / kSquare, bin.x / kSquare};
      if (latest == found.end() || latest->first != square) {
        latest = found.try_emplace(square).first;
        latest->second.reserve(kSquare * kSquare);
      }
      latest->second.push_back(&bin);
    }
    for (auto& [square, own] : found) places.push_back(square), bins.push_back(std::move(own));
  }

  // The levels of a square and its neighbours, where a missing one has no deviation.
  void around(size_t index, const std::vector<float>& levels, std::vector<float>& out) const {
    const auto [row, column] = places[index];
    out.clear();
    for (int y = row - 1; y <= row + 1; ++y) {
      auto next = std::lower_bound(places.begin(), places.end(), Square{y, column - 1});
      for (; next != places.end() && *next <= Square{y, column + 1}; ++next)
        out.push_back(levels[next - places.begin()]);
    }
    out.resize(9);
  }

  std::vector<Square> places;
  std::vector<std::vector<const SpotBin*>> bins;
};

}  // namespace

std::vector<SpotBin> nested_bins(const Options& options, const Region& area) {
  // A model with no residuals shows nothing within an area.
  if (std::all_of(area.begin(), area.end(), [](const SpotBin& bin) { return bin.mean() == 0; }))
    return {};
  const Squares squares(area);
  const size_t count = squares.places.size();
  // Medians twice over, so that a spot of several squares is not taken for the level.
  std::vector<float> own(count), levels(count), values;
  for (size_t k = 0; k < count; ++k) {
    values.assign(kSquare * kSquare, 0);
    std::transform(squares.bins[k].begin(), squares.bins[k].end(), values.begin(),
                   [](const SpotBin* bin) { return bin->mean(); });
    own[k] = quantile(values, 0.5);
  }
  for (size_t k = 0; k < count; ++k) {
    squares.around(k, own, values);
    levels[k] = quantile(values, 0.5);
  }

  // Anything between the levels nearby is the area's own slope or rim.
  std::vector<SpotBin> found;
  std::vector<float> excesses;
  excesses.reserve(area.size());
  for (size_t k = 0; k < count; ++k) {
    squares.around(k, levels, values);
    const auto [low, high] = std::minmax_element(values.begin(), values.end());
    for (const SpotBin* bin : squares.bins[k]) {
      const float level = std::clamp(bin->mean(), *low, *high);
      const float excess = 2 * (bin->mean() - level) / bin->noise;
      excesses.push_back(std::abs(excess));
      if (std::abs(excess) < float(options.nested_least) / 2) continue;
      SpotBin& inner = found.emplace_back(*bin);
      for (float& pixel : inner.pixels) pixel -= level;
      inner.strength = excess, inner.area_share = 0;
    }
  }
  if (found.empty()) return found;
  const float threshold = std::max(float(options.nested_least),
                                   float(options.nested) * quantile(excesses, kTextureShare));
  for (SpotBin& bin : found) bin.strength /= threshold;
  const auto weak = [](const SpotBin& bin) { return std::abs(bin.strength) < 0.5f; };
  found.erase(std::remove_if(found.begin(), found.end(), weak), found.end());
  return found;
}

}  // namespace flawline::detect
