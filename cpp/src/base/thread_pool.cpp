#include "base/thread_pool.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdlib>
#include <mutex>
#include <thread>
#include <vector>

#include "base/error.h"

#ifdef _WIN32
#include <windows.h>
#else
#include <pthread.h>
#endif
#ifdef __linux__
#include <sched.h>
#endif

namespace flawline {
namespace {

constexpr int kMaxThreads = 1024;
constexpr double kPollSeconds = 0.05;
// Long enough to bridge the serial steps of one call, too short to starve another pool.
constexpr double kSpinSeconds = 100e-6;

std::atomic<int> chosen_threads{0};
thread_local int own_limit = 0;
thread_local CallScope* scope = nullptr;

double now() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

int default_threads() {
  if (const char* setting = std::getenv("FLAWLINE_THREADS"); setting && *setting) {
    char* end = nullptr;
    const long count = std::strtol(setting, &end, 10);
    require(!*end && count >= 1 && count <= kMaxThreads, "FLAWLINE_THREADS is '", setting,
            "', but must be a whole number from 1 to ", kMaxThreads);
    return static_cast<int>(count);
  }
#ifdef __linux__
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) return CPU_COUNT(&allowed);
#endif
  return std::max(1u, std::thread::hardware_concurrency());
}

template <class Done>
void spin_until(const Done& done) {
  const double end = now() + kSpinSeconds;
  while (!done() && now() < end) std::this_thread::yield();
}

struct Job {
  Job(const std::function<void(int)>& task, int count, int seats)
      : task(task), count(count), seats(seats) {}

  void work() {
    try {
      for (int index; (index = next++) < count;) {
        task(index);
        poll_cancel();
      }
    } catch (...) {
      next = count;
      if (!failed.exchange(true)) error = std::current_exception();
    }
  }

  const std::function<void(int)>& task;
  const int count;
  int seats;  // helpers that may still join
  std::atomic<int> next{0}, helpers{0};
  std::atomic<bool> failed{false};
  std::exception_ptr error;
};

class Pool {
 public:
  void run(Job& job) {
    {
      std::lock_guard lock(mutex_);
      for (; workers_ < job.seats; ++workers_) std::thread([this] { serve(); }).detach();
      open_.push_back(&job);
      ++open_count_;
    }
    posted_.notify_all();
    job.work();
    {
      std::lock_guard lock(mutex_);
      close(job);
    }
    const auto alone = [&] { return job.helpers == 0; };
    spin_until(alone);
    std::unique_lock lock(mutex_);
    left_.wait(lock, alone);
  }

 private:
  void close(Job& job) {
    open_.erase(std::remove(open_.begin(), open_.end(), &job), open_.end());
    open_count_ = static_cast<int>(open_.size());
  }

  void serve() {
    for (;;) {
      spin_until([&] { return open_count_ > 0; });
      std::unique_lock lock(mutex_);
      posted_.wait(lock, [&] { return !open_.empty(); });
      Job& job = *open_.front();
      ++job.helpers;
      if (--job.seats == 0) close(job);
      lock.unlock();
      job.work();
      lock.lock();
      close(job);
      --job.helpers;
      left_.notify_all();
    }
  }

  std::mutex mutex_;
  std::condition_variable posted_, left_;
  std::vector<Job*> open_;
  std::atomic<int> open_count_{0};
  int workers_ = 0;
};

// Never destroyed: its workers outlive static destructors, and a forked child, which has no
// workers and perhaps a locked mutex, simply starts another.
Pool& pool() {
  static Pool* current = [] {
#ifdef _WIN32
    HMODULE pinned;  // or FreeLibrary would take the workers' code from under them
    GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_PIN,
                       reinterpret_cast<LPCWSTR>(&chosen_threads), &pinned);
#else
    pthread_atfork(nullptr, nullptr, [] { current = new Pool; });
#endif
    return new Pool;
  }();
  return *current;
}

}  // namespace

int threads() {
  for (const CallScope* level = scope; level; level = level->outer_) {
    if (level->threads_ > 0) return level->threads_;
  }
  if (own_limit > 0) return own_limit;
  if (const int chosen = chosen_threads) return chosen;
  static const int fallback = default_threads();
  return fallback;
}

void set_threads(int count) {
  require(count >= 0 && count <= kMaxThreads, "threads is ", count, ", but must be from 1 to ",
          kMaxThreads, ", or 0 for the default");
  chosen_threads = count;
}

void limit_this_thread(int count) { own_limit = std::min(count, kMaxThreads); }

CallScope::CallScope(int threads, std::function<void()> poll)
    : threads_(std::min(threads, kMaxThreads)),
      poll_(std::move(poll)),
      next_poll_(now() + kPollSeconds),
      outer_(scope) {
  scope = this;
}

CallScope::~CallScope() { scope = outer_; }

void poll_cancel() {
  if (!scope || !scope->poll_ || now() < scope->next_poll_) return;
  scope->poll_();
  scope->next_poll_ = now() + kPollSeconds;
}

void parallel_for(int count, const std::function<void(int)>& task) {
  Job job(task, count, std::min(threads(), count) - 1);
  if (job.seats > 0) {
    pool().run(job);
  } else {
    job.work();
  }
  if (job.error) std::rethrow_exception(job.error);
}

}  // namespace flawline
