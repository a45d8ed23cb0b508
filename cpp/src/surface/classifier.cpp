#include "surface/classifier.h"

#include "base/error.h"
#include "base/thread_pool.h"
#include "surface/geometry.h"

namespace flawline::surface {
namespace {

constexpr size_t kTilePixels = kTile * kTile;
// A row of tiles comes at once, and the engine must not run dry until the next.
constexpr size_t kMaxWaitingTiles = 128;

}  // namespace

ClassifierQueue::ClassifierQueue(Classifier& classifier, int categories)
    : classifier_(classifier), categories_(categories) {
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

float* ClassifierQueue::next_tile() {
  const size_t batch = classifier_.batch_size();
  if (filling_.size() == batch * kTilePixels) submit(std::max<size_t>(kMaxWaitingTiles / batch, 2));
  filling_.reserve(batch * kTilePixels);
  filling_.resize(filling_.size() + kTilePixels);
  return &filling_[filling_.size() - kTilePixels];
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
      for (const float value : found) {
        require<std::runtime_error>(value >= 0 && value <= 1, "the network gave ", value,
                                    " as a probability");
      }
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

}  // namespace flawline::surface
