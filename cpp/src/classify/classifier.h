// The seam between the core and a network.
#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "base/buffer.h"
#include "classify/strip.h"
#include "simd/dispatch.h"

namespace flawline::classify {

// Takes the tiles that the core has picked. One that falls behind makes the stream wait: no tile is
// dropped.
class StripClassifier {
 public:
  virtual ~StripClassifier() = default;
  // What the strip points to lasts only for the call.
  virtual void add(const Strip& strip) = 0;
  // The probabilities of all tiles, in order.
  virtual std::vector<float> finish() = 0;
};

// Throws for NaN, which would otherwise read as "no defects".
void check_probabilities(const std::vector<float>& values);

// An engine only turns tiles into probabilities. It is called on threads of the stream's own.
class Classifier {
 public:
  virtual ~Classifier() = default;
  virtual int batch_size() const = 0;
  // How many calls it takes at once.
  virtual int workers() const { return 1; }
  // From count x kTile x kTile normalised pixels to count x categories probabilities.
  virtual void classify(const float* tiles, int count, float* probabilities) = 0;
};

// Normalises tiles on the CPU, and runs a classifier beside the stream.
class ClassifierQueue : public StripClassifier {
 public:
  ClassifierQueue(Classifier& classifier, const simd::Level& simd, size_t categories);
  ~ClassifierQueue() override;

  void add(const Strip& strip) override;
  std::vector<float> finish() override;

 private:
  struct Batch {
    Buffer<float> tiles;
    size_t first = 0, count = 0;  // of the scan's tiles
  };

  Batch spare_batch();
  void submit(std::vector<Batch>& full, size_t most_unfinished);
  void serve();

  Classifier& classifier_;
  const simd::SurfaceOps& ops_;
  const size_t categories_, batch_size_;
  size_t added_ = 0, unfinished_ = 0;  // tiles
  std::optional<Batch> filling_;
  std::deque<Batch> waiting_;
  std::vector<Batch> spare_;
  std::vector<float> probabilities_;
  std::exception_ptr error_;
  bool closed_ = false;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<std::thread> workers_;
};

}  // namespace flawline::classify
