// Inspects one scan as its rows arrive. Each band passes through:
//
//   cells -> outline, background -> exposure, detection -> linking -> measurement -> tiles
//
// The background looks a band ahead, so a defect is complete some 600 rows after its end.
#pragma once

#include "surface/exposure.h"
#include "surface/linker.h"
#include "surface/tiles.h"

namespace flawline::surface {

struct Inspection {
  Result result;
  std::vector<NotedTile> tiles;
  double dark_share = 0, noise = 0;  // for learning
};

// For one thread at a time. The recipe and the classifier must outlive it.
class Stream {
 public:
  Stream(const Recipe& recipe, int width, StripClassifier* classifier);

  // The rows are copied. Bad arguments change nothing; after any other failure the stream is
  // broken.
  void push(const ImageView& rows, const ImageView& ignore);
  // Those that are complete so far. The list only grows.
  const std::vector<Defect>& defects() const { return evidence_.defects; }
  // A doubt bars a pass.
  Inspection finish(const std::string& doubt = "");
  // Inspects a whole scan in place, instead of push and finish.
  Inspection inspect(const ImageView& image, const ImageView& ignore);

 private:
  void check_open() const;
  void advance(bool at_end);
  void inspect_band(int band);
  void measure(std::vector<Fragments> clusters);
  void report(std::vector<Defect>& defects);
  // Adds sizes and the crop, while the pixels are in cache. Many threads may call it.
  void describe(Defect& defect) const;
  bool has_room_for_crop(const Defect& defect) const;
  Crop crop_of(const Defect& defect) const;

  const Recipe& recipe_;
  Scan scan_;
  Cells cells_;
  Outline outline_;
  Background background_;
  Exposure exposure_;
  Linker linker_;
  Tiles tiles_;
  Evidence evidence_;
  int inspected_bands_ = 0;
  size_t unlisted_ = 0, crop_bytes_ = 0;
  enum class State { kOpen, kBusy, kFinished } state_ = State::kOpen;
};

}  // namespace flawline::surface
