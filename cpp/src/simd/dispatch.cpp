#include "simd/dispatch.h"

#include <atomic>
#include <cstdlib>

#include "base/error.h"
#include "simd/local_ops.h"

#if defined(_MSC_VER) && defined(_M_X64)
#include <intrin.h>
#elif defined(__aarch64__) && defined(__linux__)
#include <sys/auxv.h>
#endif

#define FLAWLINE_DECLARE_LEVEL(name)                                                           \
  namespace name {                                                                             \
  extern const DistanceOps kDistanceOps[3];                                                    \
  extern const KernelOps kKernelOps;                                                           \
  extern const SmoOps kSmoOps;                                                                 \
  extern const SamplingOps kSamplingOps;                                                       \
  extern const ResidualOps kResidualOps;                                                       \
  extern const LocalOps kLocalOps;                                                             \
  extern const SurfaceOps kSurfaceOps;                                                         \
  extern const DetectOps kDetectOps;                                                           \
  constexpr Level kLevel{#name,         kDistanceOps, &kKernelOps,  &kSmoOps,   &kSamplingOps, \
                         &kResidualOps, &kLocalOps,   &kSurfaceOps, &kDetectOps};              \
  }

namespace flawline::simd {

FLAWLINE_DECLARE_LEVEL(baseline)
#if defined(__x86_64__) || defined(_M_X64)
FLAWLINE_DECLARE_LEVEL(avx2)
FLAWLINE_DECLARE_LEVEL(avx512)
#else
FLAWLINE_DECLARE_LEVEL(neon)
#endif

namespace {

std::vector<Level> supported_levels() {
  std::vector<Level> found{baseline::kLevel};
#if defined(_MSC_VER) && defined(_M_X64)
  int basic[4], extended[4];
  __cpuid(basic, 1);
  __cpuidex(extended, 7, 0);
  const auto all = [](unsigned long long bits, unsigned wanted) {
    return (bits & wanted) == wanted;
  };
  const auto saved = all(basic[2], 1u << 27 | 1u << 12) ? _xgetbv(0) : 0;  // OSXSAVE, FMA
  if (all(saved, 0x06) && all(extended[1], 1u << 5)) found.push_back(avx2::kLevel);
  if (all(saved, 0xE6) && all(extended[1], 0xC0030000) && all(extended[2], 1u << 11)) {
    found.push_back(avx512::kLevel);
  }
#elif defined(__x86_64__)
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
    found.push_back(avx2::kLevel);
  }
  if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
      __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl") &&
      __builtin_cpu_supports("avx512vnni")) {
    found.push_back(avx512::kLevel);
  }
#elif defined(__linux__)
  if (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) found.push_back(neon::kLevel);
#elif defined(__APPLE__)
  found.push_back(neon::kLevel);
#endif
  return found;
}

const Level& find(const std::string& name, const char* setting) {
  std::string names;
  for (const Level& candidate : levels()) {
    if (name == candidate.name) return candidate;
    names += text(names.empty() ? "" : ", ", candidate.name);
  }
  throw InvalidArgument(text(setting, " is '", name, "', but this CPU runs only: ", names));
}

std::atomic<const Level*> chosen{nullptr};

}  // namespace

const std::vector<Level>& levels() {
  static const std::vector<Level> found = supported_levels();
  return found;
}

const Level& level() {
  if (const Level* current = chosen) return *current;
  const char* forced = std::getenv("FLAWLINE_SIMD");
  return *(chosen = forced && *forced ? &find(forced, "FLAWLINE_SIMD") : &levels().back());
}

void set_level(const std::string& name) { chosen = &find(name, "the SIMD level"); }

}  // namespace flawline::simd
