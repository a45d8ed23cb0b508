#include "detect/dots.h"

#include <numeric>
#include <utility>

#include "base/per_thread.h"
#include "base/statistics.h"
#include "base/thread_pool.h"
#include "detect/tracing.h"

namespace flawline::detect {
namespace {

constexpr int kKeptRows = 768;
constexpr size_t kFewestInRow = 5, kFewestPits = 6;
// So many dots of a row are taken to be straight. Its evidence is that of the best such stretch.
constexpr size_t kLongestStretch = 14;
constexpr size_t kHeadingDots = 4;
// How far aside the next dot may lie: in pixels, and more for each pixel ahead.
constexpr double kCorridorPx = 2, kCorridorSlope = 0.03;
constexpr double kLeastScatterPx = 0.7;  // of a dot's place
// Others within kDotReach of each dot. With more, rows are there by chance, and pits are counted.
constexpr size_t kCrowd = 14;
// With this many neighbours a dot is in no row, however close that row's dots are.
constexpr size_t kThrong = 3 * kCrowd;
constexpr size_t kTaskDots = 128;

int square_of(double coordinate) { return static_cast<int>(coordinate) / kDotReach; }

// Minus the log of the chance of so many events, where `expected` is far fewer.
double surprise(size_t count, double expected) {
  if (expected >= count) return 0;
  const auto n = static_cast<double>(count);  // by Stirling's formula
  return expected + n * (std::log(n / expected) - 1) + std::log(2 * kPi * n) / 2;
}

void measure_box(Defect& cluster) {
  const Box& box = cluster.box;
  cluster.x = (box.x0 + box.x1) / 2.0, cluster.y = (box.y0 + box.y1) / 2.0;
  cluster.length_px = std::max(box.width(), box.height());
  cluster.width_px = std::min(box.width(), box.height());
  cluster.angle_deg = box.height() > box.width() ? 90 : 0;
  cluster.area_px = kPi / 4 * box.area();
}

}  // namespace

bool lies_on(const Defect& line, Vec at, double contrast) {
  const double reach = line.width_px / 2 + kCorridorPx;
  const int x = static_cast<int>(at.x), y = static_cast<int>(at.y);
  return line.box.grown(int(reach)).holds({x, y, x + 1, y + 1}) && contrast * line.contrast > 0 &&
         foot_on(line.path, at).distance < reach;
}

void join_clusters(Defect& whole, const Defect& other) {
  whole.box = whole.box.joined(other.box);
  whole.strengths.raise_to(other.strengths);
  measure_box(whole);
}

void Dots::add(const Defect& speck) {
  dots_.push_back({{speck.x, speck.y}, float(speck.width_px), float(speck.contrast)});
  // One that comes after the crowd around it was forgotten would seem to stand alone.
  dots_.back().fresh = speck.y >= crowded_above_;
}

void Dots::index() {
  squares_ = {};
  for (const Dot& dot : dots_) {
    const int x = square_of(dot.at.x), y = square_of(dot.at.y);
    squares_ = squares_.joined({x, y, x + 1, y + 1});
  }
  const auto number = [&](const Dot& dot) {
    return size_t(square_of(dot.at.y) - squares_.y0) * squares_.width() + square_of(dot.at.x) -
           squares_.x0;
  };
  starts_.assign(static_cast<size_t>(squares_.area()) + 2, 0);
  for (const Dot& dot : dots_) ++starts_[number(dot) + 2];
  std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
  auto& sorted = scratch<Dot>([] {});
  sorted.resize(dots_.size());
  for (const Dot& dot : dots_) sorted[starts_[number(dot) + 1]++] = dot;
  dots_.swap(sorted);
}

// Calls visit(index) for at least the dots between two corners.
template <class Visit>
void Dots::within(Vec low, Vec high, const Visit& visit) const {
  const Box around =
      Box{square_of(low.x), square_of(low.y), square_of(high.x) + 1, square_of(high.y) + 1}.clipped(
          squares_);
  for (int row = around.y0; row < around.y1 && around.x0 < around.x1; ++row) {
    const uint32_t* starts = &starts_[size_t(row - squares_.y0) * squares_.width()];
    for (size_t k = starts[around.x0 - squares_.x0]; k < starts[around.x1 - squares_.x0]; ++k)
      visit(k);
  }
}

// Calls visit(index, offset) for the dots within kDotReach.
template <class Visit>
void Dots::near(Vec place, const Visit& visit) const {
  // They are listed in batches, with no branch to mispredict.
  constexpr size_t kBatch = 64;
  size_t found[kBatch], count = 0;
  const auto flush = [&] {
    for (size_t k = 0; k < count; ++k) visit(found[k], dots_[found[k]].at - place);
    count = 0;
  };
  within(place - Vec{kDotReach, kDotReach}, place + Vec{kDotReach, kDotReach}, [&](size_t k) {
    const Vec offset = dots_[k].at - place;
    found[count] = k, count += int(offset.dot(offset) <= kDotReach * kDotReach) & !dots_[k].gone;
    if (count == kBatch) flush();
  });
  flush();
}

// Calls visit(index) for the dots that are part of a line.
template <class Visit>
void Dots::along(const Defect& line, const Visit& visit) const {
  const Box box = line.box.grown(int(line.width_px / 2 + kCorridorPx));
  within({double(box.x0), double(box.y0)}, {double(box.x1), double(box.y1)}, [&](size_t k) {
    if (lies_on(line, dots_[k].at, dots_[k].contrast)) visit(k);
  });
}

bool Dots::follows(const Dot& dot, const Dot& next) const {
  const Vec step = next.at - dot.at;
  const double most = options_.line_gap_px + dot.width_px;
  return dot.contrast * next.contrast > 0 && step.dot(step) < most * most;
}

void Dots::lengthen(std::vector<size_t>& row, size_t most) const {
  while (row.size() < most) {
    const Dot& last = dots_[row.back()];
    const Vec heading =
        (last.at - dots_[row[row.size() - std::min(kHeadingDots, row.size())]].at).unit();
    double nearest = HUGE_VAL;
    size_t next = 0;
    const double reach = std::min<double>(options_.line_gap_px + last.width_px, kDotReach);
    const double aside = kCorridorPx + kCorridorSlope * reach;
    const Vec middle = last.at + heading * (reach / 2);
    const Vec half{reach / 2 * std::abs(heading.x) + aside,
                   reach / 2 * std::abs(heading.y) + aside};
    within(middle - half, middle + half, [&](size_t k) {
      const Vec offset = dots_[k].at - last.at;
      const double ahead = heading.dot(offset);
      if (((ahead > 1) &
           (std::abs(heading.cross(offset)) < kCorridorPx + kCorridorSlope * ahead)) &&
          ahead < nearest && follows(last, dots_[k]) && offset.length() <= kDotReach &&
          !dots_[k].gone) {
        nearest = ahead, next = k;
      }
    });
    if (nearest == HUGE_VAL || std::count(row.begin(), row.end(), next)) return;
    row.push_back(next);
  }
}

double Dots::row_evidence(const std::vector<size_t>& row) const {
  const double density = options_.dust / 1e6;
  double best = 0;
  for (size_t first = 0; first < row.size(); ++first) {
    const size_t end = std::min(first + kLongestStretch, row.size());
    for (size_t last = first + kFewestInRow - 1; last < end; ++last) {
      const Vec start = dots_[row[first]].at, chord = dots_[row[last]].at - start;
      const double length = chord.length(), pitch = length / (last - first);
      double aside = kLeastScatterPx, off_pitch = kLeastScatterPx;
      for (size_t k = first + 1; k < last; ++k) {
        const Vec offset = dots_[row[k]].at - start;
        aside = std::max(aside, std::abs(chord.cross(offset)) / length);
        off_pitch = std::max(off_pitch, std::abs(chord.dot(offset) / length - (k - first) * pitch));
      }
      // Any two dots may be its ends. Those between fell into a corridor, or even into step.
      const size_t between = last - first - 1;
      const double pairs = std::log(density * kPi * length * length / 2);
      const double in_line = surprise(between, density * 2 * aside * length);
      const double in_step = -std::log(density * 4 * aside * off_pitch) * between;
      // The corridor is fitted to the dots, which flatters each of them.
      best = std::max(best, std::max(in_line, in_step) - pairs - std::log(between));
    }
  }
  return best;
}

bool Dots::is_in_crowd(const std::vector<size_t>& row) const {
  std::vector<size_t> own = row;
  std::sort(own.begin(), own.end());
  size_t others = 0;
  for (const size_t member : row) {
    near(dots_[member].at,
         [&](size_t k, Vec) { others += !std::binary_search(own.begin(), own.end(), k); });
  }
  return others > kCrowd * row.size();
}

Defect Dots::as_line(const std::vector<size_t>& row, double evidence) const {
  Defect line;
  line.shape = Shape::kLine;
  line.strengths.line = evidence / options_.dots;
  std::vector<float> widths, contrasts;
  for (const size_t k : row) {
    line.path.push_back(dots_[k].at);
    widths.push_back(dots_[k].width_px), contrasts.push_back(dots_[k].contrast);
  }
  line.width_px = quantile(widths, 0.5), line.contrast = quantile(contrasts, 0.5);
  for (int end = 0; end < 2; ++end, std::reverse(line.path.begin(), line.path.end()))
    line.path[0] = line.path[0] + (line.path[0] - line.path[1]).unit() * (line.width_px / 2);
  measure_path(line);
  return line;
}

Dots::Row Dots::best_row(size_t seed, size_t most) const {
  auto &partners = scratch<size_t>([] {}), &row = scratch<size_t>([] {});
  auto& others = scratch<Vec>([] {});
  near(dots_[seed].at, [&](size_t k, Vec offset) {
    others.push_back(offset);
    if (k != seed && follows(dots_[seed], dots_[k])) partners.push_back(k);
  });
  Row best;
  if (others.size() > kThrong) return best;
  for (const size_t partner : partners) {
    const Vec course = (dots_[partner].at - dots_[seed].at).unit();
    const auto is_aside = [&](Vec other) {
      return std::abs(course.cross(other)) > 2 * kCorridorPx;
    };
    if (size_t(std::count_if(others.begin(), others.end(), is_aside)) > kCrowd) continue;
    row = {seed, partner};
    lengthen(row, most);
    std::reverse(row.begin(), row.end());
    lengthen(row, most);
    if (row.size() == most) return {row};
    if (row.size() < kFewestInRow || row.size() <= best.dots.size()) continue;
    if (const double own = row_evidence(row); own >= options_.dots) best = {row, own};
  }
  return best;
}

// In a grid, a dot has two more at one step to the side of its row: both one way, or one each way.
std::optional<Defect> Dots::as_grid(const Defect& line) const {
  constexpr double kMostDots = 0.7;
  const auto has_dot = [&](Vec place) {
    bool found = false;
    const Vec slack{kCorridorPx, kCorridorPx};
    within(place - slack, place + slack,
           [&](size_t k) { found |= (dots_[k].at - place).length() < kCorridorPx; });
    return found;
  };
  std::vector<double> pitches;
  size_t count = 0;
  along(line, [&](size_t k) {
    const Vec at = dots_[k].at, course = foot_on(line.path, at).course;
    double pitch = HUGE_VAL;
    near(at, [&](size_t, Vec step) {
      if (std::abs(course.cross(step)) > 2 * kCorridorPx &&
          (has_dot(at - step) || has_dot(at + step * 2)))
        pitch = std::min(pitch, step.length());
    });
    ++count;
    if (pitch < HUGE_VAL) pitches.push_back(pitch);
  });
  if (pitches.size() < std::max<double>(kMostDots * count, kFewestInRow - 1)) return std::nullopt;
  Defect area;
  area.shape = Shape::kArea, area.strengths.area = line.score(), area.contrast = line.contrast;
  area.box = line.box.grown(int(quantile(pitches, 0.5) / 2));
  measure_box(area);
  return area;
}

std::vector<Defect> Dots::find_rows() {
  index();
  // Few dots are in any row, and all threads can find out which.
  auto& seeds = scratch<uint32_t>([] {});
  for (uint32_t k = 0; options_.dots > 0 && k < dots_.size(); ++k) {
    if (dots_[k].fresh) seeds.push_back(k);
  }
  std::vector<uint8_t> may_be_in_row(seeds.size());
  parallel_ranges(seeds.size(), kTaskDots, [&](size_t begin, size_t end) {
    for (size_t k = begin; k < end; ++k)
      may_be_in_row[k] = !best_row(seeds[k], kLongestStretch).dots.empty();
  });
  std::vector<Defect> lines;
  for (size_t k = 0; k < seeds.size(); ++k) {
    if (!may_be_in_row[k] || dots_[seeds[k]].in_row) continue;
    const auto [row, evidence] = best_row(seeds[k], SIZE_MAX);
    if (row.empty() || is_in_crowd(row)) continue;
    for (const size_t member : row) dots_[member].in_row = true;
    lines.push_back(as_line(row, evidence));
  }
  for (Dot& dot : dots_) dot.fresh = dot.in_row = false;
  return lines;
}

void Dots::claim(const Defect& line, bool finished) {
  along(line, [&](size_t k) { dots_[k].claimed = true, dots_[k].gone |= finished; });
}

// The disc round a place that dust is least likely to fill so. Its score may be under 1.
Dots::Cluster Dots::cluster_round(Vec centre) const {
  constexpr double kLeastRadiusPx = 8;  // specks that are closer run together
  constexpr size_t kMostWeighed = 64;   // pits; the evidence of more is plain
  auto& pits = scratch<std::pair<double, size_t>>([] {});
  near(centre, [&](size_t k, Vec offset) {
    if (!dots_[k].claimed) pits.emplace_back(offset.dot(offset), k);
  });
  const size_t weighed = std::min(pits.size(), kMostWeighed);
  if (weighed < pits.size()) std::nth_element(pits.begin(), pits.begin() + weighed, pits.end());
  std::sort(pits.begin(), pits.begin() + weighed);
  Cluster cluster;
  Box box;
  for (size_t k = 0; k < weighed; ++k) {
    const Dot& pit = dots_[pits[k].second];
    const int x = static_cast<int>(pit.at.x), y = static_cast<int>(pit.at.y);
    box = box.joined(Box{x, y, x + 1, y + 1}.grown(int(pit.width_px / 2)));
    if (k + 1 < kFewestPits) continue;
    // The disc is there because of one pit, so that one is no surprise.
    const double area = kPi * std::max(pits[k].first, kLeastRadiusPx * kLeastRadiusPx);
    const double score = surprise(k, area * options_.dust / 1e6) / options_.pits;
    if (score > cluster.score) cluster = {box, score, pit.contrast};
  }
  return cluster;
}

std::optional<Dots::Cluster> Dots::cluster_at(const Dot& dot, size_t most) const {
  size_t count = 0;
  near(dot.at, [&](size_t, Vec) { ++count; });
  if (count > most) return std::nullopt;
  if (count < kFewestPits) return Cluster{};
  const Cluster first = cluster_round(dot.at);
  if (first.score == 0 || first.score >= 1) return first;
  // A small cluster may have no pit in its middle.
  return cluster_round({(first.box.x0 + first.box.x1) / 2.0, (first.box.y0 + first.box.y1) / 2.0});
}

std::vector<Defect> Dots::find_clusters(int above) {
  std::vector<const Dot*> seeds;
  for (Dot& dot : dots_) {
    if (options_.pits == 0 || dot.counted || dot.claimed || dot.at.y >= above) continue;
    dot.counted = true, seeds.push_back(&dot);
  }
  // Those in a crowd are left for later, when most of them lie in a cluster already.
  std::vector<std::optional<Cluster>> found(seeds.size());
  parallel_ranges(seeds.size(), kTaskDots, [&](size_t begin, size_t end) {
    for (size_t k = begin; k < end; ++k) found[k] = cluster_at(*seeds[k], kCrowd);
  });
  std::vector<Defect> clusters;
  for (size_t k = 0; k < seeds.size(); ++k) {
    // Well inside a cluster, a pit can add nothing to it.
    const int x = static_cast<int>(seeds[k]->at.x), y = static_cast<int>(seeds[k]->at.y);
    if (!clusters.empty() && clusters.back().box.holds(Box{x, y, x, y}.grown(kDotReach / 2)))
      continue;
    const Cluster best = found[k] ? *found[k] : *cluster_at(*seeds[k], SIZE_MAX);
    if (best.score < 1) continue;
    Defect cluster;
    cluster.shape = Shape::kArea;
    cluster.box = best.box, cluster.strengths.area = best.score, cluster.contrast = best.contrast;
    measure_box(cluster);
    if (!clusters.empty() && clusters.back().box.overlaps(cluster.box)) {
      join_clusters(clusters.back(), cluster);
    } else {
      clusters.push_back(std::move(cluster));
    }
  }
  const auto old = [&](const Dot& dot) { return dot.gone || dot.at.y < above - kKeptRows; };
  const auto first_old = std::remove_if(dots_.begin(), dots_.end(), old);
  const double rows = above - kKeptRows - std::exchange(forgotten_above_, above - kKeptRows);
  const double discs = rows * squares_.width() / (kPi * kDotReach);
  if (rows > 0 && dots_.end() - first_old > kCrowd * discs && first_old != dots_.end())
    crowded_above_ = forgotten_above_ + kDotReach;
  dots_.erase(first_old, dots_.end());
  return clusters;
}

}  // namespace flawline::detect
