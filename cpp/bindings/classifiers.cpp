#include "classifiers.h"

#include <pybind11/stl.h>

#include "classify/strip_packing.h"

namespace flawline::bindings {
namespace {

using namespace flawline::classify;

class HostEngine : public StripClassifier, Classifier {
 public:
  HostEngine(py::object engine, const inspect::Inspector& inspector)
      : engine_(std::move(engine)),
        batch_size_(engine_.attr("batch_size").cast<int>()),
        workers_(py::getattr(engine_, "concurrent_calls", py::int_(1)).cast<int>()),
        categories_(inspector.categories().size()) {
    queue_.emplace(static_cast<Classifier&>(*this), inspector.simd, categories_);
  }
  // The queue's thread may be waiting for the GIL.
  ~HostEngine() override {
    py::gil_scoped_release release;
    queue_.reset();
  }

  void add(const Strip& strip) override { queue_->add(strip); }
  std::vector<float> finish() override { return queue_->finish(); }

 private:
  int batch_size() const override { return batch_size_; }
  int workers() const override { return std::max(workers_, 1); }
  void classify(const float* tiles, int count, float* probabilities) override {
    py::gil_scoped_acquire acquire;
    const Dense<float> found(engine_(py::array_t<float>({count, 1, kTile, kTile}, tiles)));
    require(found.ndim() == 2 && found.shape(0) == count && size_t(found.shape(1)) == categories_,
            "the engine must give ", categories_, " probabilities for each tile");
    std::copy_n(found.data(), found.size(), probabilities);
  }

  py::object engine_;
  int batch_size_, workers_;
  size_t categories_;
  std::optional<ClassifierQueue> queue_;
};

class DeviceEngine : public StripClassifier {
 public:
  explicit DeviceEngine(py::object engine) : engine_(std::move(engine)) {}

  void add(const Strip& strip) override {
    py::gil_scoped_acquire acquire;
    engine_.attr("add_strip")(strip);
  }
  std::vector<float> finish() override {
    py::gil_scoped_acquire acquire;
    return to_vector(Dense<float>(engine_.attr("finish")()));
  }

 private:
  py::object engine_;
};

// The address and row stride of a scan on the device, or zeros.
using Resident = std::pair<uintptr_t, long long>;

Rows rows_at(const Resident& resident) {
  return {reinterpret_cast<const uint8_t*>(resident.first), resident.second, 0, -1};
}

}  // namespace

std::unique_ptr<StripClassifier> classifier_for(const py::object& engine,
                                                const inspect::Inspector& inspector) {
  if (engine.is_none()) return nullptr;
  if (py::hasattr(engine, "add_strip")) return std::make_unique<DeviceEngine>(engine);
  return std::make_unique<HostEngine>(engine, inspector);
}

void bind_strip(py::module_& module) {
  using Block = py::array_t<uint8_t, py::array::c_style>;
  py::class_<Strip>(module, "Strip", py::dynamic_attr(), "Valid during add_strip; a copy lasts.")
      .def_readonly("count", &Strip::count)
      .def("packed_size",
           [](const Strip& strip, Resident resident) {
             return pack(strip, rows_at(resident), nullptr, 0);
           })
      .def("pack",
           [](const Strip& strip, Resident resident, Block block, uintptr_t address) {
             require(size_t(block.size()) >= pack(strip, rows_at(resident), nullptr, 0),
                     "the block is too small for the strip");
             uint8_t* bytes = block.mutable_data();
             py::gil_scoped_release release;
             pack(strip, rows_at(resident), bytes, address);
           })
      .def("copy", [](const Strip& strip) {
        Block block(pack(strip, {}, nullptr, 0));
        pack(strip, {}, block.mutable_data(), reinterpret_cast<uintptr_t>(block.data()));
        py::object copy = py::cast(Strip(*reinterpret_cast<const Strip*>(block.data())));
        copy.attr("_block") = block;
        return copy;
      });
}

}  // namespace flawline::bindings
