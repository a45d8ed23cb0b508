// Finds the fragments of defects in one block of a band.
//
// It works on 2 x 2 bins, in deviations of their noise. Spots come from a 3 x 3 filter. Lines come
// from sums of 15 bins in 16 directions, clipped so that dust counts for little. Real noise is
// correlated, so each filter's deviation is measured in the block, with white noise as the floor.
#pragma once

#include "surface/background.h"
#include "surface/fragments.h"

namespace flawline::surface {

struct BlockFindings {
  Fragments fragments;
  std::vector<Defect> defects;  // small spots that lie apart from all else, already measured
};

BlockFindings detect_block(const Scan& scan, const Background& background, int band, int block);

}  // namespace flawline::surface
