#include "array/panel.h"

#include <cstring>
#include <tuple>

#include "array/stalls.h"

namespace flawline::array {

bool Panel::prepare(int band, bool at_end) {
  const int first = band * detect::kBand;
  if (!stretches_.empty() && first < stretches_.back().end) return true;
  const int end = model_.sectioning.end(first, rows_.height());
  if (end == rows_.height() && !at_end) return false;
  open_section(first, end, end == rows_.height());
  return true;
}

// The sampler cannot follow a ring round its end.
ImageView Panel::contiguous(const ImageView& ring, int top, int bottom,
                            Buffer<uint8_t>& copy) const {
  if (!ring || (top & ring.row_mask) + bottom - 1 - top == ((bottom - 1) & ring.row_mask))
    return ring.rows(top, bottom - top);
  uint8_t* rows = copy.reserve(ring.stride * (bottom - top));
  for (int y = top; y < bottom; ++y)
    std::memcpy(rows + (y - top) * ring.stride, ring.row(y), ring.width * ring.pixel_bytes());
  return {rows, ring.width, bottom - top, ring.stride, ring.bits};
}

const inspect::Cause* Panel::doubt(const std::string& why) {
  for (const inspect::Cause& cause : causes_) {
    if (cause.why == why) return &cause;
  }
  return &causes_.emplace_back(inspect::Cause{inspect::Status::kNotInspected, why});
}

// Where the recipe's surround is there, it joins the guide's mask.
Registration Panel::register_guide(Frame& guide, int top, int scan_height) {
  const auto& surround = model_.surround;
  const ImageView& image = guide.image;
  has_surround_ = false;
  if (surround && surround->fits(image.width, top + image.height, scan_height)) {
    const Frame within{image, surround->joined(guide.ignore, top, image.height, joined_mask_)};
    Registration found = model_.lattice.find(within);
    has_surround_ = found.warp && !surround->shows_pattern(model_.lattice, image, top, *found.warp);
    if (has_surround_) return guide = within, found;
  }
  return model_.lattice.find(guide);
}

void Panel::open_section(int first, int end, bool last) {
  // A crop can reach back into the section before, but no further.
  if (stretches_.size() >= 2) stretches_[stretches_.size() - 2].compared.reset();
  const int spare = model_.sectioning.spare_rows();
  const int top = std::max(first - spare, 0), bottom = last ? end : end + spare;
  std::vector<ImageView> channels;
  for (const ImageView& channel : rows_.channels())
    channels.push_back(contiguous(channel, top, bottom, channel_copies_[channels.size()]));
  Frame guide{channels[model_.guide_channel], contiguous(rows_.mask(), top, bottom, mask_copy_)};
  const Registration found = register_guide(guide, top, last ? end : 0);
  Stretch stretch{first, end, &inspect::inspected(), found.warp, top, Point::Zero(), nullptr};
  stalls_ = find_stalls(guide.image, top, model_.lattice.pattern().pitch.y());
  std::string problem = found.problem;
  if (found.warp) {
    const Box compared = Box{0, first - top, rows_.width(), end - top}
                             .grown(ComparedSection::kOverlapRows)
                             .clipped(guide.area());
    stretch.compared = std::make_unique<ComparedSection>(
        Section{guide, *found.warp, compared, top, last ? end : 0}, std::move(channels),
        model_.scorers, model_.simd);
    problem = stretch.compared->drift();
    number_cells(stretch);
  }
  if (!problem.empty()) stretch.cause = doubt(problem);
  stretches_.push_back(std::move(stretch));
}

// Cell (0, 0) holds the scan's first pixel. Later sections go on counting from the one before.
void Panel::number_cells(Stretch& stretch) const {
  const auto before = std::find_if(stretches_.rbegin(), stretches_.rend(),
                                   [](const Stretch& other) { return other.warp.has_value(); });
  const Point down(0, 1 / model_.lattice.pattern().pitch.y());
  if (before == stretches_.rend()) {
    const Point first = stretch.warp->inverse({0, stretch.first - stretch.top});
    stretch.first_cell = (first - stretch.first * down).array().floor();
    return;
  }
  const double x = rows_.width() / 2.0;
  const Point cell = before->warp->inverse({x, before->end - before->top}) - before->first_cell +
                     (stretch.first - before->end) * down;
  stretch.first_cell =
      (stretch.warp->inverse({x, stretch.first - stretch.top}) - cell).array().round();
}

void Panel::expect(detect::Block& block, inspect::BlockStatuses& statuses) const {
  const Stretch& stretch = stretches_.back();
  statuses.paint(block.pixels, *stretch.cause);
  if (!stretch.compared) {
    block.has_response = true, block.has_lines = false;
    return void(std::fill_n(block.response(), block.kPlane, NAN));
  }
  stretch.compared->expect(block, statuses);
  static const inspect::Cause stalled{inspect::Status::kNotInspected,
                                      "rows are an exact repeat of the one above"};
  for (const Box& box : stalls_) statuses.paint(box, stalled);
  if (!has_surround_) return;
  static const inspect::Cause outside{inspect::Status::kOutside, ""};
  for (const Box& box : model_.surround->boxes()) statuses.paint(box, outside);
}

float Panel::noise(int channel, int x, int y) const {
  if (2 * x >= rows_.width() || 2 * y >= rows_.height()) return 0;
  return 2 * stretches_.back().compared->noise(channel, x, y);
}

// The pattern's edges are known no finer than a bin.
void Panel::differences(int, int, int, float mean, float* pixels) const {
  std::fill_n(pixels, 4, mean);
}

// Registration shifts an edge a little, and resampling blurs it by where it lies among the pixels.
float Panel::edge_error(int channel, int x, int y, int dx, int dy) const {
  constexpr float kShiftBins = 0.06f, kBlurSquareBins = 0.04f;
  const ComparedSection& compared = *stretches_.back().compared;
  const float before = compared.expected(channel, x - dx, y - dy),
              after = compared.expected(channel, x + dx, y + dy);
  const float bend = before + after - 2 * compared.expected(channel, x, y);
  return (kShiftBins * std::abs(after - before) + kBlurSquareBins * std::abs(bend)) / 2;
}

const Panel::Stretch& Panel::stretch_at(double y) const {
  return *std::partition_point(stretches_.begin(), stretches_.end() - 1,
                               [&](const Stretch& stretch) { return stretch.end <= y; });
}

float Panel::expected(int channel, int x, int y) const {
  const ComparedSection* compared = stretch_at(2 * y).compared.get();
  return compared ? compared->expected(channel, x, y) : NAN;
}

void Panel::add_expected(Crop& crop) const {
  const float white = model_.bits == 8 ? 255 : 65535;
  std::vector<float> values(crop.width);
  for (int row = 0; row < crop.height; ++row) {
    const int y = crop.box.y0 + row * crop.step;
    const ComparedSection* compared = stretch_at(y).compared.get();
    for (int channel = 0; channel < crop.channels; ++channel) {
      if (!compared ||
          !compared->draw(channel, crop.box.x0, y, crop.step, crop.width, values.data()))
        return void(crop.expected = {});
      crop.expected.resize(crop.pixels.size());
      uint16_t* out = &crop.expected[size_t(row) * crop.width * crop.channels + channel];
      for (int x = 0; x < crop.width; ++x)
        out[x * crop.channels] =
            static_cast<uint16_t>(std::min(std::max(0.f, values[x]), white) + 0.5f);
    }
  }
}

bool Panel::describe(Defect& defect) const {
  defect.kind = Kind::kPattern;
  // A method with no residuals flags whole cells, whose borders lie anywhere within a bin.
  if (defect.contrast == 0) {
    defect.contrast = kNaN;
    defect.box = defect.box.grown(1).clipped(rows_.area());
  }
  add_expected(defect.crop);
  if (const Stretch& stretch = stretch_at(defect.y); stretch.warp) {
    const Point cell = stretch.warp->inverse({defect.x - 0.5, defect.y - 0.5 - stretch.top});
    const Eigen::Array2i whole = (cell - stretch.first_cell).array().floor().cast<int>();
    defect.cell = {whole.y(), whole.x()};
  }
  return true;
}

// Where the rest of a scan has the pattern, a stretch without it is a defect.
std::vector<Defect> Panel::conclude(Evidence& evidence) {
  std::vector<Defect> bare;
  const bool found = std::any_of(stretches_.begin(), stretches_.end(),
                                 [](const Stretch& stretch) { return stretch.warp.has_value(); });
  for (const Stretch& stretch : stretches_) {
    if (!found || stretch.warp || stretch.cause->why == kNothingToInspect) continue;
    if (bare.empty() || bare.back().box.y1 < stretch.first) bare.emplace_back();
    Defect& defect = bare.back();
    const Box& box = defect.box =
        defect.box.joined({0, stretch.first, evidence.width, stretch.end});
    defect.shape = Shape::kArea;
    defect.x = box.x1 / 2.0, defect.y = (box.y0 + box.y1) / 2.0;
    std::tie(defect.width_px, defect.length_px) =
        std::minmax<double>({1.0 * box.width(), 1.0 * box.height()});
    defect.angle_deg = box.height() > box.width() ? 90 : 0;
    defect.strengths.area = defect.area_px = box.area();
  }
  return bare;
}

}  // namespace flawline::array
