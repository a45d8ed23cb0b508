#include "detect/view.h"

#include <Eigen/Core>
#include <algorithm>

namespace flawline::detect {

void Window::sample(Vec first, Vec step, int count, float* out) const {
  using Four = Eigen::Array4f;
  const int stride = box.width();
  const auto u0 = float(first.x - 0.5 - box.x0), v0 = float(first.y - 0.5 - box.y0);
  for (int k = 0; k < count; k += 4) {
    const Four steps = (Four(0, 1, 2, 3) + float(k)).min(float(count - 1));
    const Four u = u0 + steps * float(step.x), v = v0 + steps * float(step.y);
    const Eigen::Array4i x = u.cast<int>(), y = v.cast<int>();
    const float* p[4];
    for (int i = 0; i < 4; ++i) p[i] = &values_[size_t(y[i]) * stride + x[i]];
    const auto at = [&](int offset) {
      return Four(p[0][offset], p[1][offset], p[2][offset], p[3][offset]);
    };
    const Four right = u - x.cast<float>(), upper_left = at(0), lower_left = at(stride);
    const Four upper = upper_left + right * (at(1) - upper_left);
    Four::Map(out + k) = upper + (v - y.cast<float>()) *
                                     (lower_left + right * (at(stride + 1) - lower_left) - upper);
  }
}

Window View::window(int channel, const Box& box, double sign) const {
  std::vector<float> values(static_cast<size_t>(box.area()), NAN);
  const Box shown = box.clipped(held);
  for (int y = shown.y0; y < shown.y1 && !shown.empty(); ++y) {
    float* row = &values[size_t(y - box.y0) * box.width() + shown.x0 - box.x0];
    grey.read_row(channel, shown.x0, y, shown.width(), row);
    for (int x = 0; sign < 0 && x < shown.width(); ++x) row[x] = -row[x];
  }
  return {box, std::move(values)};
}

float View::noise(int channel, Vec at) const {
  const int x = static_cast<int>(std::floor(at.x)), y = static_cast<int>(std::floor(at.y));
  return held.holds({x, y, x + 1, y + 1}) ? grey.noise(channel, x / 2, y / 2) : 0;
}

Box box_along(Vec from, Vec to, double aside) {
  constexpr int kRoom = 2;  // pixels
  const Vec course = (to - from).unit();
  const double dx = aside * std::abs(course.y), dy = aside * std::abs(course.x);
  const auto whole = [](double value) { return static_cast<int>(std::floor(value)); };
  return Box{whole(std::min(from.x, to.x) - dx), whole(std::min(from.y, to.y) - dy),
             whole(std::max(from.x, to.x) + dx), whole(std::max(from.y, to.y) + dy)}
      .grown(kRoom);
}

}  // namespace flawline::detect
