#include "surface/stream.h"

#include "base/thread_pool.h"
#include "surface/block_detector.h"
#include "surface/cluster.h"

namespace flawline::surface {
namespace {

constexpr int kBandCells = kBand / kCell;
// The trend needs a full window of rows before the first band.
constexpr int kFirstBands = 4;
// Tiles wait this many rows, so that all but long defects are measured before tiles are picked.
constexpr int kTileLag = 256;
// Rows behind the band being inspected that are certain to be held.
constexpr int kHeldBehind = Scan::kHeldRows - kFirstBands * kBand;
constexpr size_t kCropBudget = size_t{48} << 20, kSpeckCropBudget = size_t{8} << 20;

// Many cameras give a dark or bright outermost line, with a faint flare beside it.
bool is_frame_edge(const Defect& defect, int width, int height, double noise) {
  const Box& box = defect.box;
  const auto within = [&](int margin) {
    return box.y1 <= margin || box.y0 >= height - margin || box.x1 <= margin ||
           box.x0 >= width - margin;
  };
  const bool flare = std::abs(defect.contrast) < 2 * noise && within(defect.width_px > 4 ? 24 : 8);
  return defect.kind == Kind::kScratch && (flare || (defect.length_px > 64 && within(3)));
}

ImageView rows_of(ImageView view, int first, int count) {
  if (view) view.data = view.row(first), view.height = count;
  return view;
}

}  // namespace

Stream::Stream(const Recipe& recipe, int width, StripClassifier* classifier)
    : recipe_(recipe),
      scan_(recipe, width),
      cells_(scan_),
      outline_(recipe, cells_),
      background_(scan_, cells_, outline_),
      exposure_(scan_, cells_, outline_, background_),
      linker_(width),
      tiles_(scan_, background_, classifier) {}

void Stream::check_open() const {
  require<OutOfOrder>(state_ != State::kFinished, "the scan is already finished");
  require<OutOfOrder>(state_ != State::kBusy,
                      "the scan was interrupted or failed, and cannot go on");
}

void Stream::push(const ImageView& rows, const ImageView& ignore) {
  check_open();
  scan_.check(rows, ignore);
  for (int first = 0; first < rows.height;) {
    const int count = std::min(rows.height - first, kBand - scan_.height() % kBand);
    state_ = State::kBusy;
    scan_.append(rows_of(rows, first, count), rows_of(ignore, first, count));
    advance(false);
    state_ = State::kOpen;
    first += count;
  }
}

Inspection Stream::inspect(const ImageView& image, const ImageView& ignore) {
  check_open();
  require(scan_.height() == 0, "rows were already pushed to this scan");
  scan_.check(image, ignore);
  scan_.borrow(image, ignore);
  return finish();
}

void Stream::advance(bool at_end) {
  const auto catch_up = [&](int settled, int bands) {
    // One band at a time, since the outline's and the trend's windows follow what is measured.
    while (background_.settled_rows() < settled) {
      const int end = std::min(
          settled, (background_.settled_rows() / kBandCells + 1) * kBandCells + kBandCells / 2);
      outline_.advance(end);
      background_.advance(end);
    }
    while (inspected_bands_ < bands) inspect_band(inspected_bands_++);
  };
  while ((cells_.rows() + kBandCells) * int64_t{kCell} <= scan_.height()) {
    cells_.measure_band();
    const int bands = cells_.rows() / kBandCells;
    if (bands >= kFirstBands) catch_up(cells_.rows() - kBandCells / 2, bands - 1);
  }
  if (!at_end) return;
  cells_.measure_band();
  catch_up(cells_.rows(), divide_up(scan_.height(), kBand));
}

void Stream::inspect_band(int band) {
  const int blocks = exposure_.add_band(band) ? divide_up(scan_.width(), kBlock) : 0;
  std::vector<Fragments> fragments(blocks);
  std::vector<std::vector<Defect>> defects(blocks);
  parallel_for(blocks, [&](int block) {
    BlockFindings found = detect_block(scan_, background_, band, block);
    fragments[block] = std::move(found.fragments);
    defects[block] = std::move(found.defects);
    for (Defect& defect : defects[block]) describe(defect);
  });
  for (auto& found : defects) report(found);
  measure(linker_.add_band(band, fragments));
  while (tiles_.next_row_end() + kTileLag <= band * kBand) {
    for (const Box& cell : linker_.take_open_cells(tiles_.next_row_end())) tiles_.pick(cell);
    tiles_.send_row();
  }
}

void Stream::measure(std::vector<Fragments> clusters) {
  std::vector<std::vector<Defect>> defects(clusters.size());
  parallel_for(static_cast<int>(clusters.size()), [&](int k) {
    defects[k] = measure_cluster(recipe_, std::move(clusters[k]));
    for (Defect& defect : defects[k]) describe(defect);
  });
  for (auto& found : defects) report(found);
}

Crop Stream::crop_of(const Defect& defect) const {
  const int first_row = std::max((inspected_bands_ - 1) * kBand - kHeldBehind, 0);
  Box box = defect.box;
  // Shrunk to fit, a long scratch would vanish; a stretch of it says more.
  constexpr int kHalf = Crop::kMaxSide / 2 - 8;
  if (!defect.path.empty() && std::max(box.width(), box.height()) > 2 * kHalf) {
    const std::vector<Vec>& path = defect.path;
    Vec at = (path[path.size() / 2] + path[(path.size() - 1) / 2]) * 0.5;
    if (at.y - kHalf < first_row) at = path.front().y > path.back().y ? path.front() : path.back();
    box = Box{int(at.x), int(at.y), int(at.x), int(at.y)}.grown(kHalf);
  }
  return crop_around(box, scan_.image(), first_row);
}

bool Stream::has_room_for_crop(const Defect& defect) const {
  return crop_bytes_ < (defect.kind == Kind::kSpeck ? kSpeckCropBudget : kCropBudget);
}

void Stream::describe(Defect& defect) const {
  defect.box = defect.box.clipped({0, 0, scan_.width(), scan_.height()});
  defect.complete_sizes(recipe_.pixel_size);
  if (has_room_for_crop(defect)) defect.crop = crop_of(defect);
}

void Stream::report(std::vector<Defect>& defects) {
  for (Defect& defect : defects) {
    if (is_frame_edge(defect, scan_.width(), scan_.height(), exposure_.mean_noise())) continue;
    const bool speck = defect.kind == Kind::kSpeck;
    // Specks stop at nine tenths of the list, so that they cannot crowd out what matters more.
    if (evidence_.defects.size() >= recipe_.max_defects - (speck ? recipe_.max_defects / 10 : 0)) {
      ++unlisted_;
      continue;
    }
    if (!has_room_for_crop(defect)) defect.crop = {};
    crop_bytes_ += 2 * defect.crop.pixels.size();
    tiles_.add(defect);
    evidence_.defects.push_back(std::move(defect));
  }
}

Inspection Stream::finish(const std::string& doubt) {
  check_open();
  state_ = State::kBusy;
  advance(true);
  measure(linker_.finish());
  exposure_.conclude(evidence_);
  if (!doubt.empty()) evidence_.doubt = doubt;
  if (unlisted_) {
    evidence_.doubt = text("overload: ", unlisted_,
                           " more defects were found than max_defects = ", recipe_.max_defects,
                           " lets be listed");
  }
  Inspection inspection{
      {}, tiles_.finish(evidence_), exposure_.dark_share(), exposure_.mean_noise()};
  inspection.result =
      judge(std::move(evidence_), recipe_.acceptance, scan_.width(), scan_.height());
  evidence_ = {};
  state_ = State::kFinished;
  return inspection;
}

}  // namespace flawline::surface
