#pragma once

#include <vector>

#ifdef __MINGW32__
#include <pthread.h>

#include <new>
#endif

namespace flawline {

// The calling thread's own T. Pass `[] {}`, whose type sets each call site apart.
template <class T, class Site>
T& per_thread(Site) {
#ifdef __MINGW32__
  // MinGW frees a thread_local's memory before it runs its destructor, and so crashes.
  static const pthread_key_t key = [] {
    pthread_key_t made;
    if (pthread_key_create(&made, [](void* value) { delete static_cast<T*>(value); })) {
      throw std::bad_alloc();
    }
    return made;
  }();
  if (!pthread_getspecific(key) && pthread_setspecific(key, new T)) throw std::bad_alloc();
  return *static_cast<T*>(pthread_getspecific(key));
#else
  thread_local T value;
  return value;
#endif
}

// An empty list that keeps its memory between calls, up to a bound. It lasts until this thread
// passes the same call site again.
template <class T, class Site>
std::vector<T>& scratch(Site site) {
  constexpr size_t kMostBytes = size_t{1} << 20;
  auto& list = per_thread<std::vector<T>>(site);
  if (list.capacity() * sizeof(T) > kMostBytes) list = std::vector<T>();
  list.clear();
  return list;
}

}  // namespace flawline
