// Makes flawline.result.Defect objects. A scan has tens of thousands, and only one thread can make
// them, so their slots are filled directly: a call of the class takes three times as long.
#include <pybind11/stl.h>
#include <structmember.h>

#include <cmath>
#ifdef __GLIBC__
#include <malloc.h>
#endif

#include "convert.h"

namespace flawline::bindings {
namespace {

constexpr size_t kFields = 28;

py::object optional(double value) {
  return std::isnan(value) ? py::object(py::none()) : py::float_(value);
}

py::object optional(const std::string& name) {
  return name.empty() ? py::object(py::none()) : py::str(name);
}

// What holds only numbers, text and arrays is in no cycle, so the collector need not visit it.
py::object untracked(py::object object) {
  PyObject_GC_UnTrack(object.ptr());
  return object;
}

py::object picture(const Crop& crop, const std::vector<uint16_t>& pixels, const py::dtype& type) {
  if (pixels.empty()) return py::none();
  py::array array = crop.channels == 1 ? py::array(type, {crop.height, crop.width})
                                       : py::array(type, {crop.height, crop.width, crop.channels});
  std::copy(pixels.begin(), pixels.end(), static_cast<uint16_t*>(array.mutable_data()));
  return std::move(array);
}

py::tuple path_of(const Defect& defect) {
  py::tuple path(defect.path.size());
  for (size_t k = 0; k < defect.path.size(); ++k)
    path[k] = py::make_tuple(defect.path[k].x, defect.path[k].y);
  return path;
}

// Crops were made on other threads, whose freed memory glibc would keep from this one.
void return_freed_memory([[maybe_unused]] size_t converted, [[maybe_unused]] size_t all) {
#ifdef __GLIBC__
  constexpr size_t kMany = 1 << 16, kEvery = 1 << 13;  // defects; fewer are not worth the time
  if (all >= kMany && converted % kEvery == 0) malloc_trim(0);
#endif
}

// Where an object of the class keeps each of its fields, in their order.
std::array<Py_ssize_t, kFields> slot_offsets(const py::object& type) {
  const py::tuple names = type.attr("__slots__");
  require(names.size() == kFields, "flawline.Defect has other fields than the core gives");
  std::array<Py_ssize_t, kFields> offsets{};
  for (size_t k = 0; k < kFields; ++k) {
    const py::object slot = type.attr(names[k]);
    require(Py_IS_TYPE(slot.ptr(), &PyMemberDescr_Type), "flawline.Defect must have slots");
    offsets[k] = reinterpret_cast<PyMemberDescrObject*>(slot.ptr())->d_member->offset;
  }
  return offsets;
}

}  // namespace

py::list to_list(std::vector<Defect> defects) {
  py::list list(defects.size());
  if (defects.empty()) return list;
  const py::object defect_class = py::module_::import("flawline.result").attr("Defect");
  auto* type = reinterpret_cast<PyTypeObject*>(defect_class.ptr());
  const auto offsets = slot_offsets(defect_class);
  const py::tuple kinds = py::cast(kKindNames), shapes = py::cast(kShapeNames);
  const py::dtype words = py::dtype::of<uint16_t>();
  // Thousands of new objects would set off full collections, with nothing to find.
  const struct Pause {
    int was_on = PyGC_Disable();
    ~Pause() {
      if (was_on) PyGC_Enable();
    }
  } pause;
  for (size_t k = 0; k < defects.size(); ++k) {
    const Defect d = std::move(defects[k]);
    using Number = py::float_;
    // clang-format off
    py::object values[] = {
        kinds[static_cast<int>(d.kind)], untracked(to_tuple(d.box)), Number(d.x), Number(d.y),
        Number(d.score()), optional(d.contrast), Number(d.angle_deg), Number(d.length_px),
        Number(d.width_px), Number(d.diameter_px), Number(d.area_px), optional(d.length_um),
        optional(d.width_um), optional(d.diameter_um), optional(d.area_um2), path_of(d),
        picture(d.crop, d.crop.pixels, words), untracked(to_tuple(d.crop.box)),
        shapes[static_cast<int>(d.shape)], py::bool_(d.rejected),
        d.cell ? py::object(py::make_tuple((*d.cell)[0], (*d.cell)[1])) : py::none(),
        picture(d.crop, d.crop.expected, words), optional(d.label), optional(d.zone),
        optional(d.depth_px), optional(d.edge_distance_px), optional(d.depth_um),
        optional(d.confidence)};
    // clang-format on
    static_assert(sizeof values == kFields * sizeof(py::object));
    auto made = py::reinterpret_steal<py::object>(type->tp_alloc(type, 0));
    if (!made) throw py::error_already_set();
    for (size_t field = 0; field < kFields; ++field) {
      char* slot = reinterpret_cast<char*>(made.ptr()) + offsets[field];
      *reinterpret_cast<PyObject**>(slot) = values[field].release().ptr();
    }
    list[k] = untracked(std::move(made));
    return_freed_memory(k + 1, defects.size());
  }
  return list;
}

}  // namespace flawline::bindings
