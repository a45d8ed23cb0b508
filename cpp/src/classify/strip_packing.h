// A strip as one block of memory, which a single transfer takes to a device.
#pragma once

#include <cstddef>
#include <cstdint>

#include "classify/strip.h"

namespace flawline::classify {

// Writes the Strip, then what its chosen tiles need, with pointers that hold once the block lies at
// `address`. If the device has the scan's pixels already, `resident` says where; else it has no
// data. Returns the block's size, and with a null `block` does no more.
size_t pack(const Strip& strip, const Rows& resident, uint8_t* block, uintptr_t address);

}  // namespace flawline::classify
