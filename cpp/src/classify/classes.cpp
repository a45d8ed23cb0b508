#include "classify/classes.h"

#include <Eigen/Core>
#include <sstream>

namespace flawline::classify {
namespace {

constexpr int kMaxFeatures = 4096;
constexpr int kHarmlessRows = 2, kLimits = 3;

Eigen::Map<const Eigen::VectorXf> row_of(const std::vector<float>& rows, int k, size_t size) {
  return {&rows[k * size], static_cast<Eigen::Index>(size)};
}

}  // namespace

Classes::Softmax::Softmax(const FieldReader& fields, int64_t rows, int64_t size)
    : weights(fields.floats("weights", {rows, size})), biases(fields.floats("biases", {rows})) {}

Eigen::ArrayXd Classes::Softmax::chances(const std::vector<float>& sample, int rows) const {
  Eigen::ArrayXd odds(rows);
  for (int k = 0; k < rows; ++k)
    odds[k] = row_of(weights, k, sample.size()).dot(row_of(sample, 0, sample.size())) + biases[k];
  require<EngineError>(odds.allFinite(), "the backbone gave what is no finite number");
  odds = (odds - odds.maxCoeff()).exp();
  return odds / odds.sum();
}

Classes::Classes(const FieldReader& recipe)
    : viewing(recipe.group("taught")),
      features(recipe.integer("taught/features", 1, kMaxFeatures)),
      reach(recipe.number("taught/reach", 1, 10)),
      specks(recipe.integer("taught/specks", 0, 1)),
      sensitivity_(recipe.number("sensitivity", 1e-3)),
      dismiss_from_(recipe.number("taught/dismiss_from", 0.5, 1)),
      recover_from_(recipe.number("taught/recover_from", 0, 1)),
      recognised_gain_(recipe.number("taught/recognised_gain", 1, 100)),
      false_calls_(recipe.group("taught/false_calls"), viewing.views() * features, sensitivity_) {
  const FieldReader taught = recipe.group("taught");
  std::istringstream lines(taught.string("classes"));
  for (std::string name; std::getline(lines, name);) {
    require<RecipeError>(!name.empty() && name != kNuisance, "a taught class has a bad name");
    names_.push_back(name);
  }
  require<RecipeError>(!names_.empty(), "the recipe was taught no class");
  const int64_t rows = names_.size() + kHarmlessRows;
  const int64_t size = viewing.views() * features + viewing.traits();
  mean_ = taught.floats("mean", {size}), scale_ = taught.floats("scale", {size});
  screening_ = Softmax(taught.group("screening"), rows, size);
  naming_ = Softmax(taught.group("naming"), names_.size(), size);
  centres_ = taught.floats("centres", {rows, size}), radii_ = taught.floats("radii", {rows}, 0);
  largest_ = taught.doubles("largest", {rows, kLimits}, 0);
}

bool Classes::fits(int k, const std::vector<float>& sample, const Box& box, double score) const {
  const double* largest = &largest_[k * kLimits];
  const size_t size = sample.size();
  return std::max(box.width(), box.height()) <= largest[0] && box.area() <= largest[1] &&
         !(score / sensitivity_ > largest[2]) &&
         (row_of(sample, 0, size) - row_of(centres_, k, size)).norm() <= radii_[k];
}

Naming Classes::name(const float* found, const float* traits, const Measured& measured) const {
  const auto& [box, score, contrast, is_speck] = measured;
  std::vector<float> sample(found, found + viewing.views() * features);
  sample.insert(sample.end(), traits, traits + viewing.traits());
  const size_t size = sample.size();
  for (size_t k = 0; k < size; ++k) sample[k] = (sample[k] - mean_[k]) * scale_[k];

  const bool is_faint = score < 1;
  const int nuisance = static_cast<int>(names_.size());
  const Eigen::ArrayXd chances =
      screening_.chances(sample, nuisance + (is_faint || is_speck ? kHarmlessRows : 1));
  int best = 0;
  naming_.chances(sample, nuisance).maxCoeff(&best);
  const double harmless = chances.tail(chances.size() - nuisance).sum();

  // A faint one was no defect before teaching, and takes evidence to become one.
  if (is_faint && 1 - harmless < recover_from_) return {kNuisance, harmless};
  const bool is_nuisance = !is_faint && chances[nuisance] >= dismiss_from_;
  if (is_nuisance && fits(nuisance, sample, box, score) &&
      false_calls_.vouch_for(row_of(sample, 0, viewing.views() * features), measured))
    return {kNuisance, chances[nuisance]};
  // Likewise, a speck stays dust, under the limit that it had.
  if (is_speck && 1 - harmless < recover_from_) return {kKindNames[int(Kind::kSpeck)], kNaN};
  if (is_nuisance) return {kUnknown, 0};
  const double gain = !is_faint && 1 - harmless >= dismiss_from_ ? recognised_gain_ : 1;
  if (!fits(best, sample, box, score)) return {kUnknown, 0, gain};
  return {names_[best], chances[best], gain};
}

}  // namespace flawline::classify
