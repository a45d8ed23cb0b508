#include "classify/strip_packing.h"

#include <algorithm>
#include <cstring>

#include "base/buffer.h"
#include "base/thread_pool.h"

namespace flawline::classify {

size_t pack(const Strip& strip, const Rows& resident, uint8_t* block, uintptr_t address) {
  size_t size = sizeof strip;
  const auto reserve = [&](size_t bytes) {
    const size_t start = round_up<size_t>(size, 64);
    size = start + bytes;
    return start;
  };
  const auto move_values = [&](auto*& values, size_t count) {
    if (!values) return;
    const size_t start = reserve(count * sizeof *values);
    if (block) std::memcpy(block + start, values, count * sizeof *values);
    values = reinterpret_cast<std::remove_reference_t<decltype(values)>>(address + start);
  };
  const auto move_tiles = [&](Rows Strip::* plane, size_t pixel_bytes) -> Rows {
    if (!(strip.*plane).data) return {};
    const int rows = std::min(kTile, strip.height - strip.top);
    const size_t tile_bytes = std::min(kTile, strip.width) * pixel_bytes;
    const size_t stride = strip.count * tile_bytes, start = reserve(rows * stride);
    // Fewer bytes than this are not worth waking a thread for.
    constexpr size_t kTaskBytes = 1 << 17;
    const int task_rows = static_cast<int>(divide_up(kTaskBytes, stride));
    parallel_for(block ? divide_up(rows, task_rows) : 0, [&](int task) {
      for (int y = task * task_rows; y < std::min(rows, (task + 1) * task_rows); ++y) {
        for (int k = 0; k < strip.count; ++k) {
          const uint8_t* row = row_of(for_tile(strip, k).*plane, strip.top + y);
          std::memcpy(block + start + y * stride + k * tile_bytes,
                      row + tile_start(strip.columns[k], strip.width) * pixel_bytes, tile_bytes);
        }
      }
    });
    const auto* moved = reinterpret_cast<const uint8_t*>(address + start);
    return {moved, static_cast<long long>(stride), strip.top, -1, true};
  };
  Strip moved = strip;
  move_values(moved.columns, strip.count);
  move_values(moved.gain, strip.width);
  move_values(moved.offset, strip.width);
  move_values(moved.levels, kLevelRows * level_columns(strip.width));
  move_values(moved.scales, kLevelRows * level_columns(strip.width));
  move_values(moved.flare, kTile * level_columns(strip.width));
  moved.ignore = move_tiles(&Strip::ignore, 1);
  moved.pixels = resident.data ? resident : move_tiles(&Strip::pixels, strip.bits / 8);
  if (block) std::memcpy(block, &moved, sizeof moved);
  return size;
}

}  // namespace flawline::classify
