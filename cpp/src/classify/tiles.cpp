#include "classify/tiles.h"

#include <algorithm>
#include <numeric>

#include "base/buffer.h"
#include "classify/flare.h"

namespace flawline::classify {
namespace {

// Less of a defect than this may fairly look like a speck to the network.
constexpr double kPlainlyVisible = 12;

class WithoutFlare : public StripClassifier {
 public:
  explicit WithoutFlare(StripClassifier& classifier) : classifier_(classifier) {}

  void add(const Strip& strip) override {
    const std::vector<float> flare = measure_flare(strip);
    Strip cleared = strip;
    cleared.flare = flare.empty() ? nullptr : flare.data();
    classifier_.add(cleared);
  }
  std::vector<float> finish() override { return classifier_.finish(); }

 private:
  StripClassifier& classifier_;
};

}  // namespace

Box tile_box(TileIndex tile, int width, int height) {
  const int x = tile_start(tile.second, width), y = tile_start(tile.first, height);
  return Box{x, y, x + kTile, y + kTile}.clipped({0, 0, width, height});
}

void Tiles::note(const Defect& defect, int first_row, int end_row) {
  const int columns = divide_up(width_, kTile);
  const Box& box = defect.box;
  for (int row = std::max(first_row, box.y0 / kTile); row < std::min(end_row, box.y1 / kTile + 2);
       ++row) {
    for (int column = box.x0 / kTile; column < std::min(columns, box.x1 / kTile + 2); ++column) {
      const auto known = contents_.find({row, column});
      TileContent content = known == contents_.end() ? TileContent{} : known->second;
      content.add(tiling_.rules, defect, tile_box({row, column}, width_, height_));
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
    if (tile_box(tile, width_, height_).overlaps(box)) picked_.insert(tile);
  }
}

void Tiles::send_row(const TileSource* source) {
  const int row = sent_rows_++;
  for (const Defect& defect : recent_) note(defect, row, row + 1);
  const auto past = [&](const Defect& defect) { return defect.box.y1 <= row * kTile; };
  recent_.erase(std::remove_if(recent_.begin(), recent_.end(), past), recent_.end());
  std::vector<int> columns;
  for (int column = 0; classifier_ && column < divide_up(width_, kTile); ++column) {
    const TileIndex tile{row, column};
    const auto content = contents_.find(tile);
    if (tiling_.network->all_tiles || picked_.count(tile) ||
        (content != contents_.end() && content->second.largest > 0)) {
      columns.push_back(column);
    }
  }
  picked_.clear();
  if (columns.empty()) return;
  WithoutFlare without_flare(*classifier_);
  StripClassifier& receiver = tiling_.network->removes_flare ? without_flare : *classifier_;
  for (int left = source->send_tiles(tile_start(row, height_), columns, receiver); left--;) {
    for (const int column : columns) sent_.emplace_back(row, column);
  }
}

// Of several channels, a defect need show in only one.
void Tiles::take_probabilities(const float* found, std::vector<float>& known) const {
  const int count = static_cast<int>(tiling_.network->categories.size());
  if (known.empty()) known.assign(found, found + count);
  for (int k = 0; k < count; ++k) {
    known[k] =
        tiling_.network->good[k] > 0 ? std::min(known[k], found[k]) : std::max(known[k], found[k]);
  }
}

void Tiles::judge(NotedTile& tile, std::string& failure) const {
  const Network& network = *tiling_.network;
  const Box box = tile_box(tile.index, width_, height_);
  for (size_t k = 0; k < network.categories.size(); ++k) {
    if (!(tile.probabilities[k] > network.threshold)) continue;
    tile.predicted.push_back(static_cast<int>(k));
    if (network.fails[k] && failure.empty()) {
      failure = text("the network found ", network.categories[k], " in the tile at (", box.x0, ", ",
                     box.y0, ")");
    }
  }
  const auto fails = [&](int k) { return network.fails[k] > 0; };
  const bool has_good = std::count(network.good.begin(), network.good.end(), 1.0) > 0;
  const double good =
      std::inner_product(network.good.begin(), network.good.end(), tile.probabilities.begin(), 0.0);
  const bool seen =
      std::any_of(tile.predicted.begin(), tile.predicted.end(), fails) || (has_good && good < 0.5);
  const auto known = contents_.find(tile.index);
  tile.review = known == contents_.end() ? seen : !seen && known->second.largest >= kPlainlyVisible;
}

TileFindings Tiles::finish(const TileSource* source) {
  while (sent_rows_ < divide_up(height_, kTile)) send_row(source);
  std::map<TileIndex, NotedTile> noted;
  for (const auto& [index, content] : contents_) {
    noted[index].measured = content.categories(tiling_.rules);
  }
  const auto probabilities = classifier_ ? classifier_->finish() : std::vector<float>();
  const size_t count = classifier_ ? tiling_.network->categories.size() : 0;
  require(probabilities.size() == sent_.size() * count, "the engine must give ", count,
          " probabilities for each tile");
  check_probabilities(probabilities);
  for (size_t k = 0; k < sent_.size(); ++k)
    take_probabilities(&probabilities[k * count], noted[sent_[k]].probabilities);
  TileFindings findings;
  int reviews = 0;
  for (auto& [index, tile] : noted) {
    tile.index = index;
    if (!tile.probabilities.empty()) judge(tile, findings.failure);
    reviews += tile.review;
    findings.tiles.push_back(std::move(tile));
  }
  if (reviews) {
    findings.doubt = text(reviews, reviews == 1 ? " tile needs" : " tiles need",
                          " review: the network and the measurement disagree");
  }
  return findings;
}

}  // namespace flawline::classify
