// Gathers the bins where glass is missing, or extra, into chips.
#pragma once

#include <deque>
#include <map>

#include "base/defect.h"
#include "surface/learned_part.h"

namespace flawline::surface {

// Bins of one row that show ground where the part should be, or the reverse.
struct Run {
  int y, begin, end;
  bool extra;
  float excess;                   // summed: grey levels over what was expected
  float nearest_px, farthest_px;  // from the silhouette; NaN while the part is not placed
  bool is_sure = false;           // some of it lies where no good part has the ground's level
  int64_t patch = 0;              // of those that touch
};

class Chips {
 public:
  explicit Chips(const LearnedPart& part) : part_(part) {}

  // Takes the runs of the next band, row by row.
  void add_band(std::vector<Run> runs);
  // The boxes of bins that chips and their glow cover, from the latest three bands.
  std::vector<Box> covered() const;
  // At the scan's end.
  void finish();
  // Those that have ended above this row of pixels, each given once.
  std::vector<Defect> take(int64_t row);
  // Where the first of those lay that may as well be a reflection, and were not given.
  const std::optional<Vec>& unsure() const { return unsure_; }

 private:
  struct Patch {
    Box box;  // in pixels, like all here
    Moments moments;
    double excess = 0;
    float nearest_px = NAN, farthest_px = NAN;
    bool extra = false, is_sure = false, is_chip = false;
    std::vector<Vec> ends;  // of its runs; only those on the convex hull are kept

    void absorb(const Patch& other);
  };

  void join(int64_t from, int64_t into);
  bool qualifies(const Patch& patch) const;
  Defect measure(const Patch& patch) const;
  int halo_px() const;

  const LearnedPart& part_;
  std::deque<std::vector<Run>> bands_;
  std::map<int64_t, Patch> patches_;     // that those bands' runs belong to
  std::map<int64_t, int64_t> absorbed_;  // into which other, while a band is added
  std::vector<Patch> ended_;
  std::optional<Vec> unsure_;
  int64_t next_patch_ = 0;
};

}  // namespace flawline::surface
