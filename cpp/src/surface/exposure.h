// Gives each cell its status: inspected, beside the part, or taken in implausible light.
#pragma once

#include "surface/lamp.h"
#include "surface/row_watch.h"
#include "surface/shading.h"

namespace flawline::surface {

class Exposure {
 public:
  Exposure(const FlatRows& rows, const Cells& cells, const Outline& outline,
           const Background& background);

  // Judges the next band. What follows is of the latest.
  void add_band(int band);
  // False if the scan lacks the column pattern that the calibration takes out.
  bool columns_match() const { return columns_match_; }
  // Paints the cells that lie outside the part; or else those that were not inspected.
  void paint(const Box& block, bool outside, inspect::BlockStatuses& statuses) const;

  // What describing that band's defects takes.
  struct Outlook {
    double noise = 0;            // the mean so far
    bool bright_ground = false;  // dust then shows by its shadow
    std::vector<RowWatch::Run> black_rows;

    // Whether a defect is nothing but unlit rows.
    bool explains(const Defect& defect) const { return RowWatch::explains(black_rows, defect); }
  };
  Outlook outlook() const {
    return {mean_noise(), is_bright(latest_level_), row_watch_.black_rows()};
  }

  // Adds what bars a pass whatever the coverage, and what the lamp did.
  void conclude(Evidence& evidence);
  // Of the whole scan, for learning.
  double dark_share() const { return wanted_px_ > 0 ? dark_px_ / wanted_px_ : 0; }
  double mean_noise() const { return noise_px_ > 0 ? noise_sum_ / noise_px_ : 0; }
  double dusty_share() const { return noise_px_ > 0 ? dusty_px_ / noise_px_ : 0; }
  double unevenness() const { return std::max(background_.unevenness(), lamp_.unevenness()); }

 private:
  // The cells of a patch that lie on the part.
  struct Patch {
    int pixels = 0;
    float level = 0, noise = 0;
    bool dusty = false, compressed = false;
  };
  template <class Visit>
  void for_each_cell(int top, int left, const Visit& visit);
  Patch measure_patch(int top, int left);
  bool is_bright(float level) const;
  const inspect::Cause* unlike_learned(const Patch& patch) const;
  const inspect::Cause* implausible(const Patch& patch) const;
  bool shows_column_pattern(int band) const;
  void judge_patches(int band);
  void review_darkness();

  const FlatRows& rows_;
  const Cells& cells_;
  const Outline& outline_;
  const Background& background_;
  // What the calibration expects each column to differ from its neighbours by.
  std::vector<float> column_pattern_;
  Lamp lamp_;
  RowWatch row_watch_;
  Shading shading_;
  inspect::Cause dark_, dim_;
  std::vector<const inspect::Cause*> grave_;  // each bars a pass, however few pixels it has
  float latest_level_ = 0;
  bool columns_match_ = true;
  std::vector<const inspect::Cause*> causes_;  // of the band's cells; null where all is well
  bool has_causes_ = true;                     // false if all are null
  double wanted_px_ = 0, dark_px_ = 0, noise_sum_ = 0, noise_px_ = 0, dusty_px_ = 0;
};

}  // namespace flawline::surface
