// Judges evidence again that Python holds: a Result's, or a stored record's.
#include <pybind11/stl.h>

#include "convert.h"

namespace flawline::bindings {
namespace {

template <size_t kCount>
int index_of(const py::handle& name, const std::array<const char*, kCount>& names) {
  for (size_t k = 0; py::isinstance<py::str>(name) && k < kCount; ++k) {
    if (PyUnicode_CompareWithASCIIString(name.ptr(), names[k]) == 0) return static_cast<int>(k);
  }
  throw InvalidArgument(text(std::string(py::repr(name)), " is no kind or shape of a defect"));
}

double to_double(const py::handle& value) {
  return PyFloat_Check(value.ptr()) ? PyFloat_AS_DOUBLE(value.ptr()) : value.cast<double>();
}

Box to_box(const py::handle& edges) {
  const auto [x0, y0, x1, y1] = edges.cast<std::array<int, 4>>();
  return {x0, y0, x1, y1};
}

// Reads what rules can ask, from Defect objects or from their records.
class DefectReader {
 public:
  Defect read(const py::handle& from) const {
    const bool is_record = PyDict_Check(from.ptr());
    const auto get = [&](const py::str& key) {
      return is_record ? py::object(from[key]) : py::object(from.attr(key));
    };
    Defect defect;
    defect.kind = static_cast<Kind>(index_of(get(kind_), kKindNames));
    defect.shape = static_cast<Shape>(index_of(get(shape_), kShapeNames));
    defect.box = to_box(get(box_));
    for (const auto& [key, member, is_optional] : numbers_) {
      const py::object value = get(key);
      defect.*member = value.is_none() ? kNaN : to_double(value);
      if (!std::isfinite(defect.*member) && !(is_optional && value.is_none()))
        throw InvalidArgument(text("a defect's ", std::string(key), " is no finite number"));
    }
    for (const py::handle& point : get(path_)) {
      const auto [x, y] = point.cast<std::array<double, 2>>();
      require(std::isfinite(x + y), "a defect's path holds what is no finite number");
      defect.path.push_back({x, y});
    }
    if (const py::object label = get(label_); !label.is_none())
      defect.label = label.cast<std::string>();
    return defect;
  }

 private:
  struct Number {
    py::str key;
    double Defect::* member;
    bool is_optional;
  };

  py::str kind_{"kind"}, shape_{"shape"}, box_{"box"}, path_{"path"}, label_{"label"};
  std::vector<Number> numbers_{{"x", &Defect::x, false},
                               {"y", &Defect::y, false},
                               {"angle_deg", &Defect::angle_deg, false},
                               {"length_px", &Defect::length_px, false},
                               {"width_px", &Defect::width_px, false},
                               {"diameter_px", &Defect::diameter_px, false},
                               {"area_px", &Defect::area_px, false},
                               {"length_um", &Defect::length_um, true},
                               {"width_um", &Defect::width_um, true},
                               {"diameter_um", &Defect::diameter_um, true},
                               {"area_um2", &Defect::area_um2, true},
                               {"contrast", &Defect::contrast, true},
                               {"depth_px", &Defect::depth_px, true},
                               {"edge_distance_px", &Defect::edge_distance_px, true}};
};

// `stored` is what to_dict gives as "_evidence".
py::dict judge_again(const Spec& spec, const py::iterable& defects, int width, int height,
                     const std::optional<std::array<double, 2>>& pixel, const py::dict& stored) {
  Evidence evidence;
  evidence.width = width, evidence.height = height;
  evidence.defects.reserve(py::len_hint(defects));
  const DefectReader reader;
  for (const py::handle& defect : defects) evidence.defects.push_back(reader.read(defect));
  // Too little coverage is among the stored doubts already.
  evidence.coverage.inspected = stored["part_px"].cast<double>();
  for (const py::handle& gap : stored["gaps"]) evidence.coverage.gaps.push_back(to_box(gap));
  const auto [x, y, angle] = stored["placement"].cast<std::array<double, 3>>();
  evidence.placement = {{x, y}, angle};
  evidence.findings = stored["findings"].cast<std::vector<std::string>>();
  evidence.doubts = stored["doubts"].cast<std::vector<std::string>>();
  if (stored.contains("remarks"))
    evidence.remarks = stored["remarks"].cast<std::vector<std::string>>();
  Sight sight{pixel ? PixelSize{(*pixel)[0], (*pixel)[1]} : PixelSize{},
              stored["min_contrast"].cast<double>(),
              stored["polarity"].cast<int>(),
              stored["min_coverage"].cast<double>(),
              {}};
  if (stored.contains("classes"))
    sight.classes = stored["classes"].cast<std::vector<std::string>>();
  const Result result = (NativeCall(), judge(std::move(evidence), {spec, sight}));

  py::list rejected, zones;
  for (const Defect& defect : result.defects) {
    rejected.append(py::bool_(defect.rejected));
    zones.append(defect.zone.empty() ? py::object(py::none()) : py::str(defect.zone));
  }
  using namespace py::literals;
  return py::dict("judgement"_a = to_judgement(result), "unanswered"_a = result.unanswered,
                  "rejected"_a = rejected, "zones"_a = zones);
}

}  // namespace

void bind_judge(py::module_& module) {
  py::class_<Spec>(module, "Spec")
      .def(py::init(
          [](const py::dict& fields) { return Spec::read(FieldReader(to_fields(fields))); }))
      .def("judge", judge_again);
}

}  // namespace flawline::bindings
