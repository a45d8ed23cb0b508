#pragma once

#include <algorithm>
#include <functional>

namespace flawline {

// The most threads that a call may use: the innermost CallScope's, else limit_this_thread's, else
// set_threads', else FLAWLINE_THREADS, else the cores that the process may run on.
int threads();
// Zero restores the default.
void set_threads(int count);
void limit_this_thread(int count);

// Settings for the calls that this thread makes while the scope lives. `poll` runs on this thread
// a few times a second during long work, and cancels the work by throwing.
class CallScope {
 public:
  CallScope(int threads, std::function<void()> poll);
  ~CallScope();
  CallScope(const CallScope&) = delete;
  CallScope& operator=(const CallScope&) = delete;

 private:
  friend int threads();
  friend void poll_cancel();
  int threads_;
  std::function<void()> poll_;
  double next_poll_;
  CallScope* outer_;
};

void poll_cancel();

// Runs task(0) to task(count - 1) and rethrows the first exception. The caller works too, so calls
// may nest, come from many threads, or follow a fork. Nested calls share the outermost's threads.
void parallel_for(int count, const std::function<void(int)>& task);

// The same for many small items: runs task(begin, end) for stretches of `grain` of them.
template <class Task>
void parallel_ranges(size_t count, size_t grain, const Task& task) {
  if (count <= grain) return task(size_t{0}, count);
  parallel_for(static_cast<int>((count + grain - 1) / grain),
               [&](size_t k) { task(k * grain, std::min((k + 1) * grain, count)); });
}

}  // namespace flawline
