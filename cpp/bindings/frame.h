#pragma once

#include "array/pattern.h"
#include "convert.h"

namespace flawline::bindings {

inline array::Frame to_frame(const py::object& image, const py::object& ignore) {
  const array::Frame frame{to_image(image), to_image(ignore)};
  check_mask(frame.ignore, frame.image);
  return frame;
}

}  // namespace flawline::bindings
