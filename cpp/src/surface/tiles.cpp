#include "surface/tiles.h"

#include <algorithm>
#include <utility>

namespace flawline::surface {
namespace {

// Less of a defect than this may fairly look like a speck to the network.
constexpr double kPlainlyVisible = 12;
// A camera's dark or bright outermost line would look like a scratch.
constexpr int kRim = 2;

}  // namespace

Box tile_box(TileIndex tile, int width, int height) {
  const int x = std::max(std::min(tile.second * kTile, width - kTile), 0);
  const int y = std::max(std::min(tile.first * kTile, height - kTile), 0);
  return Box{x, y, x + kTile, y + kTile}.clipped({0, 0, width, height});
}

void normalise_tile(const Scan& scan, const Background& background, const Box& box, float* out) {
  std::fill_n(out, kTile * kTile, 0.f);
  float above[kTile], below[kTile], levels[kTile], scale[kTile];
  const int count = box.width();
  for (int y = box.y0, held_row = INT32_MIN; y < box.y1; ++y, out += kTile) {
    const auto [row, share] = Background::cells_around(y + 0.5);
    if (std::exchange(held_row, row) != row) {
      background.levels(row, box.x0 + 0.5, 1, count, above);
      background.levels(row + 1, box.x0 + 0.5, 1, count, below);
    }
    for (int k = 0; k < count; ++k) levels[k] = above[k] + share * (below[k] - above[k]);
    for (int k = 0; k < count && (y == box.y0 || y % kCell == 0); ++k) {
      scale[k] = background.scale(y / kCell, (box.x0 + k) / kCell);
    }
    const ImageView& image = scan.image();
    scan.recipe().ops.network_row(image.row(y) + box.x0 * image.pixel_bytes(), image.bits,
                                  scan.flat_field(box.x0), levels, scale, count, out);
    if (y < kRim || y >= scan.height() - kRim) std::fill_n(out, count, 0.f);
    for (int k = 0; k < std::min(kRim, count); ++k) {
      if (box.x0 == 0) out[k] = 0;
      if (box.x1 == scan.width()) out[count - 1 - k] = 0;
    }
    // Where nothing is known of the background, it is NaN.
    for (int k = 0; k < count; ++k) out[k] = levels[k] == levels[k] ? out[k] : 0;
    for (int k = 0; k < count && scan.has_mask(); ++k)
      out[k] = scan.ignores(box.x0 + k, y) ? 0 : out[k];
  }
}

Tiles::Tiles(const Scan& scan, const Background& background, Classifier* classifier)
    : scan_(scan), background_(background) {
  const auto& network = scan.recipe().network;
  require(network.has_value() == (classifier != nullptr),
          network ? "the recipe holds a network, so it needs an engine to run it"
                  : "the recipe holds no network for the engine to run");
  if (network) queue_.emplace(*classifier, static_cast<int>(network->categories.size()));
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
  for (int column = 0; queue_ && column < divide_up(scan_.width(), kTile); ++column) {
    const TileIndex tile{row, column};
    const auto content = contents_.find(tile);
    if (scan_.recipe().network->all_tiles || picked_.count(tile) ||
        (content != contents_.end() && content->second.largest > 0)) {
      normalise_tile(scan_, background_, tile_box(tile, scan_.width(), scan_.height()),
                     queue_->next_tile());
      sent_.push_back(tile);
    }
  }
  picked_.clear();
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
  const std::vector<float> probabilities = queue_ ? queue_->finish() : std::vector<float>();
  for (size_t k = 0; k < sent_.size(); ++k) {
    const size_t count = probabilities.size() / sent_.size();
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
