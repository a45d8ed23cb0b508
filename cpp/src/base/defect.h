#pragma once

#include <array>
#include <limits>
#include <vector>

#include "base/fields.h"
#include "base/image.h"
#include "base/vec.h"

namespace flawline {

constexpr double kPi = 3.14159265358979323846;
constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();

enum class Kind { kPattern, kScratch, kBubble, kSpeck, kStain };
constexpr std::array<const char*, 5> kKindNames = {"pattern", "scratch", "bubble", "speck",
                                                   "stain"};

// Micrometres per pixel; zero when unknown.
struct PixelSize {
  double x = 0, y = 0;

  static PixelSize read(const FieldReader& recipe);
  bool known() const { return x > 0; }
};

// The pixels around a defect, for reports: every `step`-th of `box`, at the image's depth.
struct Crop {
  static constexpr int kMaxSide = 96;
  Box box;
  int step = 1, width = 0, height = 0;
  std::vector<uint16_t> pixels;
};

struct Defect {
  Kind kind = Kind::kPattern;
  Box box;
  double x = 0, y = 0;     // centre; pixel (0, 0) spans 0 to 1
  double score = 0;        // 1 is the recipe's threshold
  double contrast = kNaN;  // grey levels against the surroundings, signed
  double angle_deg = 0;
  double length_px = 0, width_px = 0, diameter_px = 0, area_px = 0;
  double length_um = kNaN, width_um = kNaN, diameter_um = kNaN, area_um2 = kNaN;
  std::vector<Vec> path;  // of a scratch
  Crop crop;

  // Derives the diameter and the physical sizes from length, width, area and angle.
  void complete_sizes(const PixelSize& pixel);
};

// Rows before `first_row` are no longer held.
Crop crop_around(const Box& box, const ImageView& image, int first_row = 0);

// The direction (dx, dy), y down, in [0, 180) counter-clockwise as the image is viewed.
double viewed_angle(double dx, double dy);

}  // namespace flawline
