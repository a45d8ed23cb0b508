#include "classify/false_calls.h"

#include <cmath>

namespace flawline::classify {

FalseCalls::FalseCalls(const FieldReader& calls, int features, double sensitivity)
    : weights_(calls.doubles("weights", {FieldReader::kAny}, 0, 1)),
      full_vote_likeness_(calls.number("full_vote_likeness", 0, 1)),
      vote_falloff_(calls.number("vote_falloff", 0.01, 1)),
      least_share_(calls.number("least_share", 0.01, 1)) {
  constexpr float kZero = 128;  // looks are stored in bytes
  const int64_t count = weights_.size();
  sides_ = calls.doubles("sides", {count}, 0), scores_ = calls.doubles("scores", {count}, 0);
  for (double& score : scores_) score *= sensitivity;
  contrasts_ = calls.doubles("contrasts", {count}, 0);
  shared_ = Eigen::VectorXf::Map(calls.floats("shared", {features}).data(), features);
  const std::vector<float> stored = calls.floats("looks", {count, features});
  looks_ = decltype(looks_)::Map(stored.data(), count, features).array() - kZero;
  for (auto look : looks_.rowwise()) look.normalize();
}

bool FalseCalls::vouch_for(const Eigen::Ref<const Eigen::VectorXf>& look,
                           const Measured& measured) const {
  const double side = std::max(measured.box.width(), measured.box.height());
  const double score = measured.score, contrast = std::abs(measured.contrast);
  const Eigen::VectorXf likeness = looks_ * (look + shared_).normalized();
  double in_favour = 0, all = 1;
  for (int k = 0; k < likeness.size(); ++k) {
    if (scores_[k] == 0 && !std::isnan(score)) continue;
    const double vote = weights_[k] * std::exp((likeness[k] - full_vote_likeness_) / vote_falloff_);
    all += vote;
    if (side <= sides_[k] && !(score > scores_[k]) && !(contrast > contrasts_[k]))
      in_favour += vote;
  }
  return in_favour >= least_share_ * all;
}

}  // namespace flawline::classify
