#include "judge/edges.h"

#include "judge/piece_tree.h"

namespace flawline {

void measure_edge_distances(const std::vector<Box>& outside, const Box& image,
                            std::vector<Defect>& defects) {
  const auto lacks_one = [](const Defect& defect) { return std::isnan(defect.edge_distance_px); };
  if (outside.empty() || std::none_of(defects.begin(), defects.end(), lacks_one)) return;
  std::vector<PieceTree::Entry> entries;
  for (const Box& box : outside)
    entries.push_back({{{1. * box.x0, 1. * box.y0}, {1. * box.x1, 1. * box.y1}, 0, true}, 0});
  const PieceTree ground(std::move(entries));
  for (Defect& defect : defects) {
    if (!lacks_one(defect)) continue;
    const Box& box = defect.box;
    double nearest = std::min({box.x0, box.y0, image.x1 - box.x1, image.y1 - box.y1});
    for_each_piece(defect, Part{}, false, [&](const Piece& piece) {
      ground.near(piece, nearest, [&](const PieceTree::Entry& entry) {
        nearest = std::min(nearest, gap_between(piece, entry.piece));
      });
    });
    defect.edge_distance_px = nearest;
  }
}

}  // namespace flawline
