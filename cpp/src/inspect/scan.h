// Inspects one scan as its rows arrive. Each band of rows passes through
//
//   expect -> detect -> measure -> name
//
// and the judge has the evidence at the end. A whole image is a scan whose rows have all come.
#pragma once

#include <atomic>
#include <deque>
#include <functional>
#include <mutex>

#include "classify/labeller.h"
#include "detect/gatherer.h"
#include "detect/linker.h"
#include "inspect/early_crops.h"
#include "inspect/inspector.h"
#include "inspect/score_map.h"

namespace flawline::inspect {

struct Inspection {
  Result result;
  std::vector<StatusPatch> statuses;
  std::optional<ScoreMap> scores;
  std::optional<std::vector<classify::NotedTile>> tiles;  // in the order of their indices
  std::map<std::string, double> readings;
};

struct Health {
  int rows = 0;         // that are inspected so far, which is fewer than were pushed
  double coverage = 0;  // of those
  std::string problem;  // with all of them or with the latest; empty if there is none
};

// For one thread at a time; another gets OutOfOrder. The inspector and the classifier must outlive
// it.
class Scan {
 public:
  Scan(const Inspector& inspector, int width, classify::StripClassifier* classifier,
       classify::Backbone backbone = {});

  // For teaching: `onlooker` is shown the scan after each band, and once more at its end.
  void watch(std::function<void(const classify::Scene&)> onlooker) {
    onlooker_ = std::move(onlooker);
  }

  // Keeps other threads out while it lives. Each call but `offer` must be made under one.
  std::unique_lock<std::mutex> take_turn();

  // Takes a turn for `hand_over`, which gets some rows ready and pushes them. If it fails for any
  // reason, the scan can no longer pass: an error is easily logged and forgotten.
  void offer(const std::function<void()>& hand_over);
  // The rows are copied. If they are refused the scan can go on; after any other failure it is
  // broken.
  void push(const Image& rows, const ImageView& ignore);
  Inspection finish();
  // Inspects a whole scan, in place if it can, instead of push and finish.
  Inspection inspect(const Image& image, const ImageView& ignore);
  // Those that are complete so far. The list only grows.
  const std::deque<Defect>& defects() const { return listed_; }
  Health health() const;

 private:
  void check_open() const;
  void check(const Image& rows, const ImageView& ignore) const;
  void append(const Image& rows, const ImageView& ignore);
  void advance(bool at_end);
  // What the blocks of a band showed.
  struct Findings;
  void inspect_band(int band, bool at_end);
  Findings inspect_blocks(const Box& rows);
  void measure_band(int band, Findings found);
  void crop_early();
  void hand_over_defects();
  void measure(std::vector<detect::Fragments> clusters);
  // Describes what needs no more measuring, and leaves the lines that are still to be followed.
  std::vector<Defect> describe_spots(std::vector<Defect>& defects) const;
  void take(std::vector<Defect>& spots, std::vector<Defect>& lines);
  void start_long_lines();
  void gather(bool at_end);
  // Adds kinds, sizes and crops, while the pixels are in cache. Many threads may call it.
  void describe(std::vector<Defect>& defects) const;
  bool has_room_for_crop(const Defect& defect) const;
  Crop crop_of(const Defect& defect) const;
  int first_held_row() const;
  // Reports them, or has them wait for their labels.
  void name(std::vector<Defect>& defects);
  // Such as a chip or a missing part, which no taught class may dismiss.
  void add_models_own(std::vector<Defect> defects);
  void show_scene(bool is_last);
  void report(std::vector<Defect>& defects);
  void add_doubts();

  const Inspector& inspector_;
  const Needs needs_;
  HeldRows rows_;
  std::unique_ptr<Expectation> expectation_;
  detect::Linker linker_;
  std::optional<detect::Gatherer> gatherer_;
  std::optional<classify::Tiles> tiles_;
  std::optional<classify::Labeller> labeller_;
  std::function<void(const classify::Scene&)> onlooker_;
  Ledger ledger_, latest_band_;
  std::optional<ScoreMap> scores_;
  EarlyCrops early_crops_;
  // Not a vector, whose growth would now and then hold up a push while it moves them all.
  std::deque<Defect> listed_;
  Evidence evidence_;
  int inspected_bands_ = 0;
  size_t unlisted_ = 0, crop_bytes_ = 0;
  bool whole_ = false;
  std::atomic<bool> refused_rows_{false};
  std::mutex mutex_;
  enum class State { kOpen, kBusy, kFinished } state_ = State::kOpen;
};

}  // namespace flawline::inspect
