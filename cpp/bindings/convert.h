// Conversions that the bindings share.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>

#include "base/fields.h"
#include "base/thread_pool.h"
#include "judge/verdict.h"

namespace flawline::bindings {

namespace py = pybind11;

template <class T>
using Dense = py::array_t<T, py::array::c_style | py::array::forcecast>;

ElementType element_type(const py::array& array);
Fields to_fields(const py::dict& values);
py::dict to_dict(const Fields& fields);

// Borrows a 2-D array of bool, uint8 or uint16 with contiguous rows. None gives an empty view.
ImageView to_image(const py::object& array);
// The same, or a 3-D array of rows, columns and channels.
Image to_channels(const py::object& array);
// Lets go of each crop once it is copied, since crops take most of a long scan's memory.
py::list to_list(std::vector<Defect> defects);
py::tuple to_tuple(const Box& box);
// What a spec decides of a result. Its violations give their defects as indices.
py::dict to_judgement(const Result& result);
py::dict to_dict(Result result);

template <class T>
std::vector<T> to_vector(const Dense<T>& array) {
  return {array.data(), array.data() + array.size()};
}

template <class T>
py::array_t<T> to_array(const std::vector<T>& values, std::vector<py::ssize_t> shape = {}) {
  if (shape.empty()) shape = {static_cast<py::ssize_t>(values.size())};
  return py::array_t<T>(shape, values.data());
}

// Releases the GIL while it lives, and lets Ctrl-C cancel the core's work.
class NativeCall {
 public:
  explicit NativeCall(int threads = 0);

 private:
  CallScope scope_;
  py::gil_scoped_release release_;
};

void bind_judge(py::module_& module);
void bind_svdd(py::module_& module);
void bind_array(py::module_& module);
void bind_local_learning(py::module_& module);
void bind_part(py::module_& module);
void bind_tiles(py::module_& module);
void bind_strip(py::module_& module);
void bind_inspection(py::module_& module);

}  // namespace flawline::bindings
