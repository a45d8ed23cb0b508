#include "surface/learned_part.h"

namespace flawline::surface {
namespace {

constexpr int64_t kAny = FieldReader::kAny;
constexpr double kFarPx = 1 << 24;  // beyond any part

std::vector<std::pair<Vec, Vec>> read_pairs(const FieldReader& fields, const char* name) {
  const auto numbers = fields.doubles(name, {kAny, 4}, -kFarPx, kFarPx);
  require<RecipeError>(!numbers.empty(), "the recipe's part has no ", name);
  std::vector<std::pair<Vec, Vec>> pairs;
  for (size_t k = 0; k < numbers.size(); k += 4)
    pairs.push_back({{numbers[k], numbers[k + 1]}, {numbers[k + 2], numbers[k + 3]}});
  return pairs;
}

Edges read_edges(const FieldReader& fields) {
  Edges edges;
  for (const auto& [at, normal] : read_pairs(fields, "edges"))
    edges.push_back({at, normal.unit(), 0});
  return edges;
}

Pose read_axes(const FieldReader& fields) {
  const auto axes = fields.doubles("axes", {3}, -kFarPx, kFarPx);
  return {{axes[0], axes[1]}, Vec::at_angle(axes[2])};
}

Region region_of(int unstored) { return static_cast<Region>(-1 - unstored); }

}  // namespace

LearnedPart::LearnedPart(const FieldReader& fields, int channels)
    : tolerance_px(fields.number("tolerance_px", 1, 256)),
      glow_px(fields.number("glow_px", 0, 256)),
      rim_px(fields.number("rim_px", 0, 256)),
      blind_px(fields.number("blind_px", 0, 256)),
      least_scale(fields.number("least_scale", 0.5, 2)),
      most_scale(fields.number("most_scale", 0.5, 2)),
      axes(read_axes(fields)),
      guide(fields.integer("guide", 0, channels - 1)),
      least_step(float(fields.number("least_step", 0.1, 1e6))),
      ground(float(fields.number("ground", -1e6, 1e6))),
      ground_noise(float(fields.number("ground_noise", 0.1, 1e6))),
      aligner(read_edges(fields), tolerance_px),
      per_px_(1.0 / fields.integer("step_px", 1, 256)),
      sides_(read_pairs(fields, "silhouette")) {
  const Field& regions = fields.array("regions", {kAny, kSquare, kSquare});
  const int64_t stored = regions.shape[0];
  regions_ = regions.bytes;
  const auto is_known = [](uint8_t region) { return region <= uint8_t(Region::kDetail); };
  require<RecipeError>(regions.type == ElementType::kUint8 &&
                           std::all_of(regions_.begin(), regions_.end(), is_known),
                       "the recipe's part is damaged");
  if (fields.has("solid")) solid_ = fields.array("solid", {stored, kSquare, kSquare}).bytes;
  require<RecipeError>(solid_.empty() || solid_.size() == regions_.size(),
                       "the recipe's part is damaged");
  const auto squares =
      fields.doubles("squares", {kAny, kAny}, -1 - int(Region::kGround), double(stored - 1));
  squares_.resize(squares.size());
  std::transform(squares.begin(), squares.end(), squares_.begin(),
                 [](double square) { return static_cast<int>(std::floor(square)); });
  const auto& shape = fields.array("squares", {kAny, kAny}).shape;
  rows_ = static_cast<int>(shape[0]), columns_ = static_cast<int>(shape[1]);
  for (int k = 0; k < channels; ++k)
    ranges_.push_back(fields.floats(text("ranges", k), {stored, kSquare, kSquare, 2}, -1e7, 1e7));
}

int LearnedPart::square_at(int column, int row) const {
  if (column < 0 || row < 0 || column >= columns_ * int64_t{kSquare} ||
      row >= rows_ * int64_t{kSquare}) {
    return -1 - int(Region::kGround);
  }
  return squares_[size_t(row / kSquare) * columns_ + column / kSquare];
}

ptrdiff_t LearnedPart::index(Vec place) const {
  // Adding one makes the cast round down where it matters.
  const int column = int(place.x * per_px_ + 1) - 1, row = int(place.y * per_px_ + 1) - 1;
  const ptrdiff_t square = square_at(column, row);
  if (square < 0) return square;
  return (square * kSquare + unsigned(row) % kSquare) * kSquare + unsigned(column) % kSquare;
}

Region LearnedPart::region(Vec place) const {
  const ptrdiff_t k = index(place);
  return k < 0 ? region_of(int(k)) : static_cast<Region>(regions_[k]);
}

bool LearnedPart::is_solid(Vec place) const {
  const ptrdiff_t k = index(place);
  return k >= 0 && !solid_.empty() && solid_[k];
}

void LearnedPart::regions(Vec first, Vec step, int count, Region* out) const {
  for (int k = 0; k < count; ++k) out[k] = region(first + step * k);
}

Range LearnedPart::range(int channel, Vec place) const {
  const ptrdiff_t k = index(place);
  return k < 0 ? Range{} : Range{ranges_[channel][2 * k], ranges_[channel][2 * k + 1]};
}

std::optional<Region> LearnedPart::sole_region(Vec place, double reach) const {
  const ptrdiff_t first = index(place - Vec{reach, reach});
  if (first >= 0) return {};
  for (const Vec corner : {Vec{-reach, reach}, Vec{reach, -reach}, Vec{reach, reach}}) {
    if (index(place + corner) != first) return {};
  }
  return region_of(int(first));
}

Vec LearnedPart::way_to_edge(Vec place) const {
  double least = HUGE_VAL;
  Vec way;
  for (const auto& [from, to] : sides_) {
    const Vec side = to - from, offset = place - from;
    const Vec miss = side * std::clamp(offset.dot(side) / (side.dot(side) + 1e-9), 0., 1.) - offset;
    if (miss.dot(miss) < least) least = miss.dot(miss), way = miss;
  }
  return way;
}

Box LearnedPart::box(const Pose& pose) const {
  Box box;
  for (const auto& side : sides_) {
    const Vec at = pose.to_image(side.first);
    const int x = int(std::floor(at.x)), y = int(std::floor(at.y));
    box = box.joined({x, y, x + 1, y + 1});
  }
  return box;
}

}  // namespace flawline::surface
