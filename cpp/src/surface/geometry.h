// The sizes, in pixels, into which a scan is divided. Work is cut along these lines only, so that
// results depend neither on how rows are pushed nor on the number of threads.
#pragma once

namespace flawline::surface {

constexpr int kCell = 16;      // has one background level
constexpr int kPatch = 128;    // has one noise level
constexpr int kBand = 256;     // rows that are processed together
constexpr int kBlock = 512;    // columns of a band that one task takes
constexpr int kLinkCell = 32;  // fragments in touching link cells are analysed together
constexpr int kTile = 224;

}  // namespace flawline::surface
