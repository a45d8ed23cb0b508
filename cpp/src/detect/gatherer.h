// Makes whole defects of those that were measured apart. It follows lines into their tails, joins
// the pieces that this connects, and finds rows and clusters among the specks.
//
// A defect is held until the rows below it can add nothing to it.
#pragma once

#include "detect/dots.h"
#include "detect/tails.h"

namespace flawline::detect {

class Gatherer {
 public:
  // Spots come with their kinds. Lines and clusters get theirs afterwards.
  struct Finished {
    std::vector<Defect> spots, wholes;
  };

  explicit Gatherer(const Options& options) : options_(options), dots_(options) {}

  static bool is_wanted(const Options& options);
  // Whether it takes this for a line, and not for a spot.
  static bool follows(const Defect& defect);

  void add_spot(Defect spot);
  void add_line(Defect line);
  // The start of a line that is not yet complete, while its pixels are at hand. Its tail goes to
  // the whole line, and it is no defect by itself.
  void add_start(Defect line);
  // Once for each band. Lines wait for the unfinished ones in `open` that may continue them.
  Finished advance(const View& view, const std::vector<Box>& open);
  // Small boxes that cover what it holds of lines and clusters between two rows.
  std::vector<Box> held_between(int top, int bottom) const;

 private:
  struct Line {
    Defect defect;
    bool is_start = false;
    int channel = -1;  // once its profile is measured
    Tail front = {}, back = {};
    bool changed = true;
    bool was_hint = false, is_dotted = false;

    void reverse();
    bool is_followed() const { return front.ended && back.ended; }
    bool is_defect() const { return !is_start && defect.score() >= 1; }
  };
  void follow(const View& view, Line& line) const;
  static bool merge(Line& whole, const Line& other);
  void merge_lines();
  void take_out_grids();
  void absorb_spots(const Defect& line);
  void add_cluster(Defect cluster);

  const Options& options_;
  Dots dots_;
  std::vector<Line> lines_;
  std::vector<Defect> spots_, clusters_;
};

}  // namespace flawline::detect
