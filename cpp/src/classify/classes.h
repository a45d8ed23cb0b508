// The classes that a recipe was taught. python/flawline/teaching writes them under "taught/".
//
// One softmax over a candidate's features and traits screens it: defect or nuisance. Another names
// the defect's class. Either answer stands only if the candidate lies near that class's examples,
// and is no larger and no stronger than they allow. To be dismissed, it also needs false calls like
// it to vouch for it. Otherwise it is unknown.
#pragma once

#include <string>
#include <vector>

#include "classify/false_calls.h"
#include "classify/views.h"

namespace flawline::classify {

struct Naming {
  std::string label;
  double confidence;
  double gain = 1;  // of its score: to be recognised as a defect is evidence too
};

class Classes {
 public:
  explicit Classes(const FieldReader& recipe);

  // `found` is what the backbone gave for each view.
  Naming name(const float* found, const float* traits, const Measured& measured) const;

  const Viewing viewing;
  const int features;  // of one view
  const double reach;  // times the sensitivity, down to which candidates are looked at
  const bool specks;   // whether they are looked at too

 private:
  struct Softmax {
    Softmax() = default;
    Softmax(const FieldReader& fields, int64_t rows, int64_t size);
    // Among the first `rows` classes.
    Eigen::ArrayXd chances(const std::vector<float>& sample, int rows) const;

    std::vector<float> weights, biases;
  };

  bool fits(int k, const std::vector<float>& sample, const Box& box, double score) const;

  // The defects' classes, then nuisance, then what passed before teaching and has no label. Each
  // has a row in what follows. One that had no examples has a bias that rules it out.
  std::vector<std::string> names_;
  Softmax screening_, naming_;  // the second has only the defects' rows
  std::vector<float> mean_, scale_, centres_, radii_;
  std::vector<double> largest_;  // the longer side, the area and the score
  double sensitivity_, dismiss_from_, recover_from_, recognised_gain_;
  FalseCalls false_calls_;
};

}  // namespace flawline::classify
