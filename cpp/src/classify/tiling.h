// The recipe's settings for tiles.
#pragma once

#include <optional>

#include "base/fields.h"

namespace flawline::classify {

// The limits between the paper's tile categories.
struct TileRules {
  int max_few;
  double long_scratch_px, large_bubble_px, tilt_deg;
  double speck_px;

  static TileRules read(const FieldReader& fields);
};

struct Network {
  std::vector<std::string> categories;
  std::vector<double> fails;  // 1 where the category fails the part
  std::vector<double> good;   // 1 where it means that nothing is wrong
  double threshold;
  bool all_tiles;
  bool removes_flare;  // before the network sees a tile
};

struct Tiling {
  explicit Tiling(const FieldReader& recipe);

  TileRules rules;
  std::optional<Network> network;
};

}  // namespace flawline::classify
