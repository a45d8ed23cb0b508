// What is expected of glass in one channel. Each band passes through
//
//   cells -> outline, background -> exposure
//
// The background looks a band ahead, so a defect is complete some 600 rows after its end.
#pragma once

#include "surface/exposure.h"
#include "surface/free_layout.h"
#include "surface/rim.h"

namespace flawline::surface {

class Lighting {
 public:
  // The trend needs a full window of rows before the first band.
  static constexpr int kFirstBands = 4;

  // `part` is the layout of a learned part, or null. It must be settled kFirstBands ahead.
  Lighting(const FlatRows& rows, const Layout* part);

  // Whether the rows have come that this band waits for.
  bool can_measure(int band, bool at_end) const;
  // The first part of `prepare`, which leaves the band before as it is for measuring its defects.
  bool measure(int band, bool at_end);
  bool prepare(int band, bool at_end);
  void standardise(const detect::Block& block, int channel) const;
  float noise(int x, int y) const;
  void differences(int x, int y, float mean, float* pixels) const;
  void read_row(int x, int y, int count, float* out) const;
  void send_tiles(int top, const std::vector<int>& columns,
                  classify::StripClassifier& classifier) const;
  void conclude(Evidence& evidence) { exposure_.conclude(evidence); }
  const Exposure& exposure() const { return exposure_; }
  const Exposure::Outlook& outlook() const { return outlook_; }
  const FreeLayout& free_layout() const { return free_layout_; }

 private:
  void settle(int cell_rows);
  float scale_at(int x, int y) const;
  void take_out(const detect::Block& block, float* plane, const std::vector<float>& profile) const;

  FlatRows rows_;
  Cells cells_;
  Outline outline_;
  Background background_;
  Exposure exposure_;
  const Layout* part_;
  FreeLayout free_layout_;
  Rim rim_;
  Exposure::Outlook outlook_;
  int ready_bands_ = 0, judged_bands_ = 0;
};

}  // namespace flawline::surface
