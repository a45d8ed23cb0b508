#pragma once

#include <memory>

#include "array/lattice.h"
#include "array/scorer.h"
#include "base/verdict.h"

namespace flawline::array {

struct Inspection {
  Result result;
  std::optional<ScoreGrid> scores;  // none if no lattice was found
};

// Immutable, so one recipe serves many threads.
class Recipe {
 public:
  explicit Recipe(const FieldReader& fields);
  Recipe(const Recipe&) = delete;  // the scorer refers to the lattice
  Inspection inspect(const Frame& frame) const;

 private:
  int bits_;
  PixelSize pixel_size_;
  Acceptance acceptance_;
  Lattice lattice_;
  std::unique_ptr<Scorer> scorer_;
};

}  // namespace flawline::array
