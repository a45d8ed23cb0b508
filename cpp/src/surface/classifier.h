// The seam between the core and a network.
#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>
#include <vector>

namespace flawline::surface {

// An engine only turns tiles into probabilities. It is called on a thread of the stream's own.
class Classifier {
 public:
  virtual ~Classifier() = default;
  virtual int batch_size() const = 0;
  // From count x kTile x kTile normalised pixels to count x categories probabilities.
  virtual void classify(const float* tiles, int count, float* probabilities) = 0;
};

// Runs a classifier beside the stream. When it falls behind, the stream waits: no tile is dropped.
class ClassifierQueue {
 public:
  ClassifierQueue(Classifier& classifier, int categories);
  ~ClassifierQueue();

  // Room for the next tile's pixels, to be filled before the next call.
  float* next_tile();
  // The probabilities of all tiles, in order.
  std::vector<float> finish();

 private:
  void submit(size_t most_waiting);
  void serve();

  Classifier& classifier_;
  const int categories_;
  std::vector<float> filling_, probabilities_;
  std::deque<std::vector<float>> waiting_;  // the first is being classified
  std::exception_ptr error_;
  bool closed_ = false;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::thread worker_;
};

}  // namespace flawline::surface
