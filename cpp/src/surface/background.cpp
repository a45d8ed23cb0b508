#include "surface/background.h"

#include "base/per_thread.h"
#include "base/statistics.h"
#include "base/thread_pool.h"
#include "surface/lamp.h"
#include "surface/trend.h"

namespace flawline::surface {
namespace {

// Rounding to whole grey levels alone leaves a deviation of 0.29.
constexpr float kNoiseFloor = 0.45f;
// A patch much rougher than the rest of its row is a defect, and must not hide itself.
constexpr float kMaxNoiseRatio = 2.5f;
constexpr int kTrendSide = 64, kTrendStep = 32;  // cells
static_assert(kTrendSide * kTrendSide / 4 <= Trend::Samples::kMost);
// A trend is fitted to every second cell each way, or to every fourth where there are this many.
constexpr int kManyCells = 2000;
constexpr int kFewestSamples = 12;  // twice its terms
// In deviations of a pixel: a misfit that needs no robust fit, and the least that is a stain.
constexpr float kNegligibleMisfit = 0.5f, kLeastStain = 0.8f;
// A stain also exceeds so many times the trend's scatter, and this share of the level.
constexpr float kStainScatters = 5, kStainShare = 0.02f;
// Of the light's change from the window's middle. A quadratic may be out by so much.
constexpr float kMisfitShare = 0.3f;

// `size` places from 0 to `count`, as nearly centred on `middle` as fits.
std::pair<int, int> window(int middle, int size, int count) {
  const int begin = std::max(std::min(middle - size / 2, count - size), 0);
  return {begin, std::min(begin + size, count)};
}

// Each NaN takes the nearest value.
void fill_gaps(float* values, int count, ptrdiff_t stride) {
  for (int begin = 0, end; begin < count; begin = end + 1) {
    for (end = begin; end < count && std::isnan(values[end * stride]);) ++end;
    if (begin == 0 && end == count) return;
    for (int k = begin; k < end; ++k) {
      const bool earlier = end == count || (begin > 0 && k - begin < end - k);
      values[k * stride] = values[(earlier ? begin - 1 : end) * stride];
    }
  }
}

}  // namespace

Background::Background(const FlatRows& scan, const Cells& cells, const Outline& outline)
    : scan_(scan),
      cells_(cells),
      outline_(outline),
      columns_(cells.columns()),
      levels_(columns_),
      scales_(columns_),
      noises_(divide_up(columns_, kPatchCells)) {}

void Background::advance(int end) {
  const int begin = settled_;
  // Rows that are not yet inspected may have turned out to be the dark before the part.
  for (int row = std::max(begin - kPatchCells, 0); row < begin; ++row) {
    const auto [first, last] = outline_.inner_span(row);
    std::fill(scales_[row], scales_[row] + first, 0.f);
    std::fill(scales_[row] + last, scales_[row] + columns_, 0.f);
  }
  const int patch_rows = divide_up(end - begin, kPatchCells);
  parallel_for(2 * patch_rows, [&](int task) {
    const int row = begin + task % patch_rows * kPatchCells;
    task < patch_rows ? measure_noise(row) : smooth(row, std::min(row + kPatchCells, end));
  });
  parallel_for(divide_up(columns_, kTrendStep),
               [&](int task) { uncover_stains(begin, end, task * kTrendStep); });
  for (int row = begin; scan_.calibration() && row < end; ++row) {
    const double departure =
        uncover_haze(*scan_.calibration(), levels_[row], scales_[row], columns_);
    unevenness_ = std::max(unevenness_, departure);
  }
  settled_ = end;
}

void Background::measure_noise(int row) {
  const int patches = divide_up(columns_, kPatchCells);
  const auto [top, bottom] = window(row + kPatchCells / 2, kPatchCells, cells_.rows());
  std::pair<int, int> spans[kPatchCells];
  for (int r = top; r < bottom; ++r) spans[r - top] = outline_.inner_span(r);
  std::vector<float> measured(patches, NAN), known;
  known.reserve(patches);
  for (int patch = 0; patch < patches; ++patch) {
    const auto [left, right] = window(patch * kPatchCells + kPatchCells / 2, kPatchCells, columns_);
    float values[kPatchCells * kPatchCells];
    int count = 0;
    for (int r = top; r < bottom; ++r) {
      const Cell* cells = cells_[r];
      const int end = std::min(right, spans[r - top].second);
      for (int c = std::max(left, spans[r - top].first); c < end; ++c)
        values[count] = cells[c].noise, count += !std::isnan(cells[c].noise);
    }
    if (count < 4) continue;
    known.push_back(measured[patch] = scan_.ops().select(values, count, count / 2));
  }
  // With nothing to go by, the floor errs towards false alarms.
  const float usual = known.empty() ? 0 : quantile(known, 0.5);
  scale_by_noise(row, measured, usual);
}

void Background::scale_by_noise(int row, const std::vector<float>& noises, float usual) {
  std::vector<float> scales(noises.size() * kPatchCells);
  for (size_t patch = 0; patch < noises.size(); ++patch) {
    const float own = noises[patch];
    const float noise = std::isnan(own) ? usual : std::min(own, kMaxNoiseRatio * usual);
    std::fill_n(&scales[patch * kPatchCells], kPatchCells,
                1 / std::max({noise, kNoiseFloor, cells_.blocking(row).least_noise(noise)}));
  }
  for (int r = row; r < std::min(row + kPatchCells, cells_.rows()); ++r) {
    std::copy(noises.begin(), noises.end(), noises_[r]);
    const auto [first, last] = outline_.inner_span(r);
    std::fill_n(scales_[r], columns_, 0.f);
    std::copy(scales.begin() + first, scales.begin() + last, scales_[r] + first);
  }
}

void Background::smooth(int begin, int end) {
  // Two cells of border all round, which repeat the nearest that is known.
  const int rows = end - begin + 4, stride = columns_ + 4;
  auto &known = scratch<float>([] {}), &across = scratch<float>([] {});
  known.resize(size_t(rows) * stride, NAN), across.resize(size_t(rows) * columns_);
  bool rows_missing = false;
  for (int k = 0; k < rows; ++k) {
    const int row = std::clamp(begin - 2 + k, 0, cells_.rows() - 1);
    const auto [first, last] = outline_.inner_span(row);
    float* line = &known[size_t(k) * stride];
    const Cell* cells = cells_[row];
    int gaps = columns_;
    for (int c = first; c < last; ++c)
      line[c + 2] = cells[c].level, gaps -= !std::isnan(cells[c].level);
    if (gaps) fill_gaps(line, stride, 1);
    if (!gaps) line[0] = line[1] = line[2], line[stride - 1] = line[stride - 2] = line[stride - 3];
    rows_missing |= std::isnan(line[0]);
  }
  for (int c = 0; rows_missing && c < stride; ++c) fill_gaps(&known[c], rows, stride);
  const auto median = [&](const float* first, ptrdiff_t step, float* out) {
    const float* five[] = {first, first + step, first + 2 * step, first + 3 * step,
                           first + 4 * step};
    scan_.ops().median_of_five(five, columns_, out);
  };
  for (size_t k = 0; k < size_t(rows); ++k) median(&known[k * stride], 1, &across[k * columns_]);
  for (int row = begin; row < end; ++row) {
    median(&across[size_t(row - begin) * columns_], columns_, levels_[row]);
  }
}

void Background::uncover_stains(int begin, int end, int first_column) {
  const int last_column = std::min(first_column + kTrendStep, columns_);
  const auto [left, right] = window(first_column + kTrendStep / 2, kTrendSide, columns_);
  const auto [top, bottom] = window((begin + end) / 2, kTrendSide, cells_.rows());
  const auto x_of = [&, left = left](int column) {
    return (column - left) * (2.f / kTrendSide) - 1;
  };
  const auto y_of = [&, top = top](int row) { return (row - top) * (2.f / kTrendSide) - 1; };
  float column_scales[kTrendStep] = {};
  for (int row = begin; row < end; ++row) {
    const float* scales = scales_[row] + first_column;
    for (int c = 0; c < last_column - first_column; ++c)
      column_scales[c] = std::max(column_scales[c], scales[c]);
  }
  const float most_scale = *std::max_element(column_scales, column_scales + kTrendStep);
  Trend::Samples samples;
  const int step = (right - left) * (bottom - top) > kManyCells ? 4 : 2;
  for (int row = top; row < bottom; row += step) {
    const Cell* cells = cells_[row];
    for (int column = left + row / step % step; column < right; column += step) {
      const float value = cells[column].level;
      if (value == value && !outline_.is_dark(value)) samples.add(x_of(column), y_of(row), value);
    }
  }
  if (samples.size() < kFewestSamples || most_scale == 0) return;
  const float noise = 1 / most_scale;
  const Trend trend(scan_.ops(), samples, kNegligibleMisfit * noise);
  const float least_onset = std::max(kLeastStain * noise, kStainScatters * trend.scatter());
  const float central = trend.at(x_of((left + right) / 2), y_of((top + bottom) / 2));
  for (int row = begin; row < end; ++row) {
    float* levels = levels_[row];
    float trends[kTrendStep];
    int notable = 0;
    for (int c = 0; c < kTrendStep; ++c) trends[c] = trend.at(x_of(first_column + c), y_of(row));
    for (int c = 0; c < last_column - first_column; ++c)
      notable += !(std::abs(levels[first_column + c] - trends[c]) <= least_onset);
    for (int column = first_column; notable && column < last_column; ++column) {
      const float expected = trends[column - first_column];
      const float departure = levels[column] - expected, fall = central - expected;
      // Where the light falls steeply, as in a lens's corners, it falls faster than a quadratic.
      const float steep = (((departure < 0) & (fall > 0)) ? 1.f : kMisfitShare) * std::abs(fall);
      const float onset = std::max(std::max(least_onset, kStainShare * expected), steep);
      levels[column] -= uncovered_part(departure, onset);
    }
  }
}

float Background::level(int row, int column) const {
  const int r = std::clamp(row, 0, settled_ - 1), c = std::clamp(column, 0, columns_ - 1);
  const float nearest = levels_[r][c];
  if (r == row && c == column) return nearest;
  const float inward = levels_[std::clamp(2 * r - row, 0, settled_ - 1)]
                              [std::clamp(2 * c - column, 0, columns_ - 1)];
  return 2 * nearest - inward;
}

void Background::levels(int row, int first, int count, float* out) const {
  constexpr int kBins = kCell / 2;
  const float* held = row >= 0 && row < settled_ ? levels_[row] : nullptr;
  const auto at = [&](int c) { return held && c >= 0 && c < columns_ ? held[c] : level(row, c); };
  int column = first / kBins;
  float own = at(column), before = own - at(column - 1);
  for (int k = 0; k < count; k += kBins) {
    const float next = at(++column), after = next - own;
    const auto from_centre = [](int i) { return (i + 0.5f) / kBins - 0.5f; };
    for (int i = 0; i < kBins / 2; ++i) out[k + i] = own + from_centre(i) * before;
    for (int i = kBins / 2; i < kBins; ++i) out[k + i] = own + from_centre(i) * after;
    own = next, before = after;
  }
}

}  // namespace flawline::surface
