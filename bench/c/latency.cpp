// Times calls through the C API, and watches the memory. Prints JSON.
// Usage: latency RECIPE IMAGE.pgm CALLS [ROWS]. With ROWS, a call pushes that many to a stream.
#include <algorithm>
#include <chrono>
#include <fstream>
#include <vector>

#include "pgm.h"

namespace {

void check(flawline_status status) {
  if (status != FLAWLINE_OK) fprintf(stderr, "%s\n", flawline_last_error()), exit(2);
}

// On Linux, with pages of 4 kB.
double resident_megabytes() {
  double all = 0, resident = 0;
  std::ifstream("/proc/self/statm") >> all >> resident;
  return resident * 4096 / 1e6;
}

}  // namespace

int main(int argc, char** argv) {
  flawline_image image{};
  if (argc < 4 || !read_pgm(argv[2], &image)) return 2;
  flawline_recipe* recipe;
  flawline_recipe_info info{};
  info.size = sizeof info;
  check(flawline_recipe_load(argv[1], &recipe));
  check(flawline_recipe_describe(recipe, &info));
  flawline_stream* stream = nullptr;
  const int rows = argc > 4 ? atoi(argv[4]) : 0;
  if (rows) check(flawline_stream_open(recipe, image.width, nullptr, &stream));

  std::vector<double> times(atoi(argv[3]));
  double early = 0;
  for (size_t k = 0; k < times.size(); ++k) {
    const auto start = std::chrono::steady_clock::now();
    if (info.type == FLAWLINE_DETECTOR) {
      const flawline_samples one{sizeof one, FLAWLINE_UINT8, image.pixels, image.width,
                                 1,          image.stride};
      double decision;
      check(flawline_score(recipe, &one, nullptr, &decision));
    } else if (stream) {
      flawline_image part = image;
      part.pixels =
          static_cast<const char*>(image.pixels) + k % (image.height / rows) * rows * image.stride;
      part.height = rows;
      check(flawline_stream_push(stream, &part, nullptr, nullptr));
    } else {
      flawline_result* result;
      check(flawline_inspect(recipe, &image, nullptr, nullptr, &result));
      flawline_result_free(result);
    }
    times[k] =
        std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
    if (k == times.size() / 10) early = resident_megabytes();
  }
  const double late = resident_megabytes();
  std::sort(times.begin(), times.end());
  printf(R"({"median": %g, "p99": %g, "max": %g, "early_mb": %g, "late_mb": %g})",
         times[times.size() / 2], times[times.size() * 99 / 100], times.back(), early, late);
}
