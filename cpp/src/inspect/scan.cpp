#include "inspect/scan.h"

#include <utility>

#include "base/move_if.h"
#include "base/thread_pool.h"
#include "classify/kinds.h"
#include "detect/candidates.h"
#include "detect/cluster.h"
#include "detect/spots.h"
#include "detect/tracing.h"
#include "judge/edges.h"

namespace flawline::inspect {
namespace {

using detect::kBand;
using detect::kBlock;

constexpr int kMaxWidth = 1 << 20, kMaxHeight = 1 << 30;
// Rows behind the band being inspected that are held for crops and tiles.
constexpr int kCropRows = 1024;
// Tiles wait this many rows, so that all but long defects are measured before tiles are picked.
constexpr int kTileLag = 256;
// Bytes. They bound the memory of a scan, whatever its length.
constexpr size_t kCropBudget = size_t{48} << 20, kSpeckCropBudget = size_t{8} << 20;
constexpr size_t kScoreBudget = size_t{32} << 20;
constexpr const char* kRefused = "some rows were refused";

int checked_width(const Inspector& inspector, int width) {
  require(width >= 1 && width <= kMaxWidth, "the width is ", width, ", but must be from 1 to ",
          kMaxWidth);
  const int learned = inspector.model->needs().width;
  require(!learned || width == learned, "the scan is ", width,
          " pixels wide, but the recipe was learned from scans of ", learned);
  require(!inspector.mask || width == inspector.mask->width(), "the image is ", width,
          " pixels wide, but the recipe's mask is ", inspector.mask ? inspector.mask->width() : 0);
  return width;
}

// Specks and dismissed candidates, which must not crowd out what matters more.
bool is_minor(const Defect& defect) {
  return defect.label == kNuisance ||
         (defect.kind == Kind::kSpeck && std::isnan(defect.confidence));
}

}  // namespace

Scan::Scan(const Inspector& inspector, int width, classify::StripClassifier* classifier,
           classify::Backbone backbone)
    : inspector_(inspector),
      needs_(inspector.model->needs()),
      rows_(checked_width(inspector, width),
            needs_.rows_ahead + std::max(needs_.rows_behind, kCropRows),
            inspector.mask ? &*inspector.mask : nullptr),
      linker_(width) {
  const bool has_network = !inspector.categories().empty();
  require(has_network == (classifier != nullptr),
          has_network ? "the recipe holds a network, so it needs an engine to run it"
                      : "the recipe holds no network for the engine to run");
  if (detect::Gatherer::is_wanted(inspector.detection)) gatherer_.emplace(inspector.detection);
  if (inspector.tiling) tiles_.emplace(*inspector.tiling, classifier);
  if (inspector.taught) labeller_.emplace(*inspector.taught, std::move(backbone));
  if (inspector.model->gives_response()) scores_.emplace();
}

std::unique_lock<std::mutex> Scan::take_turn() {
  std::unique_lock lock(mutex_, std::try_to_lock);
  require<OutOfOrder>(lock.owns_lock(), "another thread is using this scan");
  return lock;
}

void Scan::check_open() const {
  require<OutOfOrder>(state_ != State::kFinished, "the scan is already finished");
  require<OutOfOrder>(state_ != State::kBusy,
                      "the scan was interrupted or failed, and cannot go on");
}

void Scan::check(const Image& rows, const ImageView& ignore) const {
  const ImageView& first = rows.first;
  require(first.width == rows_.width(), "the rows are ", first.width,
          " pixels wide, but the scan is ", rows_.width());
  require(rows.channels >= 1 && rows.channels <= kMaxChannels, "the image has ", rows.channels,
          " channels, but may have 1 to ", kMaxChannels);
  if (rows_.height()) {
    require(first.bits == rows_.channels()[0].bits, "the rows are ", first.bits,
            "-bit, but the earlier ones were ", rows_.channels()[0].bits, "-bit");
    require(size_t(rows.channels) == rows_.channels().size(), "the rows have ", rows.channels,
            " channels, but the earlier ones had ", rows_.channels().size());
  }
  // No conversion would be safe: 16-bit files hold 10, 12, 14 or 16 bits of signal.
  require(!needs_.bits || first.bits == needs_.bits, "the image is ", first.bits,
          "-bit, but the recipe was learned from ", needs_.bits, "-bit images");
  require(!needs_.channels || rows.channels == needs_.channels, "the image has ", rows.channels,
          rows.channels == 1 ? " channel" : " channels",
          ", but the recipe was learned from images with ", needs_.channels);
  require(first.height < kMaxHeight - rows_.height(), "a scan can have at most ", kMaxHeight,
          " rows");
  check_mask(ignore, first);
  if (const auto& mask = inspector_.mask; mask && !mask->is_endless()) {
    const int height = rows_.height() + first.height;
    require(whole_ ? height == mask->height() : height <= mask->height(), "the image has ", height,
            " rows, but the recipe's mask has ", mask->height());
  }
}

void Scan::offer(const std::function<void()>& hand_over) {
  try {
    const auto turn = take_turn();
    hand_over();
  } catch (...) {
    refused_rows_ = true;
    throw;
  }
}

void Scan::push(const Image& rows, const ImageView& ignore) {
  check_open();
  check(rows, ignore);
  append(rows, ignore);
}

void Scan::append(const Image& rows, const ImageView& ignore) {
  for (int first = 0; first < rows.first.height;) {
    const int count = std::min(rows.first.height - first, kBand - rows_.height() % kBand);
    state_ = State::kBusy;
    rows_.append(rows, ignore, first, count);
    advance(false);
    state_ = State::kOpen;
    first += count;
  }
}

Inspection Scan::inspect(const Image& image, const ImageView& ignore) {
  check_open();
  require(rows_.height() == 0, "rows were already pushed to this scan");
  whole_ = true;
  check(image, ignore);
  if (!rows_.borrow(image, ignore)) append(image, ignore);
  return finish();
}

void Scan::advance(bool at_end) {
  if (!rows_.height()) return;
  if (!expectation_) expectation_ = inspector_.model->open(rows_);
  if (tiles_) tiles_->grow_to(rows_.width(), rows_.height());
  while (inspected_bands_ * kBand < rows_.height() &&
         expectation_->prepare(inspected_bands_, at_end)) {
    inspect_band(inspected_bands_++, at_end);
  }
}

struct Scan::Findings {
  explicit Findings(const Box& rows)
      : rows(rows),
        count(divide_up(rows.x1, kBlock)),
        fragments(count),
        spots(count),
        lines(count),
        exceptions(count) {}

  Box block(int k) const {
    return Box{k * kBlock, rows.y0, (k + 1) * kBlock, rows.y1}.clipped(rows);
  }

  Box rows;
  int count;
  std::vector<detect::Fragments> fragments;
  std::vector<std::vector<Defect>> spots, lines;
  std::vector<std::vector<Patch>> exceptions;
};

Scan::Findings Scan::inspect_blocks(const Box& rows) {
  Findings found(rows);
  parallel_for(found.count, [&](int k) {
    detect::Block block(found.block(k), static_cast<int>(rows_.channels().size()));
    BlockStatuses statuses(block.pixels);
    expectation_->expect(block, statuses);
    found.exceptions[k] = statuses.exceptions(rows_.mask());
    if (scores_) scores_->add(block, inspector_.detection.spot * inspector_.detection.reach);
    detect::Candidates candidates = detect::find_candidates(
        *inspector_.simd.detect, inspector_.detection, block, *expectation_);
    found.fragments[k] = std::move(candidates.fragments);
    found.spots[k] = describe_spots(found.lines[k] = std::move(candidates.defects));
  });
  return found;
}

void Scan::measure_band(int band, Findings found) {
  latest_band_ = {};
  for (int k = 0; k < found.count; ++k) {
    ledger_.add(found.block(k), found.exceptions[k]);
    latest_band_.add(found.block(k), found.exceptions[k]);
    take(found.spots[k], found.lines[k]);
  }
  measure(linker_.add_band(band, found.fragments));
  start_long_lines();
  gather(false);
  crop_early();
}

void Scan::crop_early() {
  // A band is cropped while the one above it is still held, for the crops' margins.
  if (inspected_bands_ * kBand <= kCropRows) return;
  const int bottom = first_held_row() + 2 * kBand, top = first_held_row() ? bottom - kBand : 0;
  if (!linker_.is_open_above(bottom)) return early_crops_.clear();
  early_crops_.add(linker_.open_bins(top, bottom), rows_.channels(), first_held_row());
}

void Scan::inspect_band(int band, bool at_end) {
  const Box rows = Box{0, band * kBand, rows_.width(), (band + 1) * kBand}.clipped(rows_.area());
  if (scores_ && !whole_ && 2 * scores_->bins.size() > kScoreBudget) scores_.reset();
  if (scores_) scores_->grow_to(rows.x1, rows.y1);
  Findings found = inspect_blocks(rows);
  // Each of the two has steps for one thread, during which the others help with the other.
  const auto ahead =
      rows.y1 < rows_.height() ? expectation_->work_ahead(band + 1, at_end) : nullptr;
  parallel_for(ahead ? 2 : 1, [&](int k) { k ? ahead() : measure_band(band, std::move(found)); });
  add_models_own(expectation_->take_defects(band));
  show_scene(false);
  while (tiles_ && tiles_->next_row_end() + kTileLag <= rows.y0) {
    for (const Box& cell : linker_.take_open_cells(tiles_->next_row_end())) tiles_->pick(cell);
    if (const int end = tiles_->next_row_end(); gatherer_) {
      for (const Box& box : gatherer_->held_between(end - classify::kTile, end)) tiles_->pick(box);
    }
    tiles_->send_row(expectation_.get());
  }
  if (!tiles_) linker_.take_open_cells(rows.y1);
}

void Scan::measure(std::vector<detect::Fragments> clusters) {
  // Most clusters are one speck, which is too little for a task.
  constexpr size_t kTaskFragments = 200;
  std::vector<size_t> starts{0};
  for (size_t k = 0, fragments = 0; k < clusters.size(); ++k) {
    fragments += clusters[k].size();
    if (fragments >= kTaskFragments || k + 1 == clusters.size())
      starts.push_back(k + 1), fragments = 0;
  }
  const int tasks = static_cast<int>(starts.size()) - 1;
  std::vector<std::vector<Defect>> spots(tasks), lines(tasks);
  parallel_for(tasks, [&](int task) {
    lines[task].reserve(starts[task + 1] - starts[task]);
    for (size_t k = starts[task]; k < starts[task + 1]; ++k) {
      for (Defect& defect : detect::measure_cluster(inspector_.detection, std::move(clusters[k])))
        lines[task].push_back(std::move(defect));
    }
    spots[task] = describe_spots(lines[task]);
  });
  for (int task = 0; task < tasks; ++task) take(spots[task], lines[task]);
}

std::vector<Defect> Scan::describe_spots(std::vector<Defect>& defects) const {
  std::vector<Defect> spots = std::exchange(defects, {});
  if (gatherer_) move_if(spots, defects, detect::Gatherer::follows);
  describe(spots);
  return spots;
}

void Scan::take(std::vector<Defect>& spots, std::vector<Defect>& lines) {
  if (!gatherer_) return name(spots);
  for (Defect& spot : spots) gatherer_->add_spot(std::move(spot));
  for (Defect& line : lines) gatherer_->add_line(std::move(line));
}

// A long line's first rows are gone by the time that it ends, so its start is followed before then.
void Scan::start_long_lines() {
  constexpr int kEvery = 2;  // bands
  if (!gatherer_ || inspected_bands_ % kEvery) return;
  const int bottom = (inspected_bands_ - 1) * kBand, top = bottom - kEvery * kBand;
  const auto open = linker_.open_ridges(top - detect::kLinkCell, bottom);
  std::vector<std::vector<Defect>> traced(open.size());
  parallel_for(static_cast<int>(open.size()),
               [&](int k) { traced[k] = detect::trace_lines(inspector_.detection, open[k]); });
  for (std::vector<Defect>& lines : traced) {
    for (Defect& line : lines) {
      if (line.score() >= 1 && line.box.y0 >= top - detect::kLinkCell / 2 && line.box.y0 < bottom)
        gatherer_->add_start(std::move(line));
    }
  }
}

void Scan::gather(bool at_end) {
  if (!gatherer_) return;
  const int top = (inspected_bands_ - 1) * kBand;
  const Box held = Box{0, top - kCropRows, rows_.width(), top + kBand}.clipped(rows_.area());
  auto [spots, wholes] =
      gatherer_->advance({*expectation_, held, static_cast<int>(rows_.channels().size()), at_end},
                         linker_.open_lines());
  describe(wholes);
  name(spots);
  name(wholes);
}

void Scan::name(std::vector<Defect>& defects) {
  labeller_ ? labeller_->add(defects) : report(defects);
}

void Scan::add_models_own(std::vector<Defect> defects) {
  describe(defects);
  if (labeller_) std::for_each(defects.begin(), defects.end(), classify::label_by_kind);
  report(defects);
}

int Scan::first_held_row() const { return std::max((inspected_bands_ - 1) * kBand - kCropRows, 0); }

void Scan::show_scene(bool is_last) {
  const Box held{0, first_held_row(), rows_.width(), inspected_bands_ * kBand};
  const classify::Scene scene{rows_.channels(), held.clipped(rows_.area()), *expectation_, is_last};
  if (onlooker_) onlooker_(scene);
  if (!labeller_) return;
  std::vector<Defect> labelled = labeller_->take_labelled(scene);
  report(labelled);
}

Crop Scan::crop_of(const Defect& defect) const {
  const int first_row = first_held_row();
  Box box = defect.box;
  if (box.y0 < first_row) {
    Crop early = early_crops_.of(defect);
    if (!early.pixels.empty() && (early.box.holds(box) || box.y1 <= first_row)) return early;
  }
  // Shrunk to fit, a long line would vanish; a stretch of it says more.
  constexpr int kHalf = Crop::kMaxSide / 2 - 8;
  if (!defect.path.empty() && std::max(box.width(), box.height()) > 2 * kHalf) {
    const std::vector<Vec>& path = defect.path;
    Vec at = (path[path.size() / 2] + path[(path.size() - 1) / 2]) * 0.5;
    if (at.y - kHalf < first_row) at = path.front().y > path.back().y ? path.front() : path.back();
    box = Box{int(at.x), int(at.y), int(at.x), int(at.y)}.grown(kHalf);
  }
  return crop_around(box, rows_.channels(), first_row);
}

bool Scan::has_room_for_crop(const Defect& defect) const {
  return crop_bytes_ < (is_minor(defect) ? kSpeckCropBudget : kCropBudget);
}

void Scan::describe(std::vector<Defect>& defects) const {
  std::vector<Defect> artefacts;
  move_if(defects, artefacts, [&](Defect& defect) {
    if (defect.kind != Kind::kChip)
      defect.kind = classify::kind_of(defect.shape, detect::is_speck(inspector_.detection, defect));
    defect.box = defect.box.clipped(rows_.area());
    defect.complete_sizes(inspector_.pixel_size);
    if (has_room_for_crop(defect)) defect.crop = crop_of(defect);
    return !expectation_->describe(defect);
  });
}

void Scan::report(std::vector<Defect>& defects) {
  for (Defect& defect : defects) {
    // Minor ones stop at nine tenths of the list.
    const size_t most = inspector_.max_defects;
    if (evidence_.defects.size() + listed_.size() >= most - (is_minor(defect) ? most / 10 : 0)) {
      unlisted_ += defect.label != kNuisance || defect.score() >= 1;
      continue;
    }
    if (!has_room_for_crop(defect)) defect.crop = {};
    crop_bytes_ += 2 * (defect.crop.pixels.size() + defect.crop.expected.size());
    if (tiles_) tiles_->add(defect);
    listed_.push_back(std::move(defect));
  }
}

void Scan::hand_over_defects() {
  constexpr size_t kSpare = 16;  // for the model's last
  if (evidence_.defects.empty()) evidence_.defects.reserve(listed_.size() + kSpare);
  for (; !listed_.empty(); listed_.pop_front())
    evidence_.defects.push_back(std::move(listed_.front()));
}

Health Scan::health() const {
  const Coverage all = ledger_.coverage();
  Health health{std::min(inspected_bands_ * kBand, rows_.height()), all.share(), ""};
  for (const Coverage& some : {all, latest_band_.coverage()}) {
    if (some.part() > 0 && some.share() < inspector_.acceptance.sight.min_coverage)
      health.problem = some.cause;
  }
  if (refused_rows_) health.problem = kRefused;
  return health;
}

void Scan::add_doubts() {
  auto& doubts = evidence_.doubts;
  if (refused_rows_) doubts.push_back(kRefused);
  if (const auto& mask = inspector_.mask; mask && rows_.height() < mask->height()) {
    doubts.push_back(text("the scan ended after ", rows_.height(), " of the ", mask->height(),
                          " rows of the recipe's mask"));
  }
  if (unlisted_) {
    doubts.push_back(text("overload: ", unlisted_, " more defects were found than max_defects = ",
                          inspector_.max_defects, " lets be listed"));
  }
}

Inspection Scan::finish() {
  check_open();
  state_ = State::kBusy;
  advance(true);
  Inspection done;
  evidence_.width = rows_.width(), evidence_.height = rows_.height();
  if (expectation_) {
    measure(linker_.finish());
    gather(true);
    show_scene(true);
    hand_over_defects();
    add_models_own(expectation_->conclude(evidence_));
    hand_over_defects();
    done.readings = expectation_->readings();
  }
  add_doubts();
  if (tiles_) {
    classify::TileFindings found = tiles_->finish(expectation_.get());
    done.tiles = std::move(found.tiles);
    if (!found.failure.empty()) evidence_.findings.push_back(found.failure);
    if (!found.doubt.empty()) evidence_.doubts.push_back(found.doubt);
  }
  evidence_.coverage = ledger_.coverage();
  done.statuses = ledger_.patches();
  std::vector<Box> outside;
  for (const auto& [box, status] : done.statuses) {
    if (status == int(Status::kOutside)) outside.push_back(box);
    if (status == int(Status::kNotInspected)) evidence_.coverage.gaps.push_back(box);
  }
  measure_edge_distances(outside, rows_.area(), evidence_.defects);
  done.scores = std::move(scores_);
  done.result = judge(std::exchange(evidence_, {}), inspector_.acceptance);
  state_ = State::kFinished;
  return done;
}

}  // namespace flawline::inspect
