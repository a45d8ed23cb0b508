// What is expected of one scan of an array, section by section.
#pragma once

#include <deque>

#include "array/compared_section.h"
#include "array/model.h"

namespace flawline::array {

class Panel : public inspect::Expectation {
 public:
  Panel(const Model& model, const inspect::HeldRows& rows) : model_(model), rows_(rows) {}

  bool prepare(int band, bool at_end) override;
  void expect(detect::Block& block, inspect::BlockStatuses& statuses) const override;
  float noise(int channel, int x, int y) const override;
  void differences(int channel, int x, int y, float mean, float* pixels) const override;
  float edge_error(int channel, int x, int y, int dx, int dy) const override;
  float expected(int channel, int x, int y) const override;
  bool describe(Defect& defect) const override;
  std::vector<Defect> conclude(Evidence& evidence) override;

 private:
  // The rows of the scan that one section answers for.
  struct Stretch {
    int first, end;
    const inspect::Cause* cause;
    std::optional<Warp> warp;                   // none if the lattice was lost
    int top = 0;                                // the row where the warp's frame starts
    Point first_cell = Point::Zero();           // the lattice position of cell (0, 0)
    std::unique_ptr<ComparedSection> compared;  // of the latest stretches only
  };

  void open_section(int first, int end, bool last);
  ImageView contiguous(const ImageView& ring, int top, int bottom, Buffer<uint8_t>& copy) const;
  Registration register_guide(Frame& guide, int top, int scan_height);
  void number_cells(Stretch& stretch) const;
  const inspect::Cause* doubt(const std::string& why);
  const Stretch& stretch_at(double y) const;
  void add_expected(Crop& crop) const;

  const Model& model_;
  const inspect::HeldRows& rows_;
  std::vector<Stretch> stretches_;
  std::deque<inspect::Cause> causes_;
  Buffer<uint8_t> channel_copies_[kMaxChannels], mask_copy_, joined_mask_;
  bool has_surround_ = false;  // in the latest section
  std::vector<Box> stalls_;    // of the latest section
};

}  // namespace flawline::array
