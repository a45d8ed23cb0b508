// The detector's settings. Thresholds are stored in the recipe under "thresholds/".
#pragma once

#include <array>

#include "base/fields.h"

namespace flawline::detect {

// A response is in deviations of its own noise, unless the model gives one in a unit of its own.
struct Thresholds {
  double spot, extent, area_cap, area, nested, nested_least, halo_px;
  double ridge, ridge_flank, ridge_step;
  double line, line_floor, line_continuity, line_min_px, line_gap_px, line_elongation;
  double tail, hint, hint_tails, covered, dust, dots, pits, dig, dark_dig;
};

struct ThresholdField {
  const char* name;
  double Thresholds::* member;
  double usual, least, most;
};

// The usual values suit white noise: it reaches `spot` about once in 500 megapixels, and `line`
// less often. Learning replaces those that the good images call for.
inline constexpr std::array<ThresholdField, 25> kThresholdFields = {{
    // Response. One bin this strong is a defect.
    {"spot", &Thresholds::spot, 5.8, 1e-3, 1e9},
    // Response. Touching bins this strong are one region. Lower, and noise joins regions up.
    {"extent", &Thresholds::extent, 3.7, 1e-3, 1e9},
    // Times `extent`. A bin adds no more to a region's evidence, so that dust cannot make an area.
    {"area_cap", &Thresholds::area_cap, 2, 1.01, 1e3},
    // Pixels at the cap. A region whose response over `extent` sums to this much is a defect.
    {"area", &Thresholds::area, 200, 1, 1e12},
    // Times the unevenness of an area. What stands out so far within it is a defect of its own.
    {"nested", &Thresholds::nested, 4, 1, 1e3},
    // Deviations of a bin. Nor does less stand out from an area, which may have millions of bins.
    {"nested_least", &Thresholds::nested_least, 6, 1, 1e9},
    // Pixels. How far the model's response spreads beyond a defect, which is measured without it.
    {"halo_px", &Thresholds::halo_px, 0, 0, 256},
    // Deviations of the line filter. Weaker crests are not followed.
    {"ridge", &Thresholds::ridge, 4, 1, 100},
    // Share of the crest, 6 px to its side. With more, it is the inside of a blot.
    {"ridge_flank", &Thresholds::ridge_flank, 0.6, 0, 10},
    // Times the crest. If its two sides differ by more in sum, it is a step and no line.
    {"ridge_step", &Thresholds::ridge_step, 1.6, 0, 100},
    // Deviations over `line_floor`, summed every 2 px. A line that reaches this is a defect.
    {"line", &Thresholds::line, 32, 1, 1e9},
    // Deviations of the line filter. What noise gives along a path that was chosen for it.
    {"line_floor", &Thresholds::line_floor, 3, 0, 100},
    // Deviations, as the mean along a line. Specks in a row have less between them.
    {"line_continuity", &Thresholds::line_continuity, 0.75, -1.5, 1.5},
    // Pixels. The line filter cannot tell a shorter line from a spot.
    {"line_min_px", &Thresholds::line_min_px, 16, 4, 1e4},
    // Pixels. Pieces in line are one defect across such a gap.
    {"line_gap_px", &Thresholds::line_gap_px, 42, 28, 64},
    // Length over width, from which a region is a line.
    {"line_elongation", &Thresholds::line_elongation, 3, 1, 1e3},
    // Log odds against noise. What lies beyond a line's end is its tail from here on. 0 neither
    // follows lines nor measures them on their profile.
    {"tail", &Thresholds::tail, 8, 0, 1e3},
    // Share of `line`. A line that reaches this is followed too, if `tail` is set; else it may add
    // up
    // with others in line. 1 is off.
    {"hint", &Thresholds::hint, 0.4, 0.05, 1},
    // Log odds against noise. Such a hint is a defect if its tails add up to this.
    {"hint_tails", &Thresholds::hint_tails, 16, 1, 1e9},
    // Deviations of a pixel. Pixels this clear beside a speck may be a flaw under it. 0 is off.
    {"covered", &Thresholds::covered, 3, 0, 1e3},
    // Specks a megapixel: the densest dust of a good part, against which groups are weighed.
    {"dust", &Thresholds::dust, 500, 1, 1e6},
    // Minus the log of the chance that such dust gives a row of dots, which is a line. 0 is off.
    {"dots", &Thresholds::dots, 15, 0, 1e6},
    // The same for a cluster of pits, which is an area. 0 is off.
    {"pits", &Thresholds::pits, 15, 0, 1e6},
    // Deviations of a pixel, times pixels. A speck with this much light is a dig. 0 is off.
    {"dig", &Thresholds::dig, 2000, 0, 1e12},
    // The same for a dark speck on a bright ground: dust scatters more light than it blocks.
    {"dark_dig", &Thresholds::dark_dig, 500, 0, 1e12},
}};

// Those that only a smooth ground calls for. A model of any other sets them to 0.
inline constexpr std::array kSmoothGroundThresholds = {"tail", "covered", "dots", "pits"};

constexpr double kMinSensitivity = 0.05, kMaxSensitivity = 10;

// `spot`, `area`, `line`, `hint_tails`, `dots`, `pits` and the digs are already divided by the
// recipe's sensitivity.
struct Options : Thresholds {
  explicit Options(const FieldReader& recipe);

  bool wants(double signed_value) const { return signed_value * polarity >= 0; }

  int polarity;         // 1 for bright defects only, -1 for dark ones only, 0 for both
  double min_contrast;  // grey levels
  double speck_px;      // a shorter defect has no shape to tell
  double stain_px;      // a compact defect this long is an area
  double reach;         // a taught recipe lists candidates that are this many times weaker
  // Times `line`, for lines along x and along y, where a pattern's own edges leave traces.
  std::array<double, 2> axis_lines{1, 1};
};

}  // namespace flawline::detect
