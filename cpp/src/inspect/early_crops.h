// A cluster is measured once it has ended. In dense dust, or beside a scratch down the whole scan,
// its first rows are gone by then. So the spots of such a cluster have their crops taken early.
#pragma once

#include <deque>

#include "detect/fragments.h"

namespace flawline::inspect {

class EarlyCrops {
 public:
  // Takes the crops of the spots among one band's bins. Bands come in order.
  void add(std::vector<detect::SpotBin> bins, const std::vector<ImageView>& channels,
           int first_row);
  void clear() { crops_.clear(), bytes_ = 0; }
  // That of the spot which lies nearest to a defect's centre; empty if none shows any of it.
  Crop of(const Defect& defect) const;

 private:
  std::deque<Crop> crops_;  // in the order of their first rows
  size_t bytes_ = 0;
};

}  // namespace flawline::inspect
