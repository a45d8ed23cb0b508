#pragma once

#include <algorithm>
#include <array>
#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "base/fields.h"
#include "base/image.h"
#include "base/vec.h"

namespace flawline {

constexpr double kPi = 3.14159265358979323846;
constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();

// Python, the result schema and C all take the kinds from here. Their numbers are part of the C
// interface, so new ones go at the end.
enum class Kind { kPattern, kScratch, kBubble, kSpeck, kStain, kChip };
inline constexpr std::array kKindNames = {"pattern", "scratch", "bubble", "speck", "stain", "chip"};

enum class Shape { kSpot, kLine, kArea };
inline constexpr std::array kShapeNames = {"spot", "line", "area"};

// The labels that a taught recipe gives besides its user's classes.
inline constexpr char kNuisance[] = "nuisance";  // dismissed
inline constexpr char kUnknown[] = "unknown";    // unlike every class

// How far each kind of evidence reaches, where 1 is its own threshold.
struct Strengths {
  double spot = 0;  // the peak
  double line = 0;  // summed along a path
  double area = 0;  // summed over a region

  double score() const { return std::max({spot, line, area}); }
  void raise_to(const Strengths& other) {
    *this = {std::max(spot, other.spot), std::max(line, other.line), std::max(area, other.area)};
  }
};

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
  int step = 1, width = 0, height = 0, channels = 1;
  std::vector<uint16_t> pixels;    // channels interleaved
  std::vector<uint16_t> expected;  // likewise, of a good part; empty if the model has no picture
};

struct Defect {
  Kind kind = Kind::kPattern;
  Shape shape = Shape::kSpot;
  Box box;
  double x = 0, y = 0;  // centre; pixel (0, 0) spans 0 to 1
  Strengths strengths;
  double contrast = kNaN;  // grey levels against the surroundings, signed
  double light = 0;        // of a spot: contrast times area, in deviations of a pixel
  double angle_deg = 0;
  double length_px = 0, width_px = 0, diameter_px = 0, area_px = 0;
  double length_um = kNaN, width_um = kNaN, diameter_um = kNaN, area_um2 = kNaN;
  double depth_px = kNaN, depth_um = kNaN;  // of a chip, from the edge that was expected
  double edge_distance_px = kNaN;           // to the part's edge, if the image shows one
  std::optional<std::array<int, 2>> cell;   // of an array: the row and column of its period
  bool rejected = false;                    // it breaks a rule, and fails the part
  std::string label;                        // a taught class; empty if it has none
  double confidence = kNaN;                 // in the label
  std::string zone;                         // of the spec; empty if it is in none
  std::vector<Vec> path;                    // of a line
  Crop crop;

  double score() const { return strengths.score(); }

  // Derives the diameter and the physical sizes from length, width, area and angle.
  void complete_sizes(const PixelSize& pixel);
};

// Rows before `first_row` are no longer held.
Crop crop_around(const Box& box, const std::vector<ImageView>& channels, int first_row);

// The direction (dx, dy), y down, in [0, 180) counter-clockwise as the image is viewed.
double viewed_angle(double dx, double dy);

}  // namespace flawline
