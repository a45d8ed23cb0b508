// A saved estimator: a detector, with scores on the scale that users see.
#pragma once

#include "svdd/detector.h"

namespace flawline::svdd {

class Model {
 public:
  explicit Model(const FieldReader& fields);

  const Detector& detector() const { return detector_; }
  int dims() const { return detector_.dims(); }
  // scikit-learn's score_samples. Rows that score under offset() are outliers.
  void score(const MatrixView& rows, double* scores) const;
  double offset() const { return presented(detector_.threshold()); }

 private:
  double presented(double score) const;

  Detector detector_;
  std::optional<double> log_floor_;
};

}  // namespace flawline::svdd
