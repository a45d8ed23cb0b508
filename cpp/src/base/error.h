#pragma once

#include <locale>
#include <sstream>
#include <stdexcept>
#include <string>

namespace flawline {

// The caller's arguments break a rule.
struct InvalidArgument : std::invalid_argument {
  using std::invalid_argument::invalid_argument;
};

// A stream is used when it is finished or broken, or by two threads at once.
struct OutOfOrder : InvalidArgument {
  using InvalidArgument::InvalidArgument;
};

// The network failed, or gave what is no probability.
struct EngineError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// A recipe is cut off, altered, inconsistent or from a newer release.
struct RecipeError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct FileError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Joins the parts of a message, whatever the host's locale.
template <class... Parts>
std::string text(const Parts&... parts) {
  std::ostringstream stream;
  stream.imbue(std::locale::classic());
  stream.precision(4);
  (stream << ... << parts);
  return stream.str();
}

template <class Error = InvalidArgument, class... Parts>
void require(bool holds, const Parts&... message) {
  if (!holds) throw Error(text(message...));
}

}  // namespace flawline
