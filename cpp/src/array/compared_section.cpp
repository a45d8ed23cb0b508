#include "array/compared_section.h"

#include "base/per_thread.h"
#include "base/thread_pool.h"

namespace flawline::array {
namespace {

using detect::Block;

// Samples that touch a mask or the frame's rim are not compared. The bins that they leave, the
// fringe, are checked one by one against the range of what is expected round them. That is less
// sensitive, so it counts as inspection only this many bins from a sample that was compared.
constexpr int kFringeBins = 3;
constexpr int kRimBins = 2;
// The range is widened by these shares: of itself, for the filters of cameras and codecs; and of
// the level, for light that no sample there could show.
constexpr float kRangeSlack = 0.25f, kLightSlack = 0.03f;
constexpr float kNoiseSlack = 3;  // deviations, for what good blocks show there that was not fitted

const inspect::Cause& finely_masked() {
  static const inspect::Cause cause{inspect::Status::kNotInspected,
                                    "the mask leaves gaps that are too narrow to inspect"};
  return cause;
}

std::vector<std::unique_ptr<Comparison>> compare(
    const Section& section, const std::vector<ImageView>& channels,
    const std::vector<std::unique_ptr<Scorer>>& scorers) {
  std::vector<std::unique_ptr<Comparison>> comparisons(channels.size());
  parallel_for(static_cast<int>(channels.size()),
               [&](int k) { comparisons[k] = scorers[k]->compare(section, channels[k]); });
  return comparisons;
}

bool is_near_a_sample(const float* bin) {
  for (int reach = 1; reach <= kFringeBins; ++reach) {
    for (int y = -reach; y <= reach; ++y) {
      for (int x = -reach; x <= reach; x += std::abs(y) == reach ? 1 : 2 * reach) {
        if (!std::isnan(bin[y * Block::kStride + x])) return true;
      }
    }
  }
  return false;
}

}  // namespace

ComparedSection::ComparedSection(const Section& section, std::vector<ImageView> channels,
                                 const std::vector<std::unique_ptr<Scorer>>& scorers,
                                 const simd::Level& simd)
    : section_(section),
      channels_(std::move(channels)),
      ops_(*simd.sampling),
      comparisons_(compare(section, channels_, scorers)) {
  for (const auto& comparison : comparisons_)
    maps_.emplace_back(comparison->raster, section.compared);
}

std::string ComparedSection::drift() const {
  for (const auto& comparison : comparisons_) {
    if (!comparison->drift.empty()) return comparison->drift;
  }
  return "";
}

// NaN beyond the frame.
void ComparedSection::pick(int channel, const float* values, int per_element, const Block& block,
                           int halo, int side_halo, float* plane) const {
  const Box& compared = section_.compared;
  const int first = block.left - side_halo, end = block.left + block.padded_columns + side_halo;
  const int x0 = std::max(first, 0), x1 = std::min(end, divide_up(compared.x1, 2));
  for (int y = -halo; y < block.rows + halo; ++y) {
    float* out = plane + Block::index(-side_halo, y);
    const int row = block.top + y - section_.top / 2;
    const bool inside = 2 * row >= compared.y0 && 2 * row < compared.y1;
    if (!inside || x0 > first || x1 < end) std::fill_n(out, end - first, NAN);
    if (inside && values)
      maps_[channel].pick(ops_, values, per_element, x0, x1, row, out + x0 - first);
    if (inside && !values) std::fill(out + x0 - first, out + x1 - first, 0.f);
  }
}

// For a method that has no residuals to say which bins its samples left out.
void ComparedSection::mark_masked(const Block& block, float* plane) const {
  const Frame& frame = section_.guide;
  for (int y = -kFringeBins; frame.ignore && y < block.rows + kFringeBins; ++y) {
    for (int x = -kFringeBins; x < block.columns + kFringeBins; ++x) {
      const int left = 2 * (block.left + x), top = 2 * (block.top + y) - section_.top;
      if (frame.ignores_any({left - 1, top - 1, left + 3, top + 3}))
        plane[Block::index(x, y)] = NAN;
    }
  }
}

std::vector<ComparedSection::Bin> ComparedSection::fringe_of(const Block& block) const {
  const Frame& frame = section_.guide;
  std::vector<Bin> fringe;
  for (int y = 0; y < block.rows; ++y) {
    const float* row = block.deviations(0) + Block::index(0, y);
    const float* response = block.response() + Block::index(0, y);
    int unknown = 0;
    for (int x = 0, end = block.columns; x < end; ++x) unknown += std::isnan(row[x] + response[x]);
    for (int x = 0; unknown; ++x) {
      if (!std::isnan(row[x] + response[x])) continue;
      --unknown;
      const int left = 2 * (block.left + x), top = 2 * (block.top + y) - section_.top;
      if (frame.shows_any({left, top, left + 2, top + 2})) fringe.emplace_back(x, y);
    }
  }
  return fringe;
}

float ComparedSection::fringe_deviation(int channel, int x, int y) const {
  const Comparison& comparison = *comparisons_[channel];
  y -= section_.top / 2;
  const Point middle = maps_[channel](x, y);
  // Two pixels to each side, in samples, of which an element has two.
  const int reach = 2 / comparison.residuals().per_element;
  // What lies just within the frame may go on to its rim, as the dark edge of a part does.
  const Box area = section_.guide.area();
  const auto inwards = [&](int px) { return px < 2 * kRimBins ? 2 * reach : reach; };
  const auto [low, high] = comparison.expected_range(
      middle, {-inwards(area.x1 - 2 * x - 2), -inwards(area.y1 - 2 * y - 2), inwards(2 * x) + 1,
               inwards(2 * y) + 1});
  const float noise = comparison.noise(middle);
  const float slack =
      kRangeSlack * (high - low) + kLightSlack * std::abs(high) + kNoiseSlack * noise;
  const Box pixels = Box{2 * x, 2 * y, 2 * x + 2, 2 * y + 2}.clipped(section_.guide.area());
  float sum = 0;
  int count = 0;
  for (int v = pixels.y0; v < pixels.y1; ++v) {
    for (int u = pixels.x0; u < pixels.x1; ++u) {
      if (section_.guide.ignores(u, v)) continue;
      const auto value = static_cast<float>(channels_[channel].at(u, v));
      sum += value - std::min(std::max(value, low - slack), high + slack), ++count;
    }
  }
  const float deviation = sum / (2 * std::sqrt(float(count)) * noise);
  return std::isfinite(deviation) ? deviation : 0;
}

void ComparedSection::expect(Block& block, inspect::BlockStatuses& statuses) const {
  float* response = block.response();
  block.has_response = true;
  block.has_lines = comparisons_[0]->residuals().values != nullptr;
  for (int channel = 0; channel < block.channels; ++channel) {
    const Comparison& comparison = *comparisons_[channel];
    const Comparison::Residuals residuals = comparison.residuals();
    pick(channel, residuals.values, residuals.per_element, block, Block::kHalo, Block::kSideHalo,
         block.deviations(channel));
    float* scores = channel ? per_thread<Buffer<float>>([] {}).reserve(Block::kPlane) : response;
    pick(channel, comparison.scores.data(), 1, block, 0, 0, scores);
    for (int y = 0; channel && y < block.rows; ++y) {
      for (int k = Block::index(0, y), end = k + block.columns; k < end; ++k)
        response[k] = std::max(response[k], scores[k]);
    }
  }
  if (!block.has_lines) mark_masked(block, block.deviations(0));

  const std::vector<Bin> fringe = fringe_of(block);
  for (const auto& [x, y] : fringe) {
    const int left = 2 * (block.left + x), top = 2 * (block.top + y);
    if (!is_near_a_sample(block.deviations(0) + Block::index(x, y)))
      statuses.paint({left, top, left + 2, top + 2}, finely_masked());
  }
  for (const auto& [x, y] : fringe) {
    float& score = response[Block::index(x, y)];
    if (std::isnan(score)) score = 0;
    for (int channel = 0; block.has_lines && channel < block.channels; ++channel) {
      const float deviation = fringe_deviation(channel, block.left + x, block.top + y);
      block.deviations(channel)[Block::index(x, y)] = deviation;
      score = std::max(score, std::abs(deviation) * comparisons_[channel]->residuals().score_scale);
    }
  }
  for (int channel = 0; channel < block.channels; ++channel) {
    for (int y = -Block::kHalo; y < block.rows + Block::kHalo; ++y) {
      float* row = block.deviations(channel) + Block::index(-Block::kSideHalo, y);
      for (int x = 0, end = block.filled_columns(); x < end; ++x)
        row[x] = std::isnan(row[x]) ? 0 : row[x];
    }
  }
}

float ComparedSection::noise(int channel, int x, int y) const {
  return comparisons_[channel]->noise(maps_[channel](x, y - section_.top / 2));
}

float ComparedSection::expected(int channel, int x, int y) const {
  return comparisons_[channel]->expected(maps_[channel](x, y - section_.top / 2));
}

bool ComparedSection::draw(int channel, int x, int y, int step, int count, float* out) const {
  constexpr int kStraightPx = 128;  // as far as the map is from one node to the next
  const auto place = [&](int k) {
    return maps_[channel]((x + k * step - 0.5) / 2, (y - section_.top - 0.5) / 2);
  };
  for (int first = 0, run = divide_up(kStraightPx, step); first < count; first += run) {
    const int length = std::min(run, count - first);
    const Point from = place(first);
    const Point by = (place(first + length - 1) - from) / std::max(length - 1, 1);
    if (!comparisons_[channel]->draw(from, by, length, out + first)) return false;
  }
  return true;
}

}  // namespace flawline::array
