#include "surface/recipe.h"

namespace flawline::surface {
namespace {

Calibration read_calibration(const FieldReader& fields) {
  auto gain = fields.floats("gain", {FieldReader::kAny}, 0.01, 100);
  auto offset = fields.floats("offset", {static_cast<int64_t>(gain.size())}, -1e7, 1e7);
  return {fields.integer("bits", 8, 16),
          std::move(gain),
          std::move(offset),
          fields.number("level", -1e6, 1e6),
          fields.number("noise", 0, 1e6),
          fields.number("dark_share", 0, 1)};
}

Network read_network(const FieldReader& fields) {
  Network network;
  std::istringstream names(fields.string("categories"));
  for (std::string name; std::getline(names, name);) network.categories.push_back(name);
  const int count = static_cast<int>(network.categories.size());
  require<RecipeError>(count > 0, "the recipe's network has no categories");
  network.fails = fields.doubles("fails", {count}, 0, 1);
  network.clean_category = fields.integer("clean_category", -1, count - 1);
  network.threshold = fields.number("threshold", 1e-6, 1 - 1e-6);
  network.all_tiles = fields.integer("all_tiles", 0, 1);
  return network;
}

}  // namespace

TileRules TileRules::read(const FieldReader& fields) {
  return {fields.integer("max_few", 1, 1000), fields.number("long_scratch_px", 1, 1000),
          fields.number("large_bubble_px", 1, 1000), fields.number("tilt_deg", 0, 45),
          fields.number("speck_px", 0, 1000)};
}

Recipe::Recipe(const FieldReader& fields)
    : ops(*simd::level().surface),
      pixel_size(PixelSize::read(fields)),
      acceptance(Acceptance::read(fields)),
      polarity(fields.integer("polarity", -1, 1)),
      sensitivity(fields.number("sensitivity", 0.05, 1.25)),
      min_contrast(fields.number("min_contrast", 0, 65535)),
      stain_px(fields.number("stain_px", 1, 1e6)),
      max_defects(fields.integer("max_defects", 1, 1'000'000'000)),
      rules(TileRules::read(fields)) {
  if (fields.has("calibration/gain")) calibration = read_calibration(fields.group("calibration"));
  if (fields.has("network/categories")) network = read_network(fields.group("network"));
}

}  // namespace flawline::surface
