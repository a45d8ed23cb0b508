// What lies behind the handles. They share what they need, so that they can be freed in any order.
#pragma once

#include <atomic>
#include <variant>

#include "capi/guard.h"
#include "inspect/scan.h"
#include "svdd/model.h"

namespace flawline::capi {

struct LoadedRecipe {
  explicit LoadedRecipe(Fields fields);

  // Each throws if the recipe is the other.
  const svdd::Model& detector() const;
  const inspect::Inspector& inspector() const;

  Fields fields;
  std::variant<std::unique_ptr<svdd::Model>, std::unique_ptr<inspect::Inspector>> opened;
  std::vector<const char*> categories;
};

struct Engine {
  int batch_size;
  std::function<void(const float* tiles, int count, float* probabilities, int categories)> classify;
  int workers = 1;  // calls that it takes at once
};

}  // namespace flawline::capi

struct flawline_recipe : flawline::capi::Tagged<0xF1A3'11E0'0000'0001> {
  std::shared_ptr<const flawline::capi::LoadedRecipe> loaded;
};

struct flawline_classifier : flawline::capi::Tagged<0xF1A3'11E0'0000'0002> {
  // flawline_onnx_open fills each that its recipe needs.
  flawline::capi::Engine engine, backbone;
};

struct flawline_cancel : flawline::capi::Tagged<0xF1A3'11E0'0000'0003> {
  std::shared_ptr<std::atomic<bool>> requested = std::make_shared<std::atomic<bool>>(false);
};

struct flawline_result : flawline::capi::Tagged<0xF1A3'11E0'0000'0004> {
  flawline::inspect::Inspection inspection;
};

namespace flawline::capi {

void read_defect(const Defect& defect, flawline_defect& out);

template <class Defects>
void read_defect(const Defects& defects, int index, flawline_defect& out) {
  require(index >= 0 && size_t(index) < defects.size(), "there is no defect ", index, " among ",
          defects.size());
  read_defect(defects[index], out);
}

}  // namespace flawline::capi
