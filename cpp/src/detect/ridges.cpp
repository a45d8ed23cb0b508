#include "detect/ridges.h"

#include <optional>

#include "base/per_thread.h"

namespace flawline::detect {
namespace {

constexpr int kFlank = 3;  // bins from a line to where it must have ended
static_assert(Block::kHalo > 3 * simd::kLineTriples / 2 + kFlank);
// A line whose sum is this high may be wide, so the bins next to its crest are still its own.
constexpr int kStrong = 90;

// The line filter's sums across one bin, in that bin's strongest direction, times the line's sign.
class Profile {
 public:
  Profile(const LineResponse& response, const Direction& direction, const float* bins, int index,
          int sign)
      : response_(response), direction_(direction), bins_(bins), index_(index), sign_(sign) {}

  int operator()(int steps) const {
    return sign_ * response_.sum_at(direction_, index_ + steps * direction_.normal());
  }

  // Of the middle nine bins.
  float unclipped(int steps) const {
    float sum = 0;
    for (int k = 1; k < simd::kLineTriples - 1; ++k) {
      const float* middle = bins_ + index_ + steps * direction_.normal() + direction_.offsets[k];
      sum += middle[-direction_.back] + middle[0] + middle[direction_.ahead];
    }
    return sign_ * sum;
  }

 private:
  const LineResponse& response_;
  const Direction& direction_;
  const float* bins_;
  int index_, sign_;
};

// How far the crest lies from the bin's centre, in bins; nothing if the bin is on no crest.
std::optional<double> crest_offset(const Options& options, const Profile& sum, int crest) {
  const int before = sum(-1), after = sum(1);
  // On a wide bright line the clipped sums are all alike, and the crest lies where the bins peak.
  if (std::min(crest, std::max(before, after)) >= LineResponse::kSaturated
          ? sum.unclipped(-1) > sum.unclipped(0) || sum.unclipped(1) >= sum.unclipped(0)
          : before > crest || after >= crest) {
    return std::nullopt;
  }
  const int left = sum(-kFlank), right = sum(kFlank);
  if (std::max(std::abs(left), std::abs(right)) > options.ridge_flank * crest) return std::nullopt;
  const int near = crest < kStrong ? sum(1 - kFlank) - sum(kFlank - 1) : 0;
  const int step = near + left - right + sum(-kFlank - 1) - sum(kFlank + 1);
  if (std::abs(step) > options.ridge_step * crest) return std::nullopt;
  return std::clamp(double(after - before) / (crest + std::max(before, 0) + std::max(after, 0)),
                    -0.5, 0.5);
}

}  // namespace

std::vector<RidgePoint> find_ridges(const simd::DetectOps& ops, const Options& options,
                                    const Block& block, int channel, const GreyLevels& grey) {
  LineResponse response(ops, block, channel, options.ridge);
  const float* bins = block.deviations(channel);
  auto& ridges = scratch<RidgePoint>([] {});
  const Direction* directions = &LineResponse::direction(0);
  for (int y = 0; y < block.rows; ++y) {
    const int8_t* flags = response.filter_row(y);
    if (!flags) continue;
    for_each_flag(flags, block.columns, [&](int x) {
      const int best = response.strongest_direction(x), sum = response.sum(best, x);
      const int sign = sum > 0 ? 1 : -1, index = Block::index(x, y);
      if (!options.wants(sign)) return;
      const Direction& direction = directions[best];
      const auto offset =
          crest_offset(options, {response, direction, bins, index, sign}, sign * sum);
      const int column = block.left + x, row = block.top + y, normal = direction.normal();
      const float noise = offset ? grey.noise(channel, column, row) : 0;
      if (noise == 0) return;
      const Vec across{double(direction.normal_x), double(direction.normal_y)};
      const float* bin = bins + index;
      ridges.push_back({column, row, Vec{2.0 * column + 1, 2.0 * row + 1} + across * (2 * *offset),
                        direction.along, response.deviations(best, x), sign * bin[0],
                        sign * (bin[-normal] + bin[0] + bin[normal]), noise});
    });
  }
  return ridges;
}

}  // namespace flawline::detect
