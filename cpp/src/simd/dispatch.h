// Chooses among the copies of the hot loops that were compiled per instruction set.
#pragma once

#include <string>
#include <vector>

#include "simd/ops.h"

namespace flawline::simd {

struct LocalOps;

struct Level {
  const char* name;
  const DistanceOps* distance;  // indexed by Arithmetic
  const KernelOps* kernel;
  const SmoOps* smo;
  const SamplingOps* sampling;
  const ResidualOps* residual;
  const LocalOps* local;
  const SurfaceOps* surface;
  const DetectOps* detect;
};

// The levels that this CPU runs, slowest first.
const std::vector<Level>& levels();
// The level last set, else FLAWLINE_SIMD's, else the fastest. Detectors and recipes keep the level
// that they were built with, since their packed data depends on it.
const Level& level();
void set_level(const std::string& name);

}  // namespace flawline::simd
