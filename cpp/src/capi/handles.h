// What lies behind the handles. They share what they need, so that they can be freed in any order.
#pragma once

#include <atomic>

#include "array/recipe.h"
#include "capi/guard.h"
#include "surface/stream.h"
#include "svdd/model.h"

namespace flawline::capi {

// Holds one of the three.
struct LoadedRecipe {
  explicit LoadedRecipe(Fields fields);

  std::optional<svdd::Model> detector;
  std::optional<array::Recipe> array;
  std::optional<surface::Recipe> surface;
  std::vector<uint8_t> network;
  std::vector<const char*> categories;
};

struct Engine {
  int batch_size;
  std::function<void(const float* tiles, int count, float* probabilities, int categories)> classify;
};

}  // namespace flawline::capi

struct flawline_recipe : flawline::capi::Tagged<0xF1A3'11E0'0000'0001> {
  std::shared_ptr<const flawline::capi::LoadedRecipe> loaded;
};

struct flawline_classifier : flawline::capi::Tagged<0xF1A3'11E0'0000'0002> {
  flawline::capi::Engine engine;
};

struct flawline_cancel : flawline::capi::Tagged<0xF1A3'11E0'0000'0003> {
  std::shared_ptr<std::atomic<bool>> requested = std::make_shared<std::atomic<bool>>(false);
};

struct flawline_result : flawline::capi::Tagged<0xF1A3'11E0'0000'0004> {
  flawline::Result result;
  bool of_surface = false;
  std::optional<flawline::array::ScoreGrid> scores;
  std::vector<flawline::surface::NotedTile> tiles;  // in the order of their indices
};

namespace flawline::capi {

void read_defect(const std::vector<Defect>& defects, int index, flawline_defect& out);

}  // namespace flawline::capi
