#include "capi/guard.h"

#include <algorithm>

namespace flawline::capi {
namespace {

// Of a fixed size, so that "out of memory" needs none.
thread_local char message[2048];

flawline_status keep(flawline_status status, const char* what) {
  size_t length = std::min(std::strlen(what), sizeof message - 1);
  while ((what[length] & 0xC0) == 0x80 && length) --length;  // not within a UTF-8 character
  std::memcpy(message, what, length);
  message[length] = 0;
  return status;
}

}  // namespace

flawline_status current_failure() noexcept {
  try {
    throw;
  } catch (const OutOfOrder& error) {
    return keep(FLAWLINE_OUT_OF_ORDER, error.what());
  } catch (const InvalidArgument& error) {
    return keep(FLAWLINE_INVALID_ARGUMENT, error.what());
  } catch (const RecipeError& error) {
    return keep(FLAWLINE_BAD_RECIPE, error.what());
  } catch (const FileError& error) {
    return keep(FLAWLINE_FILE_ERROR, error.what());
  } catch (const Cancelled& error) {
    return keep(FLAWLINE_CANCELLED, error.what());
  } catch (const EngineError& error) {
    return keep(FLAWLINE_ENGINE_FAILED, error.what());
  } catch (const std::bad_alloc&) {
    return keep(FLAWLINE_OUT_OF_MEMORY, "there is not enough memory");
  } catch (const std::exception& error) {
    return keep(FLAWLINE_INTERNAL_ERROR, error.what());
  } catch (...) {
    return keep(FLAWLINE_INTERNAL_ERROR, "an unknown exception was thrown");
  }
}

}  // namespace flawline::capi

const char* flawline_last_error(void) { return flawline::capi::message; }
