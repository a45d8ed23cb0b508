#include "svdd/model.h"

#include <algorithm>
#include <cmath>

namespace flawline::svdd {
namespace {

// Under this share of the sphere's kernel sum, SVDD's score continues as a logarithm.
constexpr double kLinearRange = 1e-10;

}  // namespace

Model::Model(const FieldReader& fields) : detector_(fields.group("detector")) {
  if (fields.string("detector/form") == "svdd") {
    log_floor_ = fields.number("fit/sphere_threshold") + std::log(kLinearRange);
  }
}

void Model::score(const MatrixView& rows, double* scores) const {
  detector_.score(rows, scores);
  for (int k = 0; k < rows.rows; ++k) scores[k] = presented(scores[k]);
}

// Turns SVDD's log kernel sum into equation 5, with a tail that cannot underflow.
double Model::presented(double score) const {
  if (!log_floor_) return score;
  return 2 * std::exp(std::max(score, *log_floor_)) * (1 + std::min(score - *log_floor_, 0.0));
}

}  // namespace flawline::svdd
