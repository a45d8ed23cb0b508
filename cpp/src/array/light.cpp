#include "array/light.h"

#include <Eigen/Cholesky>

#include "base/statistics.h"
#include "base/thread_pool.h"

namespace flawline::array {
namespace {

using Values = Eigen::Map<const Eigen::ArrayXf>;

constexpr double kLeastShown = 0.2;  // of a block that says anything of the light
constexpr double kBare = 0.3;        // of the usual contrast; under it, a block has no pattern
constexpr size_t kFocusBlocks = 24;  // that are averaged to see the focus
constexpr int kWideBlur = 3;         // samples to each side
// Of the pattern's brightest level. A black level further off is left to the blocks' own models.
constexpr double kMostOffset = 0.1;
constexpr double kMostSpreads = 4;  // by which a term of the quartic may leave the learned one
// In a frame of another size the learned shape says only how large the terms may be, and this more.
constexpr double kOtherFrameSpread = 0.01;
constexpr double kLikeHeight = 0.3;     // as a share; sections of one scan differ so much
constexpr float kForeignShare = 0.35f;  // of the variance of the blocks that are most like it
constexpr double kLeastGain = 0.02;     // under it, dividing would only magnify noise

Light::Shape monomials(const Point& pixel, const Point& frame) {
  const Eigen::Array2d at = (2 * pixel.array() / frame.array() - 1).max(-1.0).min(1.0);
  // Legendre's, so that each term can be bounded by itself.
  const Eigen::Array2d square = at.square();
  const Eigen::Array2d powers[] = {Eigen::Array2d::Ones(), at, (3 * square - 1) / 2,
                                   at * (5 * square - 3) / 2,
                                   (square * (35 * square - 30) + 3) / 8};
  Light::Shape terms;
  for (int degree = 1, k = 0; degree <= 4; ++degree) {
    for (int down = 0; down <= degree; ++down)
      terms[k++] = powers[degree - down].x() * powers[down].y();
  }
  // A lens cuts off a corner more steeply than any quartic.
  constexpr int kCornerPower = 6;
  for (int corner = 0; corner < 4; ++corner) {
    const Eigen::Array2d towards(corner % 2 ? 1 : -1, corner / 2 ? 1 : -1);
    terms[kShapeTerms - 4 + corner] = std::pow(((1 + towards * at) / 2).prod(), kCornerPower);
  }
  return terms;
}

// The mean over `reach` samples to each side, round the block, less the sample itself.
Eigen::VectorXf blur_change(const float* pattern, int columns, int rows, int reach_x, int reach_y) {
  Eigen::VectorXf change(columns * rows);
  const int reach = std::max(reach_x, reach_y);
  for (int k = 0; k < columns * rows; ++k) {
    float sum = 0;
    for (int step = -reach; step <= reach; ++step) {
      const int x = k % columns + (reach_x ? step : 0), y = k / columns + (reach_y ? step : 0);
      sum += pattern[(y + reach * rows) % rows * columns + (x + reach * columns) % columns];
    }
    change[k] = sum / (2 * reach + 1) - pattern[k];
  }
  return change;
}

}  // namespace

double Light::gain_at(const Point& pixel) const {
  return gain * std::exp(shape.dot(monomials(pixel, frame)));
}

struct LightModel::Reading {
  int block;
  Point centre;               // of its light
  double shown;               // as a share
  double mean, pattern;       // over what shows
  double contrast, likeness;  // the slope and the correlation against the pattern
};

LightModel::LightModel(const FieldReader& fields, const BlockLayout& layout)
    : layout_(layout),
      ops_(*simd::level().local),
      terms_(layout.samples(), kFocusTerms),
      frame_(fields.doubles("frame", {2}, 0, 1 << 30).data()),
      shape_(fields.doubles("shape", {kShapeTerms}, -5, 5).data()),
      spreads_(fields.doubles("spreads", {kShapeTerms}, 0, 1).data()),
      scatter_(fields.number("scatter", 1e-4, 10)),
      gains_(fields.doubles("gains", {2}, 0, 1e6).data()),
      sharpnesses_(fields.doubles("sharpnesses", {2}, -1e6, 1e6).data()),
      least_even_focus_(fields.has("even_focus") ? fields.number("even_focus", -1e6, 1)
                                                 : -HUGE_VAL) {
  const auto pattern = fields.floats("pattern", {1, layout.samples()}, -1e6, 1e6);
  terms_.col(0).setOnes();
  terms_.col(1) = Values(pattern.data(), pattern.size());
  middle_ = terms_.col(1).mean();
  planes_.setZero(layout.padded_samples(), simd::kLightPlanes);
  places_.setZero(layout.padded_samples(), 2);
  for (int k = 0; k < layout.samples(); ++k) {
    const auto x = float(k % layout.columns), y = float(k / layout.columns);
    const float centred = pattern[k] - middle_;
    places_.row(k) << x, y;
    planes_.row(k) << centred, centred * centred, pattern[k] * (x + 0.5f) / layout.columns,
        pattern[k] * (y + 0.5f) / layout.rows;
  }
  for (int k = 0; k < 4; ++k) {
    const int reach = k < 2 ? 1 : kWideBlur;
    terms_.col(2 + k) = blur_change(pattern.data(), layout.columns, layout.rows, k % 2 ? 0 : reach,
                                    k % 2 ? reach : 0);
  }
}

void LightModel::gains(const Light& light, const SampledBlocks& blocks, int block,
                       float* out) const {
  // Between the corners of what lies within the frame, where the fit holds.
  const Point start = blocks.pixel(block, {0, 0}), size = blocks.pixel(block, {1, 1}) - start;
  constexpr double kLeastSpan = 0.1;
  const Point from = (-start).cwiseQuotient(size).cwiseMax(0.0).cwiseMin(1 - kLeastSpan);
  const Point to = (light.frame - start)
                       .cwiseQuotient(size)
                       .cwiseMin(1.0)
                       .cwiseMax(from + Point::Constant(kLeastSpan));
  simd::GainPatch patch;
  for (int k = 0; k < 4; ++k) {
    const Point within = from + (to - from).cwiseProduct(Point(k % 2, k / 2));
    patch.corners[k] = static_cast<float>(light.gain_at(blocks.pixel(block, within)));
  }
  for (int axis = 0; axis < 2; ++axis) {
    const int samples = axis ? layout_.rows : layout_.columns;
    patch.first[axis] = float(from[axis] * samples - 0.5);
    patch.scale[axis] = float(1 / ((to[axis] - from[axis]) * samples));
  }
  ops_.gains(patch, places_.data(), blocks.padded, out);
}

std::optional<LightModel::Reading> LightModel::read_block(const SampledBlocks& blocks,
                                                          int block) const {
  const double count = blocks.shown_counts[block];
  if (count < kLeastShown * layout_.samples()) return std::nullopt;
  float sums[simd::kLightPlanes + 3];
  ops_.light_sums(blocks.values(block), blocks.shown(block), planes_.data(), middle_, blocks.padded,
                  sums);
  const auto [pattern, squares, moment_x, moment_y, values, products, own_squares] = sums;
  const double level = pattern / count, mean = values / count;
  const double energy = squares - pattern * level, own = own_squares - values * mean;
  // Under this share of the squares, what is left of them is rounding.
  constexpr double kRounding = 1e-5;
  if (!(energy > kRounding * squares && own > kRounding * own_squares)) return std::nullopt;
  const double product = products - pattern * mean;
  const Point centroid = Point(moment_x, moment_y) / std::max(pattern + middle_ * count, 1e-6);
  return Reading{block,
                 blocks.pixel(block, centroid),
                 count / layout_.samples(),
                 middle_ + mean,
                 middle_ + level,
                 product / energy,
                 product / std::sqrt(own * energy)};
}

// Of the blocks that show the pattern.
std::vector<LightModel::Reading> LightModel::read(const SampledBlocks& blocks) const {
  std::vector<std::optional<Reading>> all(blocks.count());
  parallel_for(blocks.down, [&](int row) {
    for (int block = row * blocks.across; block < (row + 1) * blocks.across; ++block)
      all[block] = read_block(blocks, block);
  });
  std::vector<Reading> readings;
  std::vector<double> contrasts;
  for (const auto& reading : all) {
    if (reading) readings.push_back(*reading), contrasts.push_back(reading->contrast);
  }
  if (readings.empty()) return readings;
  const double least = kBare * std::max(quantile(contrasts, 0.9), 0.0);
  const auto bare = [&](const Reading& reading) { return !(reading.contrast > least); };
  readings.erase(std::remove_if(readings.begin(), readings.end(), bare), readings.end());
  return readings;
}

struct LightModel::MeanBlock {
  Eigen::ArrayXf seen, mean;
};

// Of `about` that many blocks that are like the pattern, and so hold no large defect.
LightModel::MeanBlock LightModel::mean_of_best(const SampledBlocks& blocks,
                                               const std::vector<Reading>& readings,
                                               size_t about) const {
  const int samples = layout_.samples();
  const auto merit = [](const Reading& reading) { return reading.likeness * reading.shown; };
  std::vector<double> merits;
  for (const Reading& reading : readings) merits.push_back(merit(reading));
  const double usual = quantile(merits, 0.5);
  Eigen::ArrayXf sum = Eigen::ArrayXf::Zero(samples), counts = sum;
  const size_t step = divide_up(readings.size(), 2 * about);
  size_t good = 0;
  for (const Reading& reading : readings) {
    if (merit(reading) < usual || good++ % step) continue;
    const Values shown(blocks.shown(reading.block), samples);
    sum += shown * Values(blocks.values(reading.block), samples), counts += shown;
  }
  return {counts.min(1.f), sum / counts.max(1.f)};
}

Eigen::ArrayXf LightModel::change_from_pattern(const MeanBlock& block, double offset) const {
  const auto pattern = terms_.col(1).array();
  const Eigen::ArrayXd seen = block.seen.cast<double>();
  const double gain =
      (seen * (block.mean.cast<double>() - offset)).sum() / (seen * pattern.cast<double>()).sum();
  return block.seen * ((block.mean - float(offset)) / float(std::max(gain, kLeastGain)) - pattern);
}

double LightModel::sharpness(const MeanBlock& block, const Eigen::ArrayXf& change) const {
  const Eigen::ArrayXf edges = block.seen * (terms_.col(2) + terms_.col(3)).array();
  return 1 + (change * edges).sum() / std::min((terms_.col(1).array() * edges).sum(), -1e-6f);
}

// The best blocks of a whole frame look sharp while half of it is out of focus.
void LightModel::compare_focus(const SampledBlocks& blocks, const std::vector<Reading>& readings,
                               Light& light) const {
  constexpr int kParts = 3;          // to a side of the frame
  constexpr size_t kPartBlocks = 6;  // that are averaged
  constexpr double kWhole = 0.9;     // of a block that shows all of the pattern's edges
  std::vector<Reading> parts[kParts * kParts];
  for (const Reading& reading : readings) {
    const Eigen::Array2i at = (kParts * reading.centre.array() / light.frame.array())
                                  .max(0.0)
                                  .min(kParts - 1.0)
                                  .cast<int>();
    if (reading.shown >= kWhole) parts[at.y() * kParts + at.x()].push_back(reading);
  }
  double softest = HUGE_VAL, sharpest = 0;
  for (const std::vector<Reading>& part : parts) {
    if (part.empty()) continue;
    const MeanBlock block = mean_of_best(blocks, part, kPartBlocks);
    const double found = sharpness(block, change_from_pattern(block, light.offset));
    softest = std::min(softest, found), sharpest = std::max(sharpest, found);
  }
  if (sharpest > 0) light.even_focus = softest / sharpest;
  if (light.even_focus < least_even_focus_) light.doubt = "a part of the image is out of focus";
}

void LightModel::fit_focus(const SampledBlocks& blocks, const std::vector<Reading>& readings,
                           Light& light) const {
  const MeanBlock block = mean_of_best(blocks, readings, kFocusBlocks);
  const auto& [seen, mean] = block;
  Eigen::Matrix<double, kFocusTerms, kFocusTerms> normal;
  Eigen::Matrix<double, kFocusTerms, 1> pull;
  for (int k = 0; k < kFocusTerms; ++k) {
    const Eigen::ArrayXd term = (terms_.col(k).array() * seen).cast<double>();
    pull[k] = (term * mean.cast<double>()).sum();
    for (int l = 0; l <= k; ++l)
      normal(k, l) = normal(l, k) = (term * terms_.col(l).array().cast<double>()).sum();
  }
  // Stripes do not change under a blur along them.
  normal.diagonal().tail<kFocusTerms - 2>().array() += 1e-6 * normal(1, 1);
  const Eigen::Matrix<double, kFocusTerms, 1> fitted = normal.ldlt().solve(pull);
  const double most = kMostOffset * std::abs(terms_.col(1).maxCoeff());
  light.offset = std::isfinite(fitted[0]) ? std::clamp(fitted[0], -most, most) : 0;
  const double gain = std::max((pull[0] - light.offset * normal(0, 0)) / normal(0, 1), kLeastGain);

  const Eigen::ArrayXf change = change_from_pattern(block, light.offset);
  light.sharpness = sharpness(block, change);
  Eigen::Map<Eigen::VectorXf> common(light.common.data(), layout_.samples());
  if (light.sharpness >= sharpnesses_[0] && light.sharpness <= sharpnesses_[1]) {
    common = terms_.rightCols<kFocusTerms - 2>().lazyProduct(
        (fitted.tail<kFocusTerms - 2>() / gain).cast<float>());
  } else {
    // The section cannot pass, so nothing is lost with what repeats, and all else still shows.
    common = change;
    light.drift = kDrift;
    const Eigen::ArrayXf centred = seen * (mean - float(pull[0] / normal(0, 0)));
    const Eigen::ArrayXf rest = seen * (mean - terms_.lazyProduct(fitted.cast<float>()).array());
    light.is_foreign = rest.square().sum() > kForeignShare * centred.square().sum();
  }
  if (!common.allFinite()) common.setZero();
}

void LightModel::fit_gain(const std::vector<Reading>& readings, Light& light) const {
  const bool as_learned = light.frame.x() == frame_.x() &&
                          std::abs(light.frame.y() - frame_.y()) <= kLikeHeight * frame_.y();
  const Light::Shape prior = as_learned ? shape_ : Light::Shape::Zero();
  Light::Shape spreads = spreads_;
  if (!as_learned && spreads_.any()) spreads.array() += shape_.array().abs() + kOtherFrameSpread;
  using Terms = Eigen::Matrix<double, kShapeTerms + 1, 1>;
  std::vector<Terms> rows;
  std::vector<double> logs, misses;
  for (const Reading& reading : readings) {
    const Light::Shape at = monomials(reading.centre, light.frame);
    rows.push_back((Terms() << at.cwiseProduct(spreads), 1).finished());
    const double gain = (reading.mean - light.offset) / std::max(reading.pattern, 1e-3);
    logs.push_back(std::log(std::max(gain, kLeastGain)) - at.dot(prior));
  }
  // The terms are in spreads from the prior. It starts there, at the median level.
  Terms terms = Terms::Zero();
  terms[kShapeTerms] = quantile(misses = logs, 0.5);
  constexpr int kRounds = 8, kGentleRounds = 5;
  constexpr double kToDeviation = 1.48, kNinthToDeviation = 0.61, kOutlier = 4;
  for (int round = 0; round < kRounds; ++round) {
    for (size_t k = 0; k < rows.size(); ++k) misses[k] = std::abs(logs[k] - rows[k].dot(terms));
    light.scatter = kToDeviation * quantile(misses, 0.5);
    light.wide_scatter = kNinthToDeviation * quantile(misses, 0.9);
    const double scatter = std::max(light.scatter, scatter_);
    Eigen::Matrix<double, kShapeTerms + 1, kShapeTerms + 1> normal = decltype(normal)::Zero();
    normal.diagonal().head<kShapeTerms>().setConstant(scatter * scatter);
    Terms pull = Terms::Zero();
    for (size_t k = 0; k < rows.size(); ++k) {
      const double miss = (logs[k] - rows[k].dot(terms)) / (kOutlier * scatter);
      // At first no block is given up on, or a steep corner would never be reached.
      const double trust = round < kGentleRounds
                               ? 1 / std::sqrt(1 + kOutlier * kOutlier * miss * miss)
                               : std::pow(std::max(1 - miss * miss, 1e-3), 2);
      const double weight = readings[k].shown * trust;
      normal.noalias() += (weight * rows[k]) * rows[k].transpose();
      pull += weight * logs[k] * rows[k];
    }
    const auto factors = normal.ldlt();
    terms = factors.solve(pull);
    if (round == kRounds - 1) {
      const Terms variances = factors.solve(decltype(normal)::Identity()).diagonal();
      light.errors = scatter * variances.head<kShapeTerms>().cwiseSqrt().cwiseProduct(spreads);
    }
    terms.head<kShapeTerms>() =
        terms.head<kShapeTerms>().cwiseMax(-kMostSpreads).cwiseMin(kMostSpreads);
  }
  light.shape = prior + terms.head<kShapeTerms>().cwiseProduct(spreads);
  light.gain = std::max(std::exp(terms[kShapeTerms]), kLeastGain);
}

void LightModel::measure_unrest(const SampledBlocks& blocks, const std::vector<Reading>& readings,
                                Light& light) const {
  constexpr float kToDeviation = 1.25f;  // from a mean distance
  constexpr float kCommonError = 0.2f;   // the share of what repeats that differs, as at a border
  const int count = layout_.padded_samples(), samples = layout_.samples();
  const Values common(light.common.data(), samples);
  Eigen::ArrayXf gains(count), sum = Eigen::ArrayXf::Zero(samples), counts = sum;
  for (size_t k = 0; k < readings.size(); k += divide_up(readings.size(), 2 * kFocusBlocks)) {
    const int block = readings[k].block;
    this->gains(light, blocks, block, gains.data());
    const Values values(blocks.values(block), samples), shown(blocks.shown(block), samples);
    const auto own = (values - float(light.offset)) / gains.head(samples);
    sum += shown * (own - terms_.col(1).array() - common).abs(), counts += shown;
  }
  light.unrest.resize(count);
  Eigen::Map<Eigen::ArrayXf>(light.unrest.data(), samples) =
      kToDeviation * sum / counts.max(1.f) + kCommonError * common.abs();
}

Light LightModel::fit(const SampledBlocks& blocks) const {
  Light light;
  light.frame = blocks.frame;
  light.common.resize(layout_.padded_samples());
  const std::vector<Reading> readings = read(blocks);
  if (readings.empty()) return light;
  fit_focus(blocks, readings, light);
  compare_focus(blocks, readings, light);
  fit_gain(readings, light);
  if (!light.drift.empty()) measure_unrest(blocks, readings, light);
  if (!(light.gain >= gains_[0] && light.gain <= gains_[1])) {
    light.drift =
        text("the light has drifted to ", std::lround(100 * light.gain), "% of what was learned");
  }
  return light;
}

}  // namespace flawline::array
