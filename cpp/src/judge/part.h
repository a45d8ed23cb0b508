#pragma once

#include <cmath>
#include <string>
#include <vector>

#include "base/defect.h"

namespace flawline {

// Where the part's own coordinates lie in the image.
struct Placement {
  Vec origin;
  double angle = 0;  // radians, from x towards y

  Vec to_part(Vec pixel) const {
    const Vec axis = Vec::at_angle(angle), offset = pixel - origin;
    return {axis.dot(offset), axis.cross(offset)};
  }
};

// What a recipe can see.
struct Sight {
  PixelSize pixel;
  double min_contrast = 0;           // grey levels; fainter defects are not listed
  int polarity = 0;                  // the sign of the contrast of those that are; 0 for both
  double min_coverage = 0;           // the share of the part, and of each zone, that a pass takes
  std::vector<std::string> classes;  // that it was taught

  static Sight read(const FieldReader& recipe);
};

// What rules need to know of a part, besides its defects.
struct Part : Sight {
  int width = 0, height = 0;  // of the image
  double area_px = 0;
  Placement placement;

  // The size of a pixel, in micrometres if `metric` and otherwise in pixels.
  Vec scale(bool metric) const { return metric ? Vec{pixel.x, pixel.y} : Vec{1, 1}; }
};

// Result files hold three decimals. Rules see no more, so a stored result keeps its grade.
inline double as_stored(double value) { return std::rint(value * 1000) / 1000; }
inline Vec as_stored(Vec point) { return {as_stored(point.x), as_stored(point.y)}; }

}  // namespace flawline
