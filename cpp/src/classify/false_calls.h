// The false calls that a recipe was shown. They alone can vouch for a candidate.
//
// A classifier takes whatever is unlike its defects for nuisance, also a class that it never saw.
// So each shown call gets a vote, which grows steeply with how much it looks like the candidate:
//
//   vote = weight * exp((likeness - full_vote_likeness) / vote_falloff)
//
// where likeness is the correlation of their features. It votes to dismiss only if the candidate
// is within its own length, score and contrast. One more vote is always cast against, so a
// candidate that looks like none of them is kept, and so is one that is worse than most of those it
// looks like.
#pragma once

#include <Eigen/Core>
#include <vector>

#include "base/defect.h"

namespace flawline::classify {

// What the detector measured of a candidate. The numbers are NaN for a box that a user asks about.
struct Measured {
  Box box;
  double score = kNaN, contrast = kNaN;
  bool is_speck = false;
};

class FalseCalls {
 public:
  FalseCalls(const FieldReader& calls, int features, double sensitivity);

  // `look` is the candidate's scaled features.
  bool vouch_for(const Eigen::Ref<const Eigen::VectorXf>& look, const Measured& measured) const;

 private:
  Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor> looks_;  // of length 1
  Eigen::VectorXf shared_;  // is added to each look
  std::vector<double> weights_, sides_, contrasts_;
  std::vector<double> scores_;  // 0 for a box that the user drew, which has no say on candidates
  double full_vote_likeness_, vote_falloff_, least_share_;
};

}  // namespace flawline::classify
