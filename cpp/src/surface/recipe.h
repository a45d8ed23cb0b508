#pragma once

#include <optional>

#include "base/verdict.h"
#include "simd/dispatch.h"

namespace flawline::surface {

// What clean scans showed.
struct Calibration {
  int bits;
  std::vector<float> gain, offset;  // for each column
  double level, noise;              // after correction
  double dark_share;                // of a scan that lies beside the part
};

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
  int clean_category;         // the one that means no defect, or -1
  double threshold;
  bool all_tiles;
};

// Immutable, so one recipe serves many streams.
struct Recipe {
  explicit Recipe(const FieldReader& fields);

  bool wants(double signed_value) const { return signed_value * polarity >= 0; }

  const simd::SurfaceOps& ops;
  PixelSize pixel_size;
  Acceptance acceptance;
  int polarity;  // 1 for bright defects only, -1 for dark ones only, 0 for both
  double sensitivity;
  double min_contrast;  // grey levels
  double stain_px;
  size_t max_defects;
  TileRules rules;
  std::optional<Calibration> calibration;
  std::optional<Network> network;
};

}  // namespace flawline::surface
