#include "array/score_grid.h"

#include <Eigen/LU>

#include "base/buffer.h"
#include "base/moments.h"
#include "base/thread_pool.h"

namespace flawline::array {

ScoreGrid::ScoreGrid(const Warp& warp, const Box& image_area, int across, int down)
    : warp(warp),
      area(image_area),
      periods(warp.periods_in(area.x1, area.y1)),
      across(across),
      down(down),
      columns(periods.width() * across),
      rows(periods.height() * down),
      scores(size_t(columns) * rows, static_cast<float>(kNaN)) {}

double ScoreGrid::flagged_share() const {
  size_t flagged = 0, scored = 0;
  for (const float score : scores) flagged += score > 1, scored += score == score;
  return double(flagged) / std::max<size_t>(scored, 1);
}

std::vector<Defect> ScoreGrid::defects() const {
  std::vector<Defect> found;
  std::vector<bool> seen(scores.size());
  std::vector<std::pair<int, int>> pending;
  const auto visit = [&](int column, int row) {
    const size_t index = size_t(row) * columns + column;
    if (!(scores[index] > 1) || seen[index]) return;
    seen[index] = true;
    pending.emplace_back(column, row);
  };
  for (size_t start = 0; start < scores.size(); ++start) {
    if (!(scores[start] > 1) || seen[start]) continue;
    visit(static_cast<int>(start % columns), static_cast<int>(start / columns));
    Defect defect;
    Moments shape;
    const Point sides = warp.jacobian(corner(pending[0].first, pending[0].second)).colwise().norm();
    const double element_area = sides.cwiseProduct(element_size()).prod();
    while (!pending.empty()) {
      const auto [column, row] = pending.back();
      pending.pop_back();
      const Box whole = warp.bounds(corner(column, row), element_size());
      Box box = whole.clipped(area);
      if (box.empty()) box = whole.grown(std::max(whole.width(), whole.height())).clipped(area);
      defect.score = std::max<double>(defect.score, scores[size_t(row) * columns + column]);
      if (!box.empty()) {
        const double w = box.width(), h = box.height(), mass = std::min(w * h, element_area);
        defect.box = defect.box.joined(box);
        shape.add({mass, box.x0 + w / 2, box.y0 + h / 2, mass * w * w / 12, 0, mass * h * h / 12});
      }
      for (int v = std::max(row - 1, 0); v < std::min(row + 2, rows); ++v) {
        for (int u = std::max(column - 1, 0); u < std::min(column + 2, columns); ++u) visit(u, v);
      }
    }
    if (defect.box.empty()) continue;
    defect.x = shape.x;
    defect.y = shape.y;
    defect.area_px = shape.mass;
    defect.length_px = std::sqrt(12 * shape.major_variance());
    defect.width_px = std::sqrt(12 * shape.minor_variance());
    defect.angle_deg = viewed_angle(std::cos(shape.angle()), std::sin(shape.angle()));
    found.push_back(std::move(defect));
  }
  return found;
}

void ScoreGrid::render(float* out) const {
  // The warp is as good as affine within a block.
  constexpr int kBlock = 32;
  const Point scale(across, down), first(periods.x0, periods.y0);
  parallel_for(divide_up(area.y1, kBlock), [&](int band) {
    for (int x0 = 0, y0 = band * kBlock; x0 < area.x1; x0 += kBlock) {
      const Box block = Box{x0, y0, x0 + kBlock, y0 + kBlock}.clipped(area);
      const Point middle((block.x0 + block.x1) / 2.0, (block.y0 + block.y1) / 2.0);
      const Point lattice = warp.inverse(middle);
      const Eigen::Matrix2d steps = scale.asDiagonal() * warp.jacobian(lattice).inverse();
      for (int y = block.y0; y < block.y1; ++y) {
        Point at = (lattice - first).cwiseProduct(scale) + steps * (Point(x0, y) - middle);
        for (int x = block.x0; x < block.x1; ++x, at += steps.col(0)) {
          const int column = std::clamp(static_cast<int>(at.x()), 0, columns - 1);
          const int row = std::clamp(static_cast<int>(at.y()), 0, rows - 1);
          out[size_t(y) * area.x1 + x] = scores[size_t(row) * columns + column];
        }
      }
    }
  });
}

}  // namespace flawline::array
