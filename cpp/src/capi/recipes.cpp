// Recipes, and the other handles that are made once.
#include "base/recipe_file.h"
#include "base/thread_pool.h"
#include "capi/handles.h"

using namespace flawline;
using namespace flawline::capi;

LoadedRecipe::LoadedRecipe(Fields fields) {
  const FieldReader reader(fields);
  const std::string type = reader.string("type");
  if (type == "detector") {
    detector.emplace(reader);
  } else if (type == "array") {
    array.emplace(reader);
  } else {
    require<RecipeError>(type == "surface", "the recipe is of an unknown type");
    if (!surface.emplace(reader).network) return;
    for (const std::string& name : surface->network->categories) categories.push_back(name.c_str());
    network = std::move(fields["network/model"].bytes);
  }
}

uint32_t flawline_abi_version(void) { return FLAWLINE_ABI_VERSION; }

const char* flawline_version(void) { return FLAWLINE_VERSION; }

flawline_status flawline_simd_level(const char** name) {
  return guarded([&] { given(name, "name") = simd::level().name; });
}

flawline_status flawline_set_threads(int32_t count) {
  return guarded([&] { set_threads(count); });
}

flawline_status flawline_recipe_load(const char* path, flawline_recipe** recipe) {
  return guarded([&] {
    auto& out = cleared(recipe, "recipe");
    Fields fields = load_recipe(std::filesystem::u8path(&given(path, "path")));
    out = new flawline_recipe{{}, std::make_shared<LoadedRecipe>(std::move(fields))};
  });
}

flawline_status flawline_recipe_from_memory(const void* bytes, size_t size,
                                            flawline_recipe** recipe) {
  return guarded([&] {
    auto& out = cleared(recipe, "recipe");
    Fields fields = decode_recipe(&given(static_cast<const uint8_t*>(bytes), "bytes"), size);
    out = new flawline_recipe{{}, std::make_shared<LoadedRecipe>(std::move(fields))};
  });
}

flawline_status flawline_recipe_describe(const flawline_recipe* recipe,
                                         flawline_recipe_info* info) {
  return guarded([&] {
    auto& out = blanked(info, "info");
    const LoadedRecipe& loaded = *live(recipe, "recipe").loaded;
    out.type = loaded.detector ? FLAWLINE_DETECTOR
               : loaded.array  ? FLAWLINE_ARRAY
                               : FLAWLINE_SURFACE;
    out.features = loaded.detector ? loaded.detector->dims() : 0;
    out.category_count = static_cast<int32_t>(loaded.categories.size());
    out.categories = loaded.categories.data();
    out.network = loaded.network.data();
    out.network_size = loaded.network.size();
  });
}

void flawline_recipe_free(flawline_recipe* recipe) { release(recipe); }

flawline_status flawline_classifier_create(flawline_classify classify, void* context,
                                           int32_t batch_size, flawline_classifier** classifier) {
  return guarded([&] {
    auto& out = cleared(classifier, "classifier");
    require(classify != nullptr, "classify is null");
    require(batch_size >= 1, "the engine's batch size must be at least 1");
    const auto call = [=](const float* tiles, int count, float* probabilities, int categories) {
      const char* failure = classify(context, tiles, count, probabilities, categories);
      if (failure) throw EngineError(text("the classifier failed: ", failure));
    };
    out = new flawline_classifier{{}, {batch_size, call}};
  });
}

void flawline_classifier_free(flawline_classifier* classifier) { release(classifier); }

flawline_status flawline_cancel_create(flawline_cancel** cancel) {
  return guarded([&] {
    auto& out = cleared(cancel, "cancel");
    out = new flawline_cancel;
  });
}

flawline_status flawline_cancel_request(flawline_cancel* cancel) {
  return guarded([&] { *live(cancel, "cancel").requested = true; });
}

void flawline_cancel_free(flawline_cancel* cancel) { release(cancel); }
