#include "surface/tiles.h"

#include <algorithm>

namespace flawline::surface {
namespace {

// Less of a defect than this may fairly look like a speck to the network.
constexpr double kPlainlyVisible = 12;

Rows rows_in(const ImageView& image) { return {image.data, image.stride, 0, image.row_mask}; }

}  // namespace

Box tile_box(TileIndex tile, int width, int height) {
  const int x = tile_start(tile.second, width), y = tile_start(tile.first, height);
  return Box{x, y, x + kTile, y + kTile}.clipped({0, 0, width, height});
}

Tiles::Tiles(const Scan& scan, const Background& background, StripClassifier* classifier)
    : scan_(scan), background_(background), classifier_(classifier) {
  const auto& network = scan.recipe().network;
  require(network.has_value() == (classifier != nullptr),
          network ? "the recipe holds a network, so it needs an engine to run it"
                  : "the recipe holds no network for the engine to run");
}

void Tiles::note(const Defect& defect, int first_row, int end_row) {
  const int columns = divide_up(scan_.width(), kTile);
  const Box& box = defect.box;
  for (int row = std::max(first_row, box.y0 / kTile); row < std::min(end_row, box.y1 / kTile + 2);
       ++row) {
    for (int column = box.x0 / kTile; column < std::min(columns, box.x1 / kTile + 2); ++column) {
      const auto known = contents_.find({row, column});
      TileContent content = known == contents_.end() ? TileContent{} : known->second;
      content.add(scan_.recipe().rules, defect,
                  tile_box({row, column}, scan_.width(), scan_.height()));
      if (content.touched) contents_[{row, column}] = content;
    }
  }
}

void Tiles::add(const Defect& defect) {
  if (defect.kind == Kind::kSpeck) return;
  note(defect, 0, sent_rows_);
  recent_.push_back(defect);
}

void Tiles::pick(const Box& box) {
  for (int column = box.x0 / kTile; column <= box.x1 / kTile + 1; ++column) {
    const TileIndex tile{sent_rows_, column};
    if (tile_box(tile, scan_.width(), scan_.height()).overlaps(box)) picked_.insert(tile);
  }
}

void Tiles::send_row() {
  const int row = sent_rows_++;
  for (const Defect& defect : recent_) note(defect, row, row + 1);
  const auto past = [&](const Defect& defect) { return defect.box.y1 <= row * kTile; };
  recent_.erase(std::remove_if(recent_.begin(), recent_.end(), past), recent_.end());
  std::vector<int> columns;
  for (int column = 0; classifier_ && column < divide_up(scan_.width(), kTile); ++column) {
    const TileIndex tile{row, column};
    const auto content = contents_.find(tile);
    if (scan_.recipe().network->all_tiles || picked_.count(tile) ||
        (content != contents_.end() && content->second.largest > 0)) {
      columns.push_back(column);
      sent_.push_back(tile);
    }
  }
  picked_.clear();
  if (!columns.empty()) send(row, columns);
}

void Tiles::send(int row, const std::vector<int>& columns) {
  const Box box = tile_box({row, 0}, scan_.width(), scan_.height());
  const int stride = level_columns(scan_.width()), cells = divide_up(scan_.width(), kCell);
  std::vector<float> levels(size_t(kLevelRows) * stride), scales(levels.size());
  for (int r = level_before(box.y0), k = 0; r <= level_before(box.y1 - 1) + 1; ++r) {
    for (int c = 0; c < stride; ++c) levels[k++] = background_.level(r - 1, c - 1);
  }
  for (int r = box.y0 / kCell, k = 0; r * kCell < box.y1; ++r, k += stride) {
    for (int c = 0; c < cells; ++c) scales[k + c] = background_.scale(r, c);
  }
  const simd::FlatField flat = scan_.flat_field(0);
  classifier_->add({rows_in(scan_.image()), rows_in(scan_.mask()), flat.gain, flat.offset,
                    levels.data(), scales.data(), columns.data(), static_cast<int>(columns.size()),
                    scan_.image().bits, scan_.width(), scan_.height(), box.y0});
}

void Tiles::judge(NotedTile& tile, Evidence& evidence) const {
  const Network& network = *scan_.recipe().network;
  const Box box = tile_box(tile.index, scan_.width(), scan_.height());
  for (size_t k = 0; k < network.categories.size(); ++k) {
    if (!(tile.probabilities[k] > network.threshold)) continue;
    tile.predicted.push_back(static_cast<int>(k));
    if (network.fails[k] && evidence.finding.empty()) {
      evidence.finding = text("the network found ", network.categories[k], " in the tile at (",
                              box.x0, ", ", box.y0, ")");
    }
  }
  const auto fails = [&](int k) { return network.fails[k] > 0; };
  const bool seen =
      std::any_of(tile.predicted.begin(), tile.predicted.end(), fails) ||
      (network.clean_category >= 0 && tile.probabilities[network.clean_category] < 0.5);
  const auto known = contents_.find(tile.index);
  tile.review = known == contents_.end() ? seen : !seen && known->second.largest >= kPlainlyVisible;
}

std::vector<NotedTile> Tiles::finish(Evidence& evidence) {
  while (sent_rows_ < divide_up(scan_.height(), kTile)) send_row();
  std::map<TileIndex, NotedTile> noted;
  for (const auto& [index, content] : contents_) {
    noted[index].measured = content.categories(scan_.recipe().rules);
  }
  const auto probabilities = classifier_ ? classifier_->finish() : std::vector<float>();
  const size_t count = classifier_ ? scan_.recipe().network->categories.size() : 0;
  require(probabilities.size() == sent_.size() * count, "the engine must give ", count,
          " probabilities for each tile");
  check_probabilities(probabilities);
  for (size_t k = 0; k < sent_.size(); ++k) {
    noted[sent_[k]].probabilities.assign(&probabilities[k * count],
                                         &probabilities[k * count] + count);
  }
  std::vector<NotedTile> tiles;
  int reviews = 0;
  for (auto& [index, tile] : noted) {
    tile.index = index;
    if (!tile.probabilities.empty()) judge(tile, evidence);
    reviews += tile.review;
    tiles.push_back(std::move(tile));
  }
  if (reviews && evidence.doubt.empty()) {
    evidence.doubt = text(reviews, reviews == 1 ? " tile needs" : " tiles need",
                          " review: the network and the measurement disagree");
  }
  return tiles;
}

}  // namespace flawline::surface
