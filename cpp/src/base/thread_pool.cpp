#include "base/thread_pool.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdlib>
#include <mutex>
#include <thread>
#include <utility>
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

struct Job;
thread_local Job* current_job = nullptr;  // whose task this thread runs

// A job that a task starts is its job's child. A family has as many threads as its root may use.
struct Job {
  Job(const std::function<void(int)>& task, int count)
      : task(task),
        count(count),
        parent(current_job),
        root(parent ? parent->root : *this),
        threads(flawline::threads()),
        seats(threads - 1) {}

  void work() {
    Job* const outer = std::exchange(current_job, this);
    try {
      for (int index; (index = next++) < count;) {
        task(index);
        poll_cancel();
      }
    } catch (...) {
      next = count;
      if (!failed.exchange(true)) error = std::current_exception();
    }
    current_job = outer;
  }

  bool descends_from(const Job& other) const {
    return parent && (parent == &other || parent->descends_from(other));
  }

  const std::function<void(int)>& task;
  const int count;
  Job *const parent, &root;
  const int threads;
  int seats;  // of a root: workers that may still join its family
  std::atomic<int> next{0}, helpers{0};
  std::atomic<bool> failed{false};
  std::exception_ptr error;
};

class Pool {
 public:
  void run(Job& job) {
    std::unique_lock lock(mutex_);
    for (; workers_ < job.threads - 1; ++workers_) std::thread([this] { serve(); }).detach();
    open_.push_back(&job);
    announce(lock);
    job.work();
    lock.lock();
    close(job);
    // While others finish its tasks, the caller helps with the jobs that those start.
    while (job.helpers > 0) {
      Job* child = find([&](const Job& other) { return other.descends_from(job); });
      child ? help(*child, lock) : await_news(lock);
    }
  }

 private:
  using Lock = std::unique_lock<std::mutex>;

  template <class Test>
  Job* find(const Test& suits) const {
    const auto is_wanted = [&](const Job* job) { return job->next < job->count && suits(*job); };
    const auto found = std::find_if(open_.rbegin(), open_.rend(), is_wanted);
    return found == open_.rend() ? nullptr : *found;
  }

  void close(Job& job) { open_.erase(std::remove(open_.begin(), open_.end(), &job), open_.end()); }

  // Unlocks.
  void announce(Lock& lock) {
    ++news_;
    lock.unlock();
    changed_.notify_all();
  }

  void await_news(Lock& lock) {
    const auto has_changed = [&, known = news_.load()] { return news_ != known; };
    lock.unlock();
    spin_until(has_changed);
    lock.lock();
    changed_.wait(lock, has_changed);
  }

  void help(Job& job, Lock& lock, int seats = 0) {
    ++job.helpers, job.root.seats -= seats;
    lock.unlock();
    job.work();
    lock.lock();
    job.root.seats += seats;
    if (--job.helpers > 0) return;
    announce(lock);
    lock.lock();
  }

  void serve() {
    for (Lock lock(mutex_);;) {
      if (Job* job = find([](const Job& other) { return other.root.seats > 0; })) {
        help(*job, lock, 1);
      } else {
        await_news(lock);
      }
    }
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<Job*> open_;
  std::atomic<unsigned> news_{0};  // counts the jobs that were posted or left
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
  if (current_job) return current_job->threads;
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
  Job job(task, count);
  if (job.threads > 1 && count > 1) {
    pool().run(job);
  } else {
    job.work();
  }
  if (job.error) std::rethrow_exception(job.error);
}

}  // namespace flawline
