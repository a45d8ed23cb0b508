#include "detect/gatherer.h"

#include <tuple>

#include "base/move_if.h"
#include "base/thread_pool.h"
#include "detect/profile.h"
#include "detect/tracing.h"

namespace flawline::detect {
namespace {

// Two lines are one where they run this near, at under 26 degrees.
constexpr int kSamePx = 4;
constexpr double kSameAlignment = 0.9;
constexpr double kEndChordPx = 16;

// Whether a path's last node lies on another path, and runs along it.
bool ends_on(const Path& path, const Path& other) {
  const Foot foot = foot_on(other, path.back());
  const Vec outwards = (path.back() - before_end(path, kEndChordPx)).unit();
  return foot.distance < kSamePx && std::abs(foot.course.dot(outwards)) > kSameAlignment;
}

}  // namespace

bool Gatherer::is_wanted(const Options& options) {
  return options.tail > 0 || options.dots > 0 || options.pits > 0;
}

bool Gatherer::follows(const Defect& defect) {
  return defect.path.size() >= 2 && defect.width_px <= kWidestProfilePx;
}

void Gatherer::Line::reverse() {
  std::reverse(defect.path.begin(), defect.path.end());
  std::swap(front, back);
}

void Gatherer::add_spot(Defect spot) {
  if (spot.kind == Kind::kSpeck) dots_.add(spot);
  spots_.push_back(std::move(spot));
}

void Gatherer::add_line(Defect line) { lines_.push_back({std::move(line)}); }

void Gatherer::add_start(Defect line) {
  Line& start = lines_.emplace_back(Line{std::move(line), true});
  if (start.defect.path.front().y > start.defect.path.back().y) start.reverse();
  start.back.ended = true;
}

void Gatherer::follow(const View& view, Line& line) const {
  if (options_.tail == 0) return void(line.front.ended = line.back.ended = true);
  if (line.channel < 0) line.channel = fit_profile(view, line.defect);
  for (int end = 0; end < 2; ++end, line.reverse()) {
    Tail& tail = line.back;
    tail.ended = tail.ended || follow_tail(options_, view, line.channel, line.defect, tail);
  }
  const double by_tails = (line.front.evidence + line.back.evidence) / options_.hint_tails;
  if (line.defect.score() < options_.reach && by_tails >= 1)
    line.defect.strengths.raise_to({0, by_tails, 0}), line.was_hint = true;
  measure_path(line.defect);
  line.changed = true;
}

// The whole keeps its own path and measures, and gains what the other has beyond its ends.
bool Gatherer::merge(Line& whole, const Line& original) {
  if (original.defect.score() < 1 || whole.defect.contrast * original.defect.contrast < 0 ||
      !whole.defect.box.grown(kSamePx).overlaps(original.defect.box)) {
    return false;
  }
  Line other = original;
  Path &path = whole.defect.path, &theirs = other.defect.path;
  int own_ends = 0, their_ends = 0;
  for (int end = 0; end < 2; ++end, whole.reverse(), other.reverse())
    own_ends += ends_on(path, theirs), their_ends += ends_on(theirs, path);
  // A branch shares one end, and two arcs between the same places part in the middle.
  const bool own_inside = own_ends > their_ends;
  const Vec middle = resampled(own_inside ? path : theirs, 2)[1];
  if (own_ends + their_ends < 2 ||
      (std::max(own_ends, their_ends) == 2 &&
       foot_on(own_inside ? theirs : path, middle).distance >= kSamePx)) {
    return false;
  }
  for (int end = 0; end < 2; ++end, whole.reverse()) {
    if (!ends_on(path, theirs)) continue;
    const Vec last = path.back(), outwards = (last - before_end(path, kEndChordPx)).unit();
    if (foot_on(theirs, last).course.dot(outwards) < 0) other.reverse();
    if (other.is_start && !other.back.begun) continue;  // where it was cut off
    // A hint just beyond an end may be noise, which followed this line for its evidence.
    if (other.was_hint && (theirs.back() - last).length() < kTailReach / 2) continue;
    for (size_t k = foot_on(theirs, last).segment + 1; k < theirs.size(); ++k) {
      if (outwards.dot(theirs[k] - last) > 1 || (theirs[k] - last).length() > 2 * kSamePx)
        path.push_back(theirs[k]), whole.back = {true, other.back.ended};
    }
  }
  whole.defect.strengths.raise_to(other.defect.strengths);
  measure_path(whole.defect);
  whole.changed = true;
  return true;
}

void Gatherer::merge_lines() {
  // The line with the most evidence gives the measures.
  std::stable_sort(lines_.begin(), lines_.end(), [](const Line& a, const Line& b) {
    return std::tuple(a.is_defect(), !a.was_hint, a.defect.strengths.line) >
           std::tuple(b.is_defect(), !b.was_hint, b.defect.strengths.line);
  });
  for (size_t k = 0; k < lines_.size() && lines_[k].is_defect(); ++k) {
    for (size_t j = k + 1; j < lines_.size(); ++j) {
      if (!(lines_[k].changed || lines_[j].changed) || !merge(lines_[k], lines_[j])) continue;
      lines_.erase(lines_.begin() + j);
      j = k;  // it may now reach those that it did not
    }
  }
  for (Line& line : lines_) line.changed = false;
}

// A row is looked at in each band until it is finished, since the rows below it come later.
void Gatherer::take_out_grids() {
  std::vector<Line> rows;
  move_if(lines_, rows, [&](const Line& line) {
    std::optional<Defect> area = line.is_dotted ? dots_.as_grid(line.defect) : std::nullopt;
    if (area) add_cluster(std::move(*area));
    return area.has_value();
  });
}

void Gatherer::absorb_spots(const Defect& line) {
  constexpr double kDashElongation = 2, kDashSlackPx = 2;
  const Box near = line.box.grown(int(line.width_px) + kSamePx);
  const auto is_part = [&](const Defect& spot) {
    if (!near.overlaps(spot.box)) return false;
    const bool dash = spot.shape == Shape::kSpot && spot.width_px < line.width_px + kDashSlackPx &&
                      spot.length_px > kDashElongation * spot.width_px;
    return (spot.kind == Kind::kSpeck || dash) && lies_on(line, {spot.x, spot.y}, spot.contrast);
  };
  spots_.erase(std::remove_if(spots_.begin(), spots_.end(), is_part), spots_.end());
}

void Gatherer::add_cluster(Defect cluster) {
  for (size_t k = 0; k < clusters_.size();) {
    if (!clusters_[k].box.grown(kDotReach / 2).overlaps(cluster.box)) {
      ++k;
      continue;
    }
    join_clusters(cluster, clusters_[k]);
    clusters_.erase(clusters_.begin() + k);
    k = 0;
  }
  clusters_.push_back(std::move(cluster));
}

Gatherer::Finished Gatherer::advance(const View& view, const std::vector<Box>& open) {
  for (Defect& row : dots_.find_rows()) add_line(std::move(row)), lines_.back().is_dotted = true;
  take_out_grids();
  // Twice, since a line that has gained an end must be followed from there.
  for (int round = 0; round < 2; ++round) {
    std::vector<Line*> open_ended;
    for (Line& line : lines_) {
      if (!line.is_followed()) open_ended.push_back(&line);
    }
    parallel_for(static_cast<int>(open_ended.size()), [&](int k) { follow(view, *open_ended[k]); });
    merge_lines();
  }
  const auto is_behind = [&](const Box& box, int rows) {
    return view.at_end || box.y1 + rows <= view.held.y1;
  };
  std::vector<Line> lines;
  move_if(lines_, lines, [&](const Line& line) {
    const Box around = line.defect.box.grown(kSamePx);
    return view.at_end || (line.is_followed() && is_behind(around, kTailReach) &&
                           std::none_of(open.begin(), open.end(),
                                        [&](auto& box) { return box.overlaps(around); }));
  });
  for (const auto* some : {&lines, &lines_}) {
    for (const Line& line : *some) {
      if (line.is_defect()) absorb_spots(line.defect), dots_.claim(line.defect, some == &lines);
    }
  }
  for (Defect& cluster : dots_.find_clusters(view.held.y1 + (view.at_end ? 1 : -kDotReach)))
    add_cluster(std::move(cluster));

  Finished finished;
  for (Line& line : lines) {
    if (line.is_defect()) finished.wholes.push_back(std::move(line.defect));
  }
  // A dot that is still to be looked at may gather others from this far above it.
  move_if(clusters_, finished.wholes, [&](auto& one) { return is_behind(one.box, 3 * kDotReach); });
  finished.spots.reserve(spots_.size());
  move_if(spots_, finished.spots, [&](auto& one) { return is_behind(one.box, kTailReach); });
  return finished;
}

std::vector<Box> Gatherer::held_between(int top, int bottom) const {
  std::vector<Box> boxes;
  const auto add = [&](const Box& box) {
    if (box.y0 < bottom && box.y1 > top) boxes.push_back(box);
  };
  for (const Defect& cluster : clusters_) add(cluster.box);
  for (const Line& line : lines_) {
    if (!line.is_defect() || line.defect.box.y0 >= bottom) continue;
    const Path points = resampled(line.defect.path, 1 + int(line.defect.length_px / kEndChordPx));
    for (size_t k = 1; k < points.size(); ++k) add(box_along(points[k - 1], points[k], 0));
  }
  return boxes;
}

}  // namespace flawline::detect
