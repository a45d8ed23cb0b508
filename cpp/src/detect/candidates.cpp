#include "detect/candidates.h"

#include "base/per_thread.h"
#include "base/thread_pool.h"
#include "detect/halos.h"
#include "detect/regions.h"
#include "detect/ridges.h"
#include "detect/spots.h"

namespace flawline::detect {
namespace {

// Adds one channel's points to those of the others. Both are in order.
template <class Point, class Same>
void merge_strongest(std::vector<Point>& all, std::vector<Point> added, const Same& same) {
  if (all.empty()) return void(all = std::move(added));
  std::vector<Point> merged;
  std::merge(all.begin(), all.end(), added.begin(), added.end(), std::back_inserter(merged),
             earlier);
  all.clear();
  for (const Point& point : merged) {
    auto twin = all.rbegin();
    while (twin != all.rend() && !earlier(*twin, point) && !same(*twin, point)) ++twin;
    if (twin == all.rend() || earlier(*twin, point)) {
      all.push_back(point);
    } else if (std::abs(point.strength) > std::abs(twin->strength)) {
      *twin = point;
    }
  }
}

class Finder {
 public:
  Finder(const simd::DetectOps& ops, const Options& options, const Block& block,
         const GreyLevels& grey)
      : ops_(ops), options_(options), block_(block), grey_(grey) {}

  Candidates find() {
    std::vector<SpotBin> bins;
    // A small image has fewer blocks than there are threads.
    parallel_for(2, [&](int task) { task ? void(bins = all_bins()) : add_ridges(); });
    for (Region& region : connected_regions(std::move(bins))) {
      if (lies_apart(bounds_of(region))) {
        measure_region(options_, without_halos(options_, std::move(region)), found_.defects);
      } else {
        found_.fragments.bins.insert(found_.fragments.bins.end(), region.begin(), region.end());
      }
    }
    return std::move(found_);
  }

 private:
  void add_ridges() {
    for (int channel = 0; block_.has_lines && channel < block_.channels; ++channel) {
      // A line may be bright in one lighting and dark in another, and is traced by its sign.
      merge_strongest(found_.fragments.ridges, ridges_of(channel),
                      [](auto& a, auto& b) { return a.strength * b.strength > 0; });
    }
  }

  std::vector<SpotBin> all_bins() const {
    if (block_.has_response) return bins_by_model();
    std::vector<SpotBin> bins;
    for (int channel = 0; channel < block_.channels; ++channel)
      merge_strongest(bins, bins_by_filter(channel), [](auto&, auto&) { return true; });
    return bins;
  }

  template <class Visit>
  void for_each_beyond(const float* row, float threshold, const Visit& visit) const {
    alignas(64) int8_t flags[Block::kColumns];
    ops_.flag_beyond(row, threshold, block_.columns, flags);
    for_each_flag(flags, block_.columns, visit);
  }

  // In deviations of a bin. An edge that the line only crosses has none a little further on.
  float edge_error_along(int channel, const RidgePoint& point) const {
    constexpr double kFurtherBins = 3;
    constexpr float kNegligible = 0.1f;
    const bool along_x = std::abs(point.direction.x) > std::abs(point.direction.y);
    const auto at = [&](double bins) {
      const int x = point.x + int(std::lround(bins * point.direction.x)),
                y = point.y + int(std::lround(bins * point.direction.y));
      return 2 * grey_.edge_error(channel, x, y, !along_x, along_x) / point.noise;
    };
    const float own = at(0);
    return own < kNegligible ? own : std::min(own, std::max(at(-kFurtherBins), at(kFurtherBins)));
  }

  // An error along one of the pattern's edges adds up as a line does, so it is taken off.
  std::vector<RidgePoint> ridges_of(int channel) const {
    std::vector<RidgePoint> ridges = find_ridges(ops_, options_, block_, channel, grey_);
    if (!block_.has_response) return ridges;
    constexpr float kFilterGain = 3;  // from deviations of a bin to those of the line filter
    constexpr float kPlainCrest = 4;  // deviations, by which a crest stands clear of that error
    for (RidgePoint& point : ridges) {
      const float error = edge_error_along(channel, point);
      if (point.crest > error + kPlainCrest) continue;
      const float left = std::max(std::abs(point.strength) - kFilterGain * error, 0.f);
      point.strength = std::copysign(left, point.strength);
    }
    const auto faded = [&](const RidgePoint& point) {
      return std::abs(point.strength) <= options_.line_floor;
    };
    ridges.erase(std::remove_if(ridges.begin(), ridges.end(), faded), ridges.end());
    return ridges;
  }

  std::vector<SpotBin> bins_by_filter(int channel) const {
    auto& bins = scratch<SpotBin>([] {});
    SpotResponse(ops_, block_, channel)
        .for_each_beyond(float(options_.extent), [&](int x, int y, float response) {
          add_bin(channel, x, y, response, bins);
        });
    return bins;
  }

  std::vector<SpotBin> bins_by_model() const {
    std::vector<SpotBin> bins;
    for (int y = 0; y < block_.rows; ++y) {
      const float* row = block_.response() + Block::index(0, y);
      for_each_beyond(row, float(options_.extent), [&](int x) {
        const auto deviation = [&](int c) { return block_.deviations(c)[Block::index(x, y)]; };
        int best = 0;
        for (int channel = 1; channel < block_.channels; ++channel)
          best = std::abs(deviation(channel)) > std::abs(deviation(best)) ? channel : best;
        add_bin(best, x, y, std::copysign(row[x], deviation(best)), bins);
      });
    }
    mirror_at_border(bins);
    return bins;
  }

  // The frame's border cuts off a plain defect's response, which counts as if it went on beyond.
  void mirror_at_border(std::vector<SpotBin>& bins) const {
    if (bins.empty() || options_.halo_px == 0) return;
    const auto reach = float(options_.halo_px / 2);
    const auto plain = float(options_.area_cap * options_.extent / options_.spot);
    const int right = block_.left + block_.columns, bottom = block_.top + block_.rows;
    const bool ends_right = grey_.noise(0, right, block_.top) == 0,
               ends_below = grey_.noise(0, block_.left, bottom) == 0;
    const auto factor = [&](int place, int end, bool ends) {
      return std::max(2 - float(ends ? std::min(place, end - 1 - place) : place) / reach, 1.f);
    };
    for (SpotBin& bin : bins) {
      if (std::abs(bin.strength) >= plain)
        bin.area_share *= factor(bin.x, right, ends_right) * factor(bin.y, bottom, ends_below);
    }
  }

  void add_bin(int channel, int x, int y, float response, std::vector<SpotBin>& bins) const {
    const int column = block_.left + x, row = block_.top + y;
    const float noise = grey_.noise(channel, column, row);
    if (noise == 0 || !options_.wants(response)) return;
    const double excess = (std::abs(response) / options_.extent - 1) / (options_.area_cap - 1);
    SpotBin& bin = bins.emplace_back();
    bin.x = column, bin.y = row, bin.noise = noise;
    bin.strength = float(response / options_.spot);
    bin.area_share = float(4 * std::min(excess, 1.0) / options_.area);
    const float mean = block_.deviations(channel)[Block::index(x, y)] * noise / 2;
    grey_.differences(channel, column, row, mean, bin.pixels);
  }

  // Small, and clear of lines and of other blocks, so that the linker could add nothing to it.
  bool lies_apart(const Box& bins) const {
    constexpr int kSmall = 8, kClear = 3;  // bins
    const Box around = bins.grown(kClear);
    const Box whole{block_.left, block_.top, block_.left + Block::kColumns,
                    block_.top + Block::kRows};
    if (std::max(bins.width(), bins.height()) > kSmall || !whole.holds(around)) return false;
    const auto& ridges = found_.fragments.ridges;
    auto ridge = std::partition_point(ridges.begin(), ridges.end(),
                                      [&](const RidgePoint& point) { return point.y < around.y0; });
    for (; ridge != ridges.end() && ridge->y < around.y1; ++ridge) {
      if (ridge->x >= around.x0 && ridge->x < around.x1) return false;
    }
    return true;
  }

  const simd::DetectOps& ops_;
  const Options& options_;
  const Block& block_;
  const GreyLevels& grey_;
  Candidates found_;
};

}  // namespace

Candidates find_candidates(const simd::DetectOps& ops, const Options& options, const Block& block,
                           const GreyLevels& grey) {
  return Finder(ops, options, block, grey).find();
}

}  // namespace flawline::detect
