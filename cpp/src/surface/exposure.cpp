#include "surface/exposure.h"

#include "base/statistics.h"

namespace flawline::surface {
namespace {

constexpr const char* kBlack = "black or unlit";
constexpr const char* kMismatch =
    "unlike the recipe's column calibration (another camera, or moved optics)";

template <class Value>
float against_neighbours(const Value& value, int column) {
  return value(column) - (value(column - 2) + value(column + 2)) / 2;
}

}  // namespace

Exposure::Exposure(const Scan& scan, const Cells& cells, const Outline& outline,
                   const Background& background)
    : scan_(scan), cells_(cells), outline_(outline), background_(background) {
  const auto& learned = scan.recipe().calibration;
  if (!learned) return;
  const auto raw = [&](int x) {
    return float(learned->level - learned->offset[x]) / learned->gain[x];
  };
  column_pattern_.resize(scan.width());
  for (int x = 2; x < scan.width() - 2; ++x) column_pattern_[x] = against_neighbours(raw, x);
}

// If the raw columns lack the pattern that the calibration takes out, it would put that pattern in.
bool Exposure::columns_match(int band) const {
  constexpr int kRows = 16;
  const int top = band * kBand, row = top / kCell;
  if (column_pattern_.empty() || top + kRows > scan_.height()) return true;
  std::vector<float> sums(scan_.width());
  for (int y = top; y < top + kRows; ++y) {
    simd::level().sampling->add_row(scan_.image().row(y), scan_.image().bits, scan_.width(),
                                    sums.data());
  }
  const double noise = std::max(scan_.recipe().calibration->noise, 0.3);
  double expected = 0, found = 0;
  for (int x = 2; x < scan_.width() - 2; ++x) {
    const Cell& cell = cells_[row][x / kCell];
    if (cell.wanted < kCell * kCell || background_.scale(row, x / kCell) == 0 ||
        cell.peak > cell.level + 3 * noise) {
      continue;
    }
    expected += column_pattern_[x] * column_pattern_[x];
    found += column_pattern_[x] * against_neighbours([&](int k) { return sums[k]; }, x) / kRows;
  }
  // A pattern this weak is no more than the noise of the scans that it was learned from.
  const bool negligible = expected < noise * noise * std::max(0.09 * scan_.width(), 30.0);
  return negligible || found > 0.5 * expected;
}

const char* Exposure::fault(float level, float noise) const {
  const bool bytes = scan_.image().bits == 8;
  if (const auto& learned = scan_.recipe().calibration) {
    const double leeway = 0.25 * learned->level + 2 * learned->noise + 1;
    if (level < learned->level - leeway) return "darker than the recipe's scans";
    if (level > learned->level + leeway) return "brighter than the recipe's scans";
    if (noise > 2 * learned->noise + 0.5) return "noisier than the recipe's scans";
    if (noise < 0.3 * learned->noise - 0.05) return "without the noise of a live camera";
    return nullptr;
  }
  if (level >= (bytes ? 253 : 65000)) return "saturated";
  if (level < 8) return kBlack;
  if (noise > level / (bytes ? 2.5 : 3.5)) return "too noisy for its light";
  if (noise < 0.02) return "saturated or frozen, with no noise at all";
  return nullptr;
}

bool Exposure::add_band(int band) {
  constexpr int kSide = Background::kPatchCells;
  const bool matched = columns_match(band);
  const int end = std::min((band + 1) * kBand / kCell, cells_.rows());
  for (int top = band * kBand / kCell; top < end; top += kSide) {
    for (int left = 0; left < cells_.columns(); left += kSide) {
      int pixels = 0, off_part = 0;
      float level_sum = 0;
      for (int row = top; row < std::min(top + kSide, end); ++row) {
        for (int column = left; column < std::min(left + kSide, cells_.columns()); ++column) {
          const Cell& cell = cells_[row][column];
          if (background_.scale(row, column) == 0) {
            off_part += cell.wanted;
          } else if (cell.wanted) {
            pixels += cell.wanted;
            level_sum += cell.level * cell.wanted;
          }
        }
      }
      wanted_ += pixels + off_part;
      dark_ += off_part;
      if (!pixels) continue;
      const float noise = background_.patch_noise(top, left);
      if (noise == noise) noise_sum_ += double(noise) * pixels, noise_pixels_ += pixels;
      const char* problem = fault(level_sum / pixels, noise);
      if (problem == kBlack) {
        dark_ += pixels;
      } else if (problem || !matched) {
        faults_[problem ? problem : kMismatch] += pixels;
      }
    }
  }
  return matched;
}

void Exposure::conclude(Evidence& evidence) const {
  const auto& learned = scan_.recipe().calibration;
  const bool as_learned =
      learned && learned->dark_share > 0 && dark_share() <= learned->dark_share + 0.02;
  const bool beside_part = as_learned || (outline_.has_edges() && outline_.edges_glow());
  auto faults = faults_;
  if (!beside_part && dark_ > 0) {
    faults[outline_.has_edges() ? "dark, with no glowing edge to show that the part ends there"
                                : kBlack] += dark_;
  }
  evidence.inspected_pixels = evidence.wanted_pixels = wanted_ - (beside_part ? dark_ : 0);
  for (const auto& [problem, pixels] : faults) evidence.inspected_pixels -= pixels;
  const auto worst = std::max_element(faults.begin(), faults.end(),
                                      [](auto& a, auto& b) { return a.second < b.second; });
  // An unexplained dark patch may be a defect, however small a share of the scan it is.
  const bool unexplained = !beside_part && outline_.has_edges();
  if (std::min(scan_.width(), scan_.height()) < 2 * kCell) {
    evidence.doubt = text("a scan of ", scan_.width(), " x ", scan_.height(),
                          " pixels is too small to measure its noise");
    evidence.inspected_pixels = 0;
  } else if (!faults.empty() &&
             (unexplained || evidence.coverage() < scan_.recipe().acceptance.min_coverage)) {
    evidence.doubt = text(100 * worst->second / wanted_, "% of the scan is ", worst->first);
  }
}

}  // namespace flawline::surface
