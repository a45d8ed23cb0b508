#include "classify/tiling.h"

namespace flawline::classify {
namespace {

Network read_network(const FieldReader& fields) {
  Network network;
  std::istringstream names(fields.string("categories"));
  for (std::string name; std::getline(names, name);) network.categories.push_back(name);
  const int count = static_cast<int>(network.categories.size());
  require<RecipeError>(count > 0, "the recipe's network has no categories");
  network.fails = fields.doubles("fails", {count}, 0, 1);
  network.good = fields.doubles("good", {count}, 0, 1);
  network.threshold = fields.number("threshold", 1e-6, 1 - 1e-6);
  network.all_tiles = fields.integer("all_tiles", 0, 1);
  network.removes_flare = fields.has("removes_flare") && fields.integer("removes_flare", 0, 1);
  return network;
}

}  // namespace

TileRules TileRules::read(const FieldReader& fields) {
  return {fields.integer("max_few", 1, 1000), fields.number("long_scratch_px", 1, 1000),
          fields.number("large_bubble_px", 1, 1000), fields.number("tilt_deg", 0, 45),
          fields.number("speck_px", 0, 1000)};
}

Tiling::Tiling(const FieldReader& recipe) : rules(TileRules::read(recipe)) {
  if (recipe.has("network/categories")) network = read_network(recipe.group("network"));
}

}  // namespace flawline::classify
