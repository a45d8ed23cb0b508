// The pictures of a defect that a taught recipe's backbone sees. Each channel gives
//
//   a square round the box, for its shape;
//   the box with a margin, stretched to a square, for what is in it;
//   its middle at full size, for its texture; or, where the model has a picture of a good part, the
//   square again, less that picture.
//
// Glass has no direction of its own. There the views are aligned: turned so that the defect lies
// level, which makes one example stand for every angle, and the second is a strip along it.
//
// Each is brought to a mean of 0 and a spread of about 1, so that faint defects show as well as
// strong ones, from any camera. What that removes is kept as a few numbers, the traits.
#pragma once

#include <cmath>
#include <functional>

#include "base/defect.h"

namespace flawline::classify {

constexpr int kView = 64;

// A model's picture of a good part.
class GoodPicture {
 public:
  virtual ~GoodPicture() = default;
  // The grey level of a bin of 2 x 2 pixels; NaN where it is not known.
  virtual float expected(int /*channel*/, int /*x*/, int /*y*/) const { return NAN; }
};

// What can be seen of a scan just now. It must not depend on how the rows were pushed.
struct Scene {
  const std::vector<ImageView>& channels;
  Box held;
  const GoodPicture& good;
  bool is_last;
};

// How a recipe cuts its views.
struct Viewing {
  explicit Viewing(const FieldReader& taught);

  int views() const;
  int traits() const;

  int channels, bits;
  bool aligned, residual;
  float grey_step;  // 1 in 8 bits; in more, the grey levels that stand for one of those
};

// Holds boxes back until all the rows round them have come, and then cuts their views.
class Viewer {
 public:
  struct Batch {
    std::vector<size_t> ids;
    std::vector<float> views;   // ids x views x kView x kView
    std::vector<float> traits;  // ids x traits
  };

  explicit Viewer(const Viewing& viewing) : viewing_(viewing) {}

  // `path` is a line's, or empty.
  void add(size_t id, const Box& box, const std::vector<Vec>& path);
  // Hands over those that are due, a few at a time. Returns those whose rows have gone.
  std::vector<size_t> cut(const Scene& scene, const std::function<void(const Batch&)>& take);

 private:
  struct Waiting {
    size_t id;
    Box box, shown;
  };

  void cut_one(const Scene& scene, const Waiting& one, float* views, float* traits) const;

  Viewing viewing_;
  std::vector<Waiting> waiting_;
};

}  // namespace flawline::classify
