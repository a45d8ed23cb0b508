#include "classify/classifier.h"

#include <algorithm>

#include "base/error.h"
#include "base/thread_pool.h"

namespace flawline::classify {
namespace {

constexpr size_t kTilePixels = kTile * kTile;
// A row of tiles comes at once, and the engine must not run dry until the next.
constexpr size_t kMaxWaitingTiles = 128;

void normalise_tile(const simd::SurfaceOps& ops, const Strip& strip, int column, float* tile) {
  const int left = tile_start(column, strip.width), x0 = std::max(left, kRim);
  const int count = std::min(left + kTile, strip.width - kRim) - x0;
  const int y0 = std::max(strip.top, kRim), y1 = std::min(strip.top + kTile, strip.height - kRim);
  if (count <= 0) return;
  const auto flat =
      strip.gain ? simd::FlatField{strip.gain + x0, strip.offset + x0} : simd::FlatField{};
  const auto has_flare = [&](int y) {
    if (!strip.flare) return false;
    const float* row = strip.flare + (y - strip.top) * level_columns(strip.width);
    return std::any_of(row + level_before(x0), row + level_before(x0 + count - 1) + 2,
                       [](float level) { return level > 0; });
  };
  float above[kTile], below[kTile], scale[kTile];
  for (int y = y0; y < y1; ++y) {
    const bool changed = y == y0 || y % (kCell / 2) == 0 || has_flare(y) || has_flare(y - 1);
    for (int k = 0; k < count && changed; ++k) {
      above[k] = level_along(strip, x0 + k, y, 0);
      below[k] = level_along(strip, x0 + k, y, 1);
      scale[k] = scale_at(strip, x0 + k, y);
    }
    float* out = tile + (y - strip.top) * kTile + x0 - left;
    ops.network_row(row_of(strip.pixels, y) + x0 * strip.bits / 8, strip.bits, flat, above, below,
                    level_share(y), scale, count, out);
    if (!strip.ignore.data) continue;
    const uint8_t* ignored = row_of(strip.ignore, y) + x0;
    for (int k = 0; k < count; ++k) out[k] = ignored[k] ? 0 : out[k];
  }
}

}  // namespace

void check_probabilities(const std::vector<float>& values) {
  for (const float value : values) {
    require<EngineError>(value >= 0 && value <= 1, "the network gave ", value, " as a probability");
  }
}

ClassifierQueue::ClassifierQueue(Classifier& classifier, const simd::Level& simd, size_t categories)
    : classifier_(classifier), ops_(*simd.surface), categories_(categories) {
  require(classifier.batch_size() >= 1, "the engine's batch size must be at least 1");
}

ClassifierQueue::~ClassifierQueue() {
  {
    std::lock_guard lock(mutex_);
    closed_ = true;
  }
  changed_.notify_all();
  if (worker_.joinable()) worker_.join();
}

void ClassifierQueue::add(const Strip& strip) {
  const size_t batch = classifier_.batch_size();
  for (int k = 0; k < strip.count; ++k) {
    filling_.reserve(batch * kTilePixels);
    filling_.resize(filling_.size() + kTilePixels);
    normalise_tile(ops_, strip, strip.columns[k], &filling_[filling_.size() - kTilePixels]);
    if (filling_.size() == batch * kTilePixels)
      submit(std::max<size_t>(kMaxWaitingTiles / batch, 2));
  }
}

std::vector<float> ClassifierQueue::finish() {
  submit(0);
  return std::move(probabilities_);
}

void ClassifierQueue::submit(size_t most_waiting) {
  std::unique_lock lock(mutex_);
  if (!filling_.empty()) {
    waiting_.push_back(std::move(filling_));
    filling_.clear();
    if (!worker_.joinable()) worker_ = std::thread([this] { serve(); });
    changed_.notify_all();
  }
  while (!changed_.wait_for(lock, std::chrono::milliseconds(50),
                            [&] { return error_ || waiting_.size() <= most_waiting; })) {
    lock.unlock();
    poll_cancel();
    lock.lock();
  }
  if (error_) std::rethrow_exception(error_);
}

void ClassifierQueue::serve() {
  std::unique_lock lock(mutex_);
  while (!error_) {
    changed_.wait(lock, [&] { return closed_ || !waiting_.empty(); });
    if (closed_) return;
    const std::vector<float>& tiles = waiting_.front();
    const size_t count = tiles.size() / kTilePixels;
    lock.unlock();
    std::vector<float> found(count * categories_, NAN);
    std::exception_ptr error;
    try {
      classifier_.classify(tiles.data(), static_cast<int>(count), found.data());
      check_probabilities(found);
    } catch (...) {
      error = std::current_exception();
    }
    lock.lock();
    error_ = error;
    probabilities_.insert(probabilities_.end(), found.begin(), found.end());
    waiting_.pop_front();
    changed_.notify_all();
  }
}

}  // namespace flawline::classify
