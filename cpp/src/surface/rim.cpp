#include "surface/rim.h"

#include <Eigen/LU>
#include <utility>

#include "base/thread_pool.h"

namespace flawline::surface {
namespace {

using detect::Block;

// Grey levels. Rounding alone leaves a deviation of 0.29.
constexpr float kLeastNoise = 0.45f;
// Grey levels. The level of darker glass says nothing of the lamp.
constexpr double kLeastLight = 8;

// Of a cell in a plane's fit, by the square of its distance.
constexpr auto kWeights = [] {
  std::array<double, 2 * kRimReach * kRimReach + 1> weights{};
  for (size_t k = 0; k < weights.size(); ++k) weights[k] = 1.0 / ((k + 1) * (k + 1));
  return weights;
}();

bool is_compared(Region region) {
  return region == Region::kGlass || region == Region::kMargin || region == Region::kDetail;
}

}  // namespace

Rim::Plane Rim::fit_plane(int row, int column) const {
  // The slopes are damped, so that a single row of cells gives none across it.
  Eigen::Matrix3d normal = Eigen::Vector3d(0, 1e-3, 1e-3).asDiagonal();
  Eigen::Vector3d sums = Eigen::Vector3d::Zero();
  double noise_sum = 0, noise_weight = 0;
  const Box around = Box{column, row, column + 1, row + 1}.grown(kRimReach).clipped(
      {0, 0, cells_.columns(), background_.settled_rows()});
  for (int r = around.y0; r < around.y1; ++r) {
    const Cell* cells = cells_[r];
    const float *scales = background_.row_of_scales(r), *levels = background_.row_of_levels(r);
    double weights = 0, x = 0, xx = 0, level = 0, x_level = 0;  // sums along the row
    for (int c = around.x0; c < around.x1; ++c) {
      if (!cells[c].wanted || scales[c] == 0 || std::isnan(levels[c])) continue;
      const int dx = c - column;
      const double weight = kWeights[dx * dx + (r - row) * (r - row)], pull = weight * dx;
      weights += weight, x += pull, xx += pull * dx;
      level += weight * levels[c], x_level += pull * levels[c];
      if (std::isnan(background_.patch_noise(r, c))) continue;
      noise_sum += weight * (1 / scales[c]), noise_weight += weight;
    }
    const double y = r - row;
    normal += Eigen::Matrix3d{
        {weights, x, weights * y}, {x, xx, x * y}, {weights * y, x * y, weights * y * y}};
    sums += Eigen::Vector3d(level, x_level, level * y);
  }
  const Calibration* learned = rows_.calibration();
  const float noise = noise_weight > 0 ? float(noise_sum / noise_weight)
                      : learned        ? float(learned->noise)
                                       : cells_[row][column].noise;
  Plane plane{learned ? float(learned->level) : NAN, 0, 0, std::fmax(noise, kLeastNoise)};
  if (normal(0, 0) == 0) return plane;
  const Eigen::Vector3f fit = (normal.inverse() * sums).cast<float>();
  return {fit[0], fit[1] / kCellBins, fit[2] / kCellBins, plane.noise};
}

void Rim::prepare(int band) {
  constexpr int kBandCells = kBand / kCell;
  first_row_ = end_row_ = std::max(band * kBandCells - kHaloCells, 0);
  if (!layout_.has_rim()) return;
  end_row_ = std::min((band + 1) * kBandCells + kHaloCells, cells_.rows());
  const int columns = cells_.columns(), rows = end_row_ - first_row_;
  std::vector<uint8_t> plain(size_t(rows) * columns);
  parallel_for(rows, [&](int row) {
    layout_.flag_cells(Region::kGlass, first_row_ + row, &plain[row * columns]);
  });
  planes_.assign(plain.size(), {});
  parallel_for(rows, [&](int row) {
    std::vector<uint8_t> beside(columns);
    for (const Region region : {Region::kGround, Region::kUnknown})
      layout_.flag_cells(region, first_row_ + row, beside.data());
    // The background of a cell leans on its neighbours' too.
    const uint8_t* own = &plain[row * columns];
    const uint8_t *above = own - (row ? columns : 0), *below = own + (row + 1 < rows ? columns : 0);
    const auto is_plain = [&](int column) { return above[column] & own[column] & below[column]; };
    for (int column = 0; column < columns; ++column) {
      if (is_plain(std::max(column - 1, 0)) & is_plain(column) &
          is_plain(std::min(column + 1, columns - 1)))
        continue;
      planes_[row * columns + column] =
          beside[column] ? Plane{0, 0, 0, 0} : fit_plane(first_row_ + row, column);
    }
  });
}

const Rim::Plane* Rim::plane_at(int x, int y) const {
  const int row = y / kCellBins, column = x / kCellBins;
  if (x < 0 || y < 0 || row < first_row_ || row >= end_row_ || column >= cells_.columns())
    return nullptr;
  const Plane& plane = planes_[size_t(row - first_row_) * cells_.columns() + column];
  return std::isnan(plane.noise) ? nullptr : &plane;
}

float Rim::noise(int x, int y) const {
  const Plane* plane = plane_at(x, y);
  return !plane ? NAN : is_compared(layout_.row(y)[x]) ? plane->noise : 0;
}

bool Rim::is_detail(int x, int y) const {
  return plane_at(x, y) && layout_.row(y)[x] == Region::kDetail;
}

void Rim::standardise_row(int channel, int first, int count, int y, float* out) const {
  const Calibration* learned = rows_.calibration();
  const float per_level = learned && learned->level >= kLeastLight ? float(1 / learned->level) : 0;
  if (y < 0 || y / kCellBins < first_row_ || y / kCellBins >= end_row_) return;
  const Plane* planes = &planes_[size_t(y / kCellBins - first_row_) * cells_.columns()];
  alignas(64) float row[Block::kStride];
  bool is_read = false;
  const int end = std::min(first + count, cells_.columns() * kCellBins);
  for (int x = first; x < end; x += kCellBins, out += kCellBins) {
    const Plane* plane = x < 0 ? nullptr : &planes[x / kCellBins];
    if (!plane || std::isnan(plane->noise)) continue;
    std::fill_n(out, kCellBins, 0.f);
    if (plane->noise == 0) continue;
    if (!std::exchange(is_read, true)) rows_.bin_row(y, first, count, row);
    const float* bins = row + x - first;
    constexpr float kCentre = (kCellBins - 1) / 2.f;
    const float level = plane->level + plane->slope_y * (y % kCellBins - kCentre);
    const Region* regions = layout_.row(y) + x;
    for (int k = 0; k < kCellBins; ++k) {
      if (!is_compared(regions[k])) continue;
      float excess = bins[k] - level - plane->slope_x * (k - kCentre);
      if (regions[k] == Region::kDetail) {
        const float gain = per_level > 0 ? std::max(level * per_level, 0.f) : 1;
        excess = layout_.range(channel, x + k, y).widened(gain).excess(excess);
      }
      if (!std::isnan(excess)) out[k] = excess * 2 / plane->noise;
    }
  }
}

void Rim::standardise(const Block& block, int channel) const {
  const int first = block.left - Block::kSideHalo;
  bool has_rim = false;
  for (int row = first_row_; row < end_row_ && !has_rim; ++row) {
    for (int x = first; x < first + block.filled_columns(); x += kCellBins)
      has_rim |= plane_at(x, row * kCellBins) != nullptr;
  }
  for (int y = -Block::kHalo; has_rim && y < block.rows + Block::kHalo; ++y) {
    standardise_row(channel, first, block.filled_columns(), block.top + y,
                    block.deviations(channel) + Block::index(-Block::kSideHalo, y));
  }
}

}  // namespace flawline::surface
