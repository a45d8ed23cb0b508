#include "convert.h"

#include <pybind11/stl.h>

namespace flawline::bindings {
namespace {

py::dtype dtype_of(ElementType type) {
  return type == ElementType::kFloat64   ? py::dtype::of<double>()
         : type == ElementType::kFloat32 ? py::dtype::of<float>()
                                         : py::dtype::of<uint8_t>();
}

Field to_field(const py::handle& value) {
  if (py::isinstance<py::str>(value)) {
    const auto utf8 = value.cast<std::string>();
    return {ElementType::kText, {static_cast<int64_t>(utf8.size())}, {utf8.begin(), utf8.end()}};
  }
  const py::array array = py::isinstance<py::array>(value)
                              ? py::array::ensure(value, py::array::c_style)
                              : Dense<double>(py::reinterpret_borrow<py::object>(value));
  const auto* first = static_cast<const uint8_t*>(array.data());
  return {element_type(array),
          {array.shape(), array.shape() + array.ndim()},
          {first, first + array.nbytes()}};
}

py::object optional(const std::string& name) {
  return name.empty() ? py::object(py::none()) : py::str(name);
}

}  // namespace

py::tuple to_tuple(const Box& box) { return py::make_tuple(box.x0, box.y0, box.x1, box.y1); }

ElementType element_type(const py::array& array) {
  for (const auto type : {ElementType::kUint8, ElementType::kFloat32, ElementType::kFloat64}) {
    if (array.dtype().equal(dtype_of(type))) return type;
  }
  throw InvalidArgument("the array must hold uint8, float32 or float64");
}

Fields to_fields(const py::dict& values) {
  Fields fields;
  for (const auto& [name, value] : values) fields[name.cast<std::string>()] = to_field(value);
  return fields;
}

py::dict to_dict(const Fields& fields) {
  py::dict values;
  for (const auto& [name, field] : fields) {
    if (field.type == ElementType::kText) {
      values[py::str(name)] = py::str(std::string(field.bytes.begin(), field.bytes.end()));
      continue;
    }
    const py::array array(dtype_of(field.type), field.shape, field.bytes.data());
    values[py::str(name)] = field.shape.empty() ? array.attr("item")() : py::object(array);
  }
  return values;
}

Image to_channels(const py::object& object) {
  if (object.is_none()) return {};
  require(py::isinstance<py::array>(object), "an image must be a NumPy array");
  const auto array = py::reinterpret_borrow<py::array>(object);
  const char kind = array.dtype().kind();
  const bool layered = array.ndim() == 3;
  require((array.ndim() == 2 || layered) && (kind == 'u' || kind == 'b') && array.itemsize() <= 2,
          "an image must be a 2-D or 3-D array of uint8 or uint16");
  const auto channels = layered ? array.shape(2) : 1;
  require(channels > 1 || array.size() == 0 || array.shape(1) == 1 ||
              array.strides(1) == array.itemsize(),
          "an image must have contiguous rows");
  require(std::max({array.shape(0), array.shape(1), channels}) < 1 << 30, "the image is too large");
  return {
      {static_cast<const uint8_t*>(array.data()), static_cast<int>(array.shape(1)),
       static_cast<int>(array.shape(0)), array.strides(0), static_cast<int>(8 * array.itemsize())},
      static_cast<int>(channels),
      array.strides(1),
      layered ? array.strides(2) : 0};
}

ImageView to_image(const py::object& object) {
  const Image image = to_channels(object);
  require(image.channels == 1, "the image must have one channel");
  return image.first;
}

py::dict to_judgement(const Result& result) {
  using namespace py::literals;
  py::list violations;
  for (const Violation& v : result.violations) {
    violations.append(py::dict("rule"_a = v.rule, "measured"_a = v.measured, "limit"_a = v.limit,
                               "unit"_a = v.unit, "grade"_a = optional(v.grade),
                               "zone"_a = optional(v.zone), "fails"_a = v.fails,
                               "message"_a = v.sentence, "defects"_a = v.defects));
  }
  return py::dict("verdict"_a = kVerdictNames[static_cast<int>(result.verdict)],
                  "reason"_a = result.reason, "grade"_a = optional(result.grade),
                  "violations"_a = violations);
}

py::dict to_dict(Result result) {
  using namespace py::literals;
  const auto& [origin, angle] = result.placement;
  py::list gaps;
  for (const Box& gap : result.coverage.gaps) gaps.append(to_tuple(gap));
  const py::dict evidence(
      "findings"_a = result.findings, "doubts"_a = result.doubts, "remarks"_a = result.remarks,
      "part_px"_a = result.coverage.part(), "placement"_a = std::array{origin.x, origin.y, angle},
      "min_contrast"_a = result.sight.min_contrast, "polarity"_a = result.sight.polarity,
      "min_coverage"_a = result.sight.min_coverage, "classes"_a = result.sight.classes,
      "gaps"_a = gaps);
  const py::dict judgement = to_judgement(result);
  return py::dict("defects"_a = to_list(std::move(result.defects)), "width"_a = result.width,
                  "height"_a = result.height, "coverage"_a = result.coverage.share(),
                  "inspected_px"_a = std::llround(result.coverage.inspected),
                  "_evidence"_a = evidence, **judgement);
}

NativeCall::NativeCall(int threads)
    : scope_(threads, [] {
        py::gil_scoped_acquire acquire;
        if (PyErr_CheckSignals() != 0) throw py::error_already_set();
      }) {}

}  // namespace flawline::bindings
