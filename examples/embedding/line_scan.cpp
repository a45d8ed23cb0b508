// A line-scan loop: pushes each of the grabber's buffers, and reports defects while the part moves.
// The scan may be grey or in colour, and the recipe of either kind.
#include <flawline/flawline.h>
#ifdef WITH_ONNX
#include <flawline/onnx.h>
#endif

#include <algorithm>
#include <memory>
#include <stdexcept>
#include <string>

#include "pgm.h"

namespace {

constexpr int kBufferRows = 100;
constexpr const char* kUsage =
    "usage: line_scan RECIPE SCAN.pgm [ONNX_RUNTIME_LIBRARY [SENSITIVITY]]";

void check(flawline_status status) {
  if (status != FLAWLINE_OK) throw std::runtime_error(flawline_last_error());
}

struct Free {
  void operator()(flawline_recipe* handle) const { flawline_recipe_free(handle); }
  void operator()(flawline_classifier* handle) const { flawline_classifier_free(handle); }
  void operator()(flawline_stream* handle) const { flawline_stream_free(handle); }
  void operator()(flawline_result* handle) const { flawline_result_free(handle); }
  void operator()(void* pixels) const { free(pixels); }
};
template <class T>
using Handle = std::unique_ptr<T, Free>;

// Calls a function whose last argument receives a handle.
template <class T, class Function, class... Arguments>
Handle<T> make(Function function, Arguments... arguments) {
  T* handle;
  check(function(arguments..., &handle));
  return Handle<T>(handle);
}

template <class Struct>
Struct sized() {
  Struct value{};
  value.size = sizeof value;
  return value;
}

Handle<flawline_classifier> classifier_for([[maybe_unused]] const flawline_recipe* recipe,
                                           [[maybe_unused]] const char* library) {
#ifdef WITH_ONNX
  auto info = sized<flawline_recipe_info>();
  check(flawline_recipe_describe(recipe, &info));
  auto onnx = sized<flawline_onnx_options>();
  onnx.library = library;
  if (info.network || info.backbone)
    return make<flawline_classifier>(flawline_onnx_open, recipe, &onnx);
#endif
  return nullptr;
}

void report(const flawline_defect& d) {
  printf("%s %d %d %d %d %.17g %.17g %.17g %.17g\n", flawline_kind_name(d.kind), d.box.x0, d.box.y0,
         d.box.x1, d.box.y1, d.score, d.length_px, d.width_px, d.angle_deg);
}

// Only the finished result says which defects are rejected, since a rule may count them all.
void report_judgement(const flawline_result* result, const flawline_summary& summary) {
  auto defect = sized<flawline_defect>();
  for (int32_t k = 0; k < summary.defect_count; ++k) {
    check(flawline_result_defect(result, k, &defect));
    if (!defect.label) continue;  // only a taught recipe gives one
    printf("label %d %s %.17g %d\n", k, defect.label, defect.confidence, defect.rejected);
  }
  auto violation = sized<flawline_violation>();
  for (int32_t k = 0; k < summary.violation_count; ++k) {
    check(flawline_result_violation(result, k, &violation));
    printf("violation %s:", violation.message);
    for (int32_t n = 0; n < violation.defect_count; ++n) printf(" %u", violation.defects[n]);
    printf("\n");
  }
  if (summary.grade) printf("grade %s\n", summary.grade);
  printf("%s %s\n", flawline_verdict_name(summary.verdict), summary.reason);
}

int inspect(const flawline_recipe* recipe, const flawline_options& options,
            const flawline_image& scan) {
  const auto stream = make<flawline_stream>(flawline_stream_open, recipe, scan.width, &options);
  auto defect = sized<flawline_defect>();
  auto health = sized<flawline_health>();
  int32_t reported = 0, complete = 0;
  bool alarmed = false;
  for (int top = 0; top < scan.height; top += kBufferRows) {
    flawline_image buffer = scan;
    buffer.pixels = static_cast<const char*>(scan.pixels) + top * scan.stride;
    buffer.height = std::min(kBufferRows, scan.height - top);
    check(flawline_stream_push(stream.get(), &buffer, nullptr, &complete));
    for (; reported < complete; report(defect)) {
      check(flawline_stream_defect(stream.get(), reported++, &defect));
    }
    // A dead lamp shows here, long before the verdict.
    check(flawline_stream_health(stream.get(), &health));
    if (*health.problem && !alarmed) fprintf(stderr, "alarm: %s\n", health.problem);
    alarmed |= *health.problem != 0;
  }
  const auto result = make<flawline_result>(flawline_stream_finish, stream.get());
  auto summary = sized<flawline_summary>();
  check(flawline_result_summary(result.get(), &summary));
  for (; reported < summary.defect_count; report(defect)) {
    check(flawline_result_defect(result.get(), reported++, &defect));
  }
  report_judgement(result.get(), summary);
  return summary.verdict == FLAWLINE_PASS ? 0 : summary.verdict == FLAWLINE_FAIL ? 1 : 2;
}

}  // namespace

int main(int argc, char** argv) try {
  flawline_image scan{};
  const Handle<void> pixels(argc >= 3 ? read_pgm(argv[2], &scan) : nullptr);
  if (!pixels) throw std::runtime_error(kUsage);
  auto recipe = make<flawline_recipe>(flawline_recipe_load, argv[1]);
  if (argc > 4)
    recipe =
        make<flawline_recipe>(flawline_recipe_with_sensitivity, recipe.get(), std::stod(argv[4]));
  const auto classifier = classifier_for(recipe.get(), argv[3]);
  auto options = sized<flawline_options>();
  options.classifier = classifier.get();
  return inspect(recipe.get(), options, scan);
} catch (const std::exception& error) {
  fprintf(stderr, "%s\n", error.what());
  return 2;
}
