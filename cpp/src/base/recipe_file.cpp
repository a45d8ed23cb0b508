#include "base/recipe_file.h"

#include <algorithm>
#include <array>
#include <cerrno>
#include <chrono>
#include <cstdio>
#include <cstring>
#include <memory>
#include <random>
#include <thread>

#ifdef _WIN32
#include <io.h>
#else
#include <unistd.h>
#endif

namespace flawline {
namespace {

namespace fs = std::filesystem;

constexpr char kMagic[] = "FLAWLINE";
constexpr size_t kMagicBytes = 8, kSizeOffset = 12, kHeaderBytes = 24, kChecksumBytes = 4;

uint32_t crc32(const uint8_t* data, size_t size) {
  // Eight bytes a step, since a recipe may hold megabytes of weights.
  static const auto tables = [] {
    std::array<std::array<uint32_t, 256>, 8> made{};
    for (uint32_t byte = 0; byte < 256; ++byte) {
      uint32_t value = byte;
      for (auto& table : made) {
        for (int bit = 0; bit < 8; ++bit) value = (value >> 1) ^ (value & 1 ? 0xEDB88320u : 0);
        table[byte] = value;
      }
    }
    return made;
  }();
  uint32_t crc = ~0u;
  for (; size >= 8; data += 8, size -= 8) {
    uint64_t word;
    std::memcpy(&word, data, 8);
    word ^= crc;
    crc = 0;
    for (int k = 0; k < 8; ++k) crc ^= tables[7 - k][(word >> 8 * k) & 255];
  }
  for (; size; --size) crc = (crc >> 8) ^ tables[0][(crc ^ *data++) & 255];
  return ~crc;
}

template <class T>
void put(std::vector<uint8_t>& out, T value) {
  out.resize(out.size() + sizeof value);
  std::memcpy(out.data() + out.size() - sizeof value, &value, sizeof value);
}

struct Cursor {
  const uint8_t* at;
  size_t left;

  const uint8_t* take(size_t count) {
    require<RecipeError>(count <= left, "the recipe is damaged: a field runs past its end");
    left -= count;
    return (at += count) - count;
  }
  template <class T>
  T get() {
    T value;
    std::memcpy(&value, take(sizeof value), sizeof value);
    return value;
  }
};

Field decode_field(Cursor& in) {
  Field field;
  field.type = ElementType{in.get<uint8_t>()};
  require<RecipeError>(field.type <= ElementType::kFloat64, "the recipe holds an unknown type");
  size_t size = element_bytes(field.type);
  field.shape.resize(in.get<uint8_t>());
  for (int64_t& axis : field.shape) {
    axis = in.get<int64_t>();
    require<RecipeError>(axis >= 0 && axis <= INT32_MAX && (!axis || size <= SIZE_MAX / axis),
                         "the recipe is damaged: a field has an impossible shape");
    size *= axis;
  }
  const uint8_t* first = in.take(size);
  field.bytes.assign(first, first + size);
  return field;
}

void check_magic(const uint8_t* data, size_t size) {
  require<RecipeError>(size > 0, "the recipe is empty");
  require<RecipeError>(std::memcmp(data, kMagic, std::min(size, kMagicBytes)) == 0,
                       "this is not a flawline recipe");
}

struct Close {
  void operator()(std::FILE* file) const { std::fclose(file); }
};
using File = std::unique_ptr<std::FILE, Close>;

#ifdef _WIN32
File open(const fs::path& path, bool write) {
  return File(_wfopen(path.c_str(), write ? L"wb" : L"rb"));
}
bool reach_disk(std::FILE* file) { return _commit(_fileno(file)) == 0; }
#else
File open(const fs::path& path, bool write) {
  return File(std::fopen(path.c_str(), write ? "wb" : "rb"));
}
bool reach_disk(std::FILE* file) { return fsync(fileno(file)) == 0; }
#endif

std::error_code last_error() { return {errno, std::generic_category()}; }

std::error_code write_file(const fs::path& path, const std::vector<uint8_t>& bytes) {
  const File file = open(path, true);
  const bool written = file &&
                       std::fwrite(bytes.data(), 1, bytes.size(), file.get()) == bytes.size() &&
                       std::fflush(file.get()) == 0 && reach_disk(file.get());
  return written ? std::error_code() : last_error();
}

// On Windows a virus scanner holds a new file for a moment, and nobody can rename it meanwhile.
void rename_patiently(const fs::path& from, const fs::path& to, std::error_code& error) {
  fs::rename(from, to, error);
#ifdef _WIN32
  constexpr int kLongestPauseMs = 2000;
  for (int ms = 10; error == std::errc::permission_denied && ms <= kLongestPauseMs; ms *= 2) {
    std::this_thread::sleep_for(std::chrono::milliseconds(ms));
    fs::rename(from, to, error);
  }
#endif
}

}  // namespace

std::vector<uint8_t> encode_recipe(const Fields& fields) {
  std::vector<uint8_t> out(kMagic, kMagic + kMagicBytes);
  put(out, kRecipeVersion);
  put(out, uint64_t{0});
  put(out, static_cast<uint32_t>(fields.size()));
  for (const auto& [name, field] : fields) {
    put(out, static_cast<uint32_t>(name.size()));
    out.insert(out.end(), name.begin(), name.end());
    put(out, field.type);
    put(out, static_cast<uint8_t>(field.shape.size()));
    for (const int64_t axis : field.shape) put(out, axis);
    out.insert(out.end(), field.bytes.begin(), field.bytes.end());
  }
  const uint64_t size = out.size() + kChecksumBytes;
  std::memcpy(out.data() + kSizeOffset, &size, sizeof size);
  put(out, crc32(out.data(), out.size()));
  return out;
}

StoredRecipe decode_recipe(const uint8_t* data, size_t size) {
  check_magic(data, size);
  require<RecipeError>(size >= kHeaderBytes + kChecksumBytes, "the recipe is cut off");
  const size_t body = size - kChecksumBytes;
  Cursor in{data + kMagicBytes, body - kMagicBytes};
  const auto version = in.get<uint32_t>();
  require<RecipeError>(version <= kRecipeVersion, "the recipe has format ", version,
                       ", newer than this release's ", kRecipeVersion, ": upgrade flawline");
  const auto declared = in.get<uint64_t>();
  require<RecipeError>(size >= declared, "the recipe is cut off: it has ", size, " of its ",
                       declared, " bytes");
  require<RecipeError>(
      size == declared && crc32(data, body) == Cursor{data + body, kChecksumBytes}.get<uint32_t>(),
      "the recipe was altered or damaged: its checksum does not match");
  Fields fields;
  for (auto count = in.get<uint32_t>(); count; --count) {
    const auto length = in.get<uint32_t>();
    const uint8_t* name = in.take(length);
    fields[std::string(name, name + length)] = decode_field(in);
  }
  return {version, std::move(fields)};
}

void save_recipe(const Fields& fields, const fs::path& path) {
  // Not the recipe's name with more on its end, which could be too long for the file system.
  const fs::path draft = path.parent_path() / text(".", std::random_device()(), ".part");
  std::error_code error = write_file(draft, encode_recipe(fields));
  if (!error) rename_patiently(draft, path, error);
  if (error) {
    std::error_code ignored;
    fs::remove(draft, ignored);
    throw FileError(text("cannot write ", path.u8string(), ": ", error.message()));
  }
}

StoredRecipe load_recipe(const fs::path& path) {
  const auto check = [&](bool done) {
    if (!done) throw FileError(text("cannot read ", path.u8string(), ": ", last_error().message()));
  };
  const File file = open(path, false);
  check(file != nullptr);
  try {
    std::vector<uint8_t> bytes;
    for (size_t step = 1 << 16; !std::feof(file.get()); step *= 2) {
      const size_t held = bytes.size();
      bytes.resize(held + step);
      bytes.resize(held + std::fread(bytes.data() + held, 1, step, file.get()));
      check(!std::ferror(file.get()));
      // At once, in case a scan of gigabytes was given in the recipe's place.
      check_magic(bytes.data(), bytes.size());
    }
    return decode_recipe(bytes.data(), bytes.size());
  } catch (const RecipeError& error) {
    throw RecipeError(text(path.u8string(), ": ", error.what()));
  }
}

}  // namespace flawline
