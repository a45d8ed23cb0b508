// What every entry point does with its arguments and its errors.
#pragma once

#include <cstring>

#include "base/error.h"
#include "flawline/flawline.h"

namespace flawline::capi {

struct Cancelled : std::runtime_error {
  Cancelled() : std::runtime_error("the call was cancelled") {}
};

// Keeps the message of the exception that is being handled.
flawline_status current_failure() noexcept;

template <class Body>
flawline_status guarded(const Body& body) noexcept {
  try {
    body();
    return FLAWLINE_OK;
  } catch (...) {
    return current_failure();
  }
}

template <class T>
T& given(T* pointer, const char* name) {
  require(pointer != nullptr, name, " is null");
  return *pointer;
}

// For an output handle, which is null unless the call succeeds.
template <class T>
T*& cleared(T** handle, const char* name) {
  return given(handle, name) = nullptr;
}

// All structs still have their first layout, so a shorter one is a mistake. A longer one is from a
// later header.
template <class Struct>
Struct& sized(Struct* value, const char* name) {
  const uint32_t size = given(value, name).size;
  require(size >= sizeof(Struct), "the size field of ", name, " is ", size,
          ", but must be the struct's sizeof, ", sizeof(Struct));
  return *value;
}

// For an output struct, which is zeros unless the call succeeds.
template <class Struct>
Struct& blanked(Struct* value, const char* name) {
  const uint32_t size = sized(value, name).size;
  std::memset(value, 0, sizeof *value);
  value->size = size;
  return *value;
}

// Other languages pass every handle as a bare pointer, so the compiler cannot tell them apart.
template <uint64_t Tag>
struct Tagged {
  static constexpr uint64_t kTag = Tag;
  uint64_t tag = Tag;
};

template <class Handle>
Handle& live(Handle* handle, const char* name) {
  require(given(handle, name).tag == Handle::kTag, name, " is a handle of another type");
  return *handle;
}

template <class Handle>
void release(Handle* handle) noexcept {
  if (handle && handle->tag == Handle::kTag) delete handle;
}

}  // namespace flawline::capi
