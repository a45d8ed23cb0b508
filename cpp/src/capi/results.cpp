#include <algorithm>

#include "capi/handles.h"

using namespace flawline;
using namespace flawline::capi;

namespace {

// In the order of Verdict.
constexpr int32_t kVerdicts[] = {FLAWLINE_PASS, FLAWLINE_FAIL, FLAWLINE_NOT_INSPECTED};
static_assert(FLAWLINE_CHIP + 1 == kKindNames.size() && FLAWLINE_AREA + 1 == kShapeNames.size());
static_assert(int{FLAWLINE_PIXEL_NOT_INSPECTED} == int(inspect::Status::kNotInspected));
static_assert(int{FLAWLINE_TILE} == classify::kTile && int{FLAWLINE_VIEW} == classify::kView);
static_assert(sizeof(Vec) == 2 * sizeof(double));

template <class Names>
const char* name_in(const Names& names, ptrdiff_t index) {
  return index >= 0 && size_t(index) < names.size() ? names[index] : nullptr;
}

flawline_box box_of(const Box& box) { return {box.x0, box.y0, box.x1, box.y1}; }

const char* or_null(const std::string& name) { return name.empty() ? nullptr : name.c_str(); }

int tile_count(const flawline_result& found, int pixels) {
  return found.inspection.tiles ? divide_up(pixels, classify::kTile) : 0;
}

const inspect::Inspection& with_pixels(const flawline_result* result, size_t count) {
  const inspect::Inspection& done = live(result, "result").inspection;
  const size_t pixels = size_t(done.result.width) * done.result.height;
  require(count == pixels, "count is ", count, ", but the image has ", pixels, " pixels");
  return done;
}

}  // namespace

void flawline::capi::read_defect(const Defect& d, flawline_defect& out) {
  // clang-format off
  out = {out.size, static_cast<int32_t>(d.kind), box_of(d.box),
         d.x, d.y, d.score(), d.contrast, d.angle_deg,
         d.length_px, d.width_px, d.diameter_px, d.area_px,
         d.length_um, d.width_um, d.diameter_um, d.area_um2,
         d.path.empty() ? nullptr : &d.path[0].x,
         d.crop.pixels.empty() ? nullptr : d.crop.pixels.data(),
         static_cast<int32_t>(d.path.size()), d.crop.width, d.crop.height, box_of(d.crop.box),
         d.crop.expected.empty() ? nullptr : d.crop.expected.data(), d.crop.channels,
         static_cast<int32_t>(d.shape), d.rejected,
         d.cell.has_value(), d.cell ? (*d.cell)[0] : 0, d.cell ? (*d.cell)[1] : 0,
         or_null(d.zone), or_null(d.label), d.depth_px, d.edge_distance_px, d.confidence,
         d.depth_um};
  // clang-format on
}

const char* flawline_verdict_name(int32_t verdict) {
  return name_in(kVerdictNames, std::find(kVerdicts, std::end(kVerdicts), verdict) - kVerdicts);
}

const char* flawline_kind_name(int32_t kind) { return name_in(kKindNames, kind); }

const char* flawline_shape_name(int32_t shape) { return name_in(kShapeNames, shape); }

const char* flawline_category_name(int32_t category) {
  return name_in(classify::kCategoryNames, category);
}

flawline_status flawline_result_summary(const flawline_result* result, flawline_summary* summary) {
  return write_struct(summary, "summary", [&](flawline_summary& out) {
    const Result& found = live(result, "result").inspection.result;
    out.verdict = kVerdicts[static_cast<int>(found.verdict)];
    out.reason = found.reason.c_str();
    out.coverage = found.coverage.share();
    out.width = found.width, out.height = found.height;
    out.defect_count = static_cast<int32_t>(found.defects.size());
    out.tile_rows = tile_count(*result, found.height);
    out.tile_columns = tile_count(*result, found.width);
    out.grade = or_null(found.grade);
    out.violation_count = static_cast<int32_t>(found.violations.size());
  });
}

flawline_status flawline_result_defect(const flawline_result* result, int32_t index,
                                       flawline_defect* defect) {
  return write_struct(defect, "defect", [&](flawline_defect& out) {
    read_defect(live(result, "result").inspection.result.defects, index, out);
  });
}

flawline_status flawline_result_violation(const flawline_result* result, int32_t index,
                                          flawline_violation* violation) {
  return write_struct(violation, "violation", [&](flawline_violation& out) {
    const auto& violations = live(result, "result").inspection.result.violations;
    require(index >= 0 && size_t(index) < violations.size(), "there is no violation ", index,
            " among ", violations.size());
    const Violation& found = violations[index];
    out.fails = found.fails;
    out.rule = found.rule.c_str();
    out.message = found.sentence.c_str();
    out.unit = found.unit.c_str();
    out.grade = or_null(found.grade), out.zone = or_null(found.zone);
    out.measured = found.measured, out.limit = found.limit;
    out.defects = found.defects.data();
    out.defect_count = static_cast<int32_t>(found.defects.size());
  });
}

flawline_status flawline_result_tile(const flawline_result* result, int32_t row, int32_t column,
                                     flawline_tile* tile) {
  return write_struct(tile, "tile", [&](flawline_tile& out) {
    const Result& found = live(result, "result").inspection.result;
    require(row >= 0 && row < tile_count(*result, found.height) && column >= 0 &&
                column < tile_count(*result, found.width),
            "there is no tile in row ", row, " and column ", column);
    const classify::TileIndex index{row, column};
    const auto& tiles = *result->inspection.tiles;
    const auto next = std::partition_point(tiles.begin(), tiles.end(),
                                           [&](const auto& one) { return one.index < index; });
    const classify::NotedTile plain;
    const auto& noted = next != tiles.end() && next->index == index ? *next : plain;
    out.measured = noted.measured;
    out.box = box_of(classify::tile_box(index, found.width, found.height));
    out.probabilities = noted.probabilities.empty() ? nullptr : noted.probabilities.data();
    out.predicted = noted.predicted.data();
    out.predicted_count = static_cast<int32_t>(noted.predicted.size());
    out.review = noted.review;
  });
}

flawline_status flawline_result_score_map(const flawline_result* result, float* scores,
                                          size_t count) {
  return guarded([&] {
    const inspect::Inspection& done = with_pixels(result, count);
    require(done.scores.has_value(),
            "the result has no score map: only an array has one, and a long stream drops it");
    done.scores->render(done.statuses, &given(scores, "scores"));
  });
}

flawline_status flawline_result_status_map(const flawline_result* result, uint8_t* statuses,
                                           size_t count) {
  return guarded([&] {
    const inspect::Inspection& done = with_pixels(result, count);
    inspect::render_statuses(done.statuses, done.result.width, done.result.height,
                             &given(statuses, "statuses"));
  });
}

void flawline_result_free(flawline_result* result) { release(result); }
