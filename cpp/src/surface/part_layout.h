// Lays a learned part over a scan, band by band, and compares their silhouettes:
//
//   locate -> lay out, compare -> cover the chips
//
// The last step looks a band ahead.
#pragma once

#include <array>

#include "surface/chips.h"
#include "surface/locator.h"

namespace flawline::surface {

class PartLayout : public Layout {
 public:
  // Beyond a band that is to be settled.
  static constexpr int kBandsAhead = Locator::kBandsAhead + 2;

  // `rows` are of the part's guide channel.
  PartLayout(const LearnedPart& part, const FlatRows& rows);

  // Settles the bands up to this one; false if that needs rows that are still to come.
  bool settle(int band, bool at_end);
  Range range(int channel, int x, int y) const override;
  // Adds the distance to the edge. A flake out of the edge itself becomes a chip.
  void describe(Defect& defect) const;
  // The chips that end in the bands up to this one, each given once.
  std::vector<Defect> take_chips(int band) { return chips_.take((band + int64_t{1}) * kBand); }
  std::vector<Defect> conclude(Evidence& evidence);

 private:
  struct Light;
  static constexpr int kHeldBands = kHeldRows / kBand;

  const inspect::Cause* cause_of(Region region) const override;
  void add_band(int band);
  Light measure_light(int band);
  void lay_out(int cell_row, const Pose& pose);
  bool is_in_patch(int x, int y, float level, float reach) const;
  bool is_open_to_ground(int x, int y, float level, float reach) const;
  void compare(int y, const Light& light, std::vector<Run>& runs) const;
  void cover_chips(int band);
  const std::optional<Pose>& pose_at(int y) const { return poses_[y / kBandBins % kHeldBands]; }

  const LearnedPart& part_;
  const FlatRows rows_;
  Locator locator_;
  Chips chips_;
  std::array<std::optional<Pose>, kHeldBands> poses_;
  std::optional<Pose> pose_;  // the latest
  int bands_ = 0, unplaced_rows_ = 0;
  float gain_ = 1;  // of the light, over what was learned
  inspect::Cause unplaced_{inspect::Status::kOutside, ""};
};

}  // namespace flawline::surface
