// The stage "expect": what a good part looks like. It is all that one inspector has over another.
#pragma once

#include <functional>
#include <map>
#include <memory>

#include "classify/tiles.h"
#include "classify/views.h"
#include "detect/block.h"
#include "inspect/held_rows.h"
#include "inspect/statuses.h"

namespace flawline::inspect {

// What a model expects of one scan. What it gives must not depend on how many rows have come
// beyond those that it waits for. Its const functions are called from many threads at once.
class Expectation : public detect::GreyLevels,
                    public classify::TileSource,
                    public classify::GoodPicture {
 public:
  // Gets ready for the next band; false if that needs rows that are still to come.
  virtual bool prepare(int band, bool at_end) = 0;
  // Some of what `prepare` will do for this band, to run beside the measuring of the one before.
  // It changes nothing that the functions below give for that one. Empty if there is no such work.
  virtual std::function<void()> work_ahead(int /*band*/, bool /*at_end*/) { return {}; }
  // Fills a block of that band, and paints the status of its pixels.
  virtual void expect(detect::Block& block, BlockStatuses& statuses) const = 0;
  // Adds what only the model knows of a defect. False if it is the camera's doing, and no defect.
  virtual bool describe(Defect& defect) const = 0;
  // After each band: the defects that are no deviation of pixels, such as missing glass.
  virtual std::vector<Defect> take_defects(int /*band*/) { return {}; }
  // At the scan's end: the last of those, and what else it knows of the whole.
  virtual std::vector<Defect> conclude(Evidence& evidence) = 0;
  // Figures of the whole scan, for learning.
  virtual std::map<std::string, double> readings() const { return {}; }
};

// The images that a model takes, where zero is any; and the rows that it needs at hand.
struct Needs {
  int width = 0, bits = 0, channels = 0;
  int rows_ahead = 0;   // from the first of the band that is inspected, that band included
  int rows_behind = 0;  // before that band
};

// Immutable, so one serves many scans.
class Model {
 public:
  virtual ~Model() = default;
  virtual Needs needs() const = 0;
  virtual bool gives_response() const = 0;
  // Called once the first rows are held.
  virtual std::unique_ptr<Expectation> open(const HeldRows& rows) const = 0;
};

}  // namespace flawline::inspect
