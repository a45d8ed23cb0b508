#include "array/score_grid.h"

#include <Eigen/LU>

#include "base/buffer.h"
#include "base/moments.h"
#include "base/thread_pool.h"

namespace flawline::array {

namespace {

using Element = std::pair<int, int>;  // column, row

// Where the method allows, only those elements that stand out by themselves.
void keep_core(const ScoreGrid& grid, std::vector<Element>& elements, Defect& defect) {
  constexpr float kPlain = 3;  // deviations
  if (grid.details.empty()) return;
  const auto detail = [&](const Element& at) {
    return grid.details[size_t(at.second) * grid.columns + at.first];
  };
  ScoreGrid::Detail peak{};
  for (const Element& at : elements)
    peak = detail(at).deviations > peak.deviations ? detail(at) : peak;
  defect.contrast = peak.contrast;
  const float limit =
      std::min(std::clamp(0.2f * peak.deviations, kPlain, 4 * kPlain), 0.6f * peak.deviations);
  const auto weak = [&](const Element& at) { return detail(at).deviations < limit; };
  elements.erase(std::remove_if(elements.begin(), elements.end(), weak), elements.end());
}

Defect measure(const ScoreGrid& grid, std::vector<Element>& elements) {
  Defect defect;
  for (const auto& [column, row] : elements) {
    defect.score = std::max<double>(defect.score, grid.scores[size_t(row) * grid.columns + column]);
  }
  keep_core(grid, elements, defect);
  const Point first = grid.corner(elements[0].first, elements[0].second);
  const Point sides = grid.warp.jacobian(first).colwise().norm();
  const double element_area = sides.cwiseProduct(grid.element_size()).prod();
  Moments shape;
  for (const auto& [column, row] : elements) {
    Box box = grid.warp.bounds(grid.corner(column, row), grid.element_size());
    // A block that was moved may have taken an element from just beyond the border.
    box.x0 = std::clamp(box.x0, 0, grid.area.x1 - 1),
    box.x1 = std::clamp(box.x1, box.x0 + 1, grid.area.x1);
    box.y0 = std::clamp(box.y0, 0, grid.area.y1 - 1),
    box.y1 = std::clamp(box.y1, box.y0 + 1, grid.area.y1);
    const double w = box.width(), h = box.height(), mass = std::min(w * h, element_area);
    defect.box = defect.box.joined(box);
    shape.add({mass, box.x0 + w / 2, box.y0 + h / 2, mass * w * w / 12, 0, mass * h * h / 12});
  }
  defect.x = shape.x;
  defect.y = shape.y;
  defect.area_px = shape.mass;
  defect.length_px = std::sqrt(12 * shape.major_variance());
  defect.width_px = std::sqrt(12 * shape.minor_variance());
  defect.angle_deg = viewed_angle(std::cos(shape.angle()), std::sin(shape.angle()));
  return defect;
}

}  // namespace

ScoreGrid::ScoreGrid(const Warp& warp, const Box& image_area, const Box& periods, int across,
                     int down)
    : warp(warp),
      area(image_area),
      periods(periods),
      across(across),
      down(down),
      columns(periods.width() * across),
      rows(periods.height() * down),
      scores(size_t(columns) * rows, static_cast<float>(kNaN)) {}

double ScoreGrid::flagged_share() const {
  std::vector<uint8_t> flagged(size_t(periods.width()) * periods.height()), scored = flagged;
  for (int row = 0; row < rows; ++row) {
    const float* score = &scores[size_t(row) * columns];
    for (size_t k = size_t(row / down) * periods.width(), end = k + periods.width(); k < end; ++k) {
      int over = 0, known = 0;
      for (int column = 0; column < across; ++column, ++score)
        over |= *score > 1, known |= *score == *score;
      flagged[k] |= over, scored[k] |= known;
    }
  }
  const auto count = [](const auto& flags) {
    return double(std::count(flags.begin(), flags.end(), 1));
  };
  return count(flagged) / std::max(count(scored), 1.0);
}

std::vector<Defect> ScoreGrid::defects() const {
  std::vector<Defect> found;
  std::vector<bool> seen(scores.size());
  std::vector<Element> elements;
  const auto visit = [&](int column, int row) {
    const size_t index = size_t(row) * columns + column;
    if (!(scores[index] > 1) || seen[index]) return;
    seen[index] = true;
    elements.emplace_back(column, row);
  };
  for (size_t start = 0; start < scores.size(); ++start) {
    if (!(scores[start] > 1) || seen[start]) continue;
    elements.clear();
    visit(static_cast<int>(start % columns), static_cast<int>(start / columns));
    for (size_t next = 0; next < elements.size(); ++next) {
      const auto [column, row] = elements[next];
      for (int v = std::max(row - 1, 0); v < std::min(row + 2, rows); ++v) {
        for (int u = std::max(column - 1, 0); u < std::min(column + 2, columns); ++u) visit(u, v);
      }
    }
    found.push_back(measure(*this, elements));
  }
  return found;
}

void ScoreGrid::hide(const ImageView& ignore) {
  for (int y = 0; ignore && y < ignore.height; ++y) {
    const uint8_t *row = ignore.row(y), *end = row + ignore.width;
    for (const uint8_t* at = row; (at = std::find_if(at, end, [](int v) { return v; })) != end;) {
      const auto x0 = static_cast<int>(at - row);
      at = std::find(at, end, 0);
      hidden.push_back({x0, y, static_cast<int>(at - row), y + 1});
    }
  }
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
          float score = scores[size_t(row) * columns + column];
          // The sliver between the border and the first whole sample takes its neighbour's score.
          for (int k = 0; k < 9 && score != score; ++k) {
            score = scores[size_t(std::clamp(row + k / 3 - 1, 0, rows - 1)) * columns +
                           std::clamp(column + k % 3 - 1, 0, columns - 1)];
          }
          out[size_t(y) * area.x1 + x] = score;
        }
      }
    }
  });
  for (const Box& run : hidden)
    std::fill_n(out + size_t(run.y0) * area.x1 + run.x0, run.width(), NAN);
}

}  // namespace flawline::array
