#include "classify/classifier.h"

#include <algorithm>
#include <chrono>
#include <utility>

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
  std::fill_n(tile, kTilePixels, 0.0f);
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
    : classifier_(classifier),
      ops_(*simd.surface),
      categories_(categories),
      batch_size_(classifier.batch_size()) {
  require(classifier.batch_size() >= 1, "the engine's batch size must be at least 1");
}

ClassifierQueue::~ClassifierQueue() {
  {
    std::lock_guard lock(mutex_);
    closed_ = true;
  }
  changed_.notify_all();
  for (std::thread& worker : workers_) worker.join();
}

ClassifierQueue::Batch ClassifierQueue::spare_batch() {
  std::lock_guard lock(mutex_);
  Batch batch;
  if (!spare_.empty()) batch = std::move(spare_.back()), spare_.pop_back();
  batch.tiles.reserve(batch_size_ * kTilePixels);
  batch.first = added_, batch.count = 0;
  return batch;
}

void ClassifierQueue::add(const Strip& strip) {
  std::vector<Batch> full;
  std::vector<float*> places;
  for (int k = 0; k < strip.count; ++k, ++added_) {
    if (!filling_) filling_ = spare_batch();
    places.push_back(filling_->tiles.data() + filling_->count++ * kTilePixels);
    if (filling_->count == batch_size_) full.push_back(*std::exchange(filling_, std::nullopt));
  }
  parallel_for(strip.count,
               [&](int k) { normalise_tile(ops_, strip, strip.columns[k], places[k]); });
  submit(full, std::max(kMaxWaitingTiles, 2 * batch_size_));
}

std::vector<float> ClassifierQueue::finish() {
  std::vector<Batch> last;
  if (filling_) last.push_back(*std::exchange(filling_, std::nullopt));
  submit(last, 0);
  return std::move(probabilities_);
}

void ClassifierQueue::submit(std::vector<Batch>& full, size_t most_unfinished) {
  std::unique_lock lock(mutex_);
  for (Batch& batch : full) {
    unfinished_ += batch.count;
    probabilities_.resize((batch.first + batch.count) * categories_, NAN);
    waiting_.push_back(std::move(batch));
    if (int(workers_.size()) < classifier_.workers()) workers_.emplace_back([this] { serve(); });
  }
  changed_.notify_all();
  while (!changed_.wait_for(lock, std::chrono::milliseconds(50),
                            [&] { return error_ || unfinished_ <= most_unfinished; })) {
    lock.unlock();
    poll_cancel();
    lock.lock();
  }
  if (error_) std::rethrow_exception(error_);
}

void ClassifierQueue::serve() {
  std::unique_lock lock(mutex_);
  for (;;) {
    changed_.wait(lock, [&] { return closed_ || error_ || !waiting_.empty(); });
    if (closed_ || error_) return;
    Batch batch = std::move(waiting_.front());
    waiting_.pop_front();
    lock.unlock();
    std::vector<float> found(batch.count * categories_, NAN);
    std::exception_ptr error;
    try {
      classifier_.classify(batch.tiles.data(), static_cast<int>(batch.count), found.data());
      check_probabilities(found);
    } catch (...) {
      error = std::current_exception();
    }
    lock.lock();
    if (!error_) error_ = error;
    std::copy(found.begin(), found.end(), probabilities_.begin() + batch.first * categories_);
    unfinished_ -= batch.count;
    spare_.push_back(std::move(batch));
    changed_.notify_all();
  }
}

}  // namespace flawline::classify
