#include "classify/views.h"

#include "base/buffer.h"
#include "base/thread_pool.h"
#include "classify/pictures.h"

namespace flawline::classify {
namespace {

constexpr int kViewsOfAChannel = 3, kViewPixels = kView * kView;
constexpr int kSizeTraits = 2, kViewTraits = 2;
// A view spans this many times a side of the box, and these pixels more, to show its surroundings.
constexpr double kSpan = 1.25, kMarginPx = 8;
constexpr int kLeastSquarePx = 32;
// Of a longer defect, a stretch is shown. With its margin it must fit in the rows that scans hold.
constexpr int kLongestShownPx = 640, kLargestWindowPx = 1024;
// Grey steps, added to a view's spread, so that plain noise is not blown up into texture.
constexpr float kLeastSpread = 2;
// Spreads. One bright pixel would otherwise take the whole range of an 8-bit engine.
constexpr float kFarthest = 6;
constexpr size_t kBatch = 16;  // defects
// A strip's length over its width. A narrower one would lose a line that curves.
constexpr double kStripAspect = 4;
// Turning blurs, so it is done on this many pixels for each of the view's.
constexpr double kOversampling = 1.5;
constexpr int kTurnedMiddlePx = 92;  // holds a view at any angle

using Pictures = std::array<Picture, kViewsOfAChannel>;
using View = Eigen::Map<Picture>;

Box centred(const Box& on, int width, int height) {
  const auto start = [](int low, int high, int size) {
    return static_cast<int>(std::floor((low + high - size) / 2.0));
  };
  const int x = start(on.x0, on.x1, width), y = start(on.y0, on.y1, height);
  return {x, y, x + width, y + height};
}

int longer_side(const Box& box) { return std::max({box.width(), box.height(), 1}); }

int span_of(int side) { return static_cast<int>(kSpan * side + kMarginPx); }

Box square_of(const Box& box) {
  const int side = std::max(span_of(longer_side(box)), kLeastSquarePx);
  return centred(box, side, side);
}

// All that the views of a box are cut from.
Box window_of(const Box& box, bool aligned) {
  // A square that is turned to the box's diagonal spans both of its sides.
  const int side =
      aligned ? std::clamp(span_of(box.width() + box.height()), kTurnedMiddlePx, kLargestWindowPx)
              : std::max(square_of(box).width(), kView);
  return centred(box, side, side);
}

// The end that was scanned last, since the other may be gone.
Box shown_of(const Box& box, const std::vector<Vec>& path) {
  if (longer_side(box) <= kLongestShownPx) return box;
  const Vec end = path.empty()                     ? Vec{(box.x0 + box.x1) / 2.0, 1.0 * box.y1}
                  : path.front().y > path.back().y ? path.front()
                                                   : path.back();
  const int width = std::min(box.width(), kLongestShownPx);
  const int height = std::min(box.height(), kLongestShownPx);
  const int x = std::clamp(int(end.x) - width / 2, box.x0, box.x1 - width);
  const int y = std::clamp(int(end.y) - height / 2, box.y0, box.y1 - height);
  return {x, y, x + width, y + height};
}

// Beyond what is held, the last pixel goes on.
Picture pixels_of(const ImageView& image, const Box& held, const Box& window) {
  Picture pixels(window.height(), window.width());
  const int left = std::clamp(held.x0 - window.x0, 0, window.width());
  const int right = std::clamp(held.x1 - window.x0, 0, window.width());
  for (int y = 0; y < pixels.rows(); ++y) {
    const auto copy = [&](const auto* row) {
      float* const to = &pixels(y, 0);
      std::fill(to, to + left, row[held.x0]);
      if (left < right) std::copy(&row[window.x0 + left], &row[window.x0 + right], to + left);
      std::fill(to + right, to + window.width(), row[held.x1 - 1]);
    };
    const uint8_t* row = image.row(std::clamp(window.y0 + y, held.y0, held.y1 - 1));
    image.bits == 8 ? copy(row) : copy(reinterpret_cast<const uint16_t*>(row));
  }
  return pixels;
}

// Of bins, and no more of them than a view can show. It is 0 where nothing is known.
Picture residuals_of(const Scene& scene, int channel, const Box& window) {
  const int step = 2 * std::max(window.width() / (2 * kView), 1);
  const ImageView& image = scene.channels[channel];
  Picture residuals = Picture::Zero(window.height() / step, window.width() / step);
  for (int row = 0; row < residuals.rows(); ++row) {
    for (int column = 0; column < residuals.cols(); ++column) {
      const int x = (window.x0 + column * step + step / 2) & ~1;
      const int y = (window.y0 + row * step + step / 2) & ~1;
      if (!scene.held.holds({x, y, x + 2, y + 2})) continue;
      const int sum =
          image.at(x, y) + image.at(x + 1, y) + image.at(x, y + 1) + image.at(x + 1, y + 1);
      const float residual = sum / 4.f - scene.good.expected(channel, x / 2, y / 2);
      if (std::isfinite(residual)) residuals(row, column) = residual;
    }
  }
  return residuals;
}

struct Aligned {
  Pictures pictures;
  Axis axis;
};

// The square, the strip and the middle, each turned so that the box's content lies level.
Aligned align(Picture window, const Box& box) {
  const Eigen::Index margin = (window.rows() - kTurnedMiddlePx) / 2;
  const StripCutter middle(window.block(margin, margin, kTurnedMiddlePx, kTurnedMiddlePx), 1);
  const double width = std::max(box.width(), 1), height = std::max(box.height(), 1);
  const StripCutter fine(std::move(window),
                         kSpan * std::hypot(width, height) / (kStripAspect * kView));
  const Axis axis = find_axis(fine, width, height);
  const double side = std::max<double>(kSpan * axis.length + kMarginPx, kLeastSquarePx);
  const double strip_width = std::max(std::min<double>(side, kView), side / kStripAspect);
  return {{fine.coarser(side / (kOversampling * kView)).cut(axis.direction, side, side),
           fine.cut(axis.direction, side, strip_width), middle.cut(axis.direction, kView, kView)},
          axis};
}

void make_view(const Picture& picture, float grey_step, float* pixels, float* traits) {
  Picture view = resized(picture, kView) / grey_step;
  const float mean = view.mean();
  view -= mean;
  const float spread = std::sqrt(view.square().mean()) + kLeastSpread;
  View(pixels, kView, kView) = (view / spread).max(-kFarthest).min(kFarthest);
  traits[0] = std::log(spread);
  traits[1] = mean;
}

}  // namespace

Viewing::Viewing(const FieldReader& taught)
    : channels(taught.integer("channels", 1, kMaxChannels)),
      bits(taught.integer("bits", 8, 16)),
      aligned(taught.integer("aligned", 0, 1)),
      residual(taught.integer("residual", 0, 1)),
      grey_step(static_cast<float>(taught.number("grey_step", 1, 257))) {}

int Viewing::views() const { return channels * kViewsOfAChannel; }

int Viewing::traits() const { return kSizeTraits + kViewTraits * views(); }

void Viewer::add(size_t id, const Box& box, const std::vector<Vec>& path) {
  waiting_.push_back({id, box, shown_of(box, path)});
}

void Viewer::cut_one(const Scene& scene, const Waiting& one, float* views, float* traits) const {
  float& log_length = *traits++;
  float& log_width = *traits++;
  log_length = std::log(float(longer_side(one.box)));
  log_width =
      viewing_.aligned ? 0 : std::log(std::max(std::min(one.box.width(), one.box.height()), 1));
  const Box square = square_of(one.shown);
  const Box stretched = centred(one.shown, span_of(one.shown.width()), span_of(one.shown.height()));
  for (int channel = 0; channel < viewing_.channels; ++channel) {
    const auto pixels = [&](const Box& window) {
      return pixels_of(scene.channels[channel], scene.held, window);
    };
    Pictures pictures;
    if (viewing_.aligned) {
      Aligned aligned = align(pixels(window_of(one.shown, true)), one.shown);
      pictures = std::move(aligned.pictures);
      // The sides of a box change with the angle of what is in it.
      log_length += std::log(aligned.axis.length / longer_side(one.shown)) / viewing_.channels;
      log_width += std::log(aligned.axis.thickness) / viewing_.channels;
    } else {
      pictures = {pixels(square), pixels(stretched),
                  viewing_.residual ? residuals_of(scene, channel, square)
                                    : pixels(centred(one.shown, kView, kView))};
    }
    for (const Picture& picture : pictures) {
      make_view(picture, viewing_.grey_step, views, traits);
      views += kViewPixels, traits += kViewTraits;
    }
  }
}

std::vector<size_t> Viewer::cut(const Scene& scene, const std::function<void(const Batch&)>& take) {
  const int channels = static_cast<int>(scene.channels.size()), bits = scene.channels[0].bits;
  require(channels == viewing_.channels && bits == viewing_.bits, "the image is ", bits,
          "-bit with ", channels, channels == 1 ? " channel" : " channels",
          ", but the recipe was taught on ", viewing_.bits, "-bit images with ", viewing_.channels);
  std::vector<Waiting> due, later;
  std::vector<size_t> gone;
  for (const Waiting& one : waiting_) {
    const Box middle = centred(one.shown, kView, kView);
    if (!scene.is_last && window_of(one.shown, viewing_.aligned).y1 > scene.held.y1) {
      later.push_back(one);
    } else if (scene.held.y0 > 0 && middle.y0 < scene.held.y0) {
      gone.push_back(one.id);
    } else {
      due.push_back(one);
    }
  }
  waiting_ = std::move(later);
  Batch batch;
  const size_t view_floats = size_t(viewing_.views()) * kViewPixels, traits = viewing_.traits();
  for (size_t first = 0; first < due.size(); first += kBatch) {
    const size_t count = std::min(kBatch, due.size() - first);
    batch.ids.resize(count);
    batch.views.resize(count * view_floats);
    batch.traits.resize(count * traits);
    parallel_for(static_cast<int>(count), [&](int k) {
      batch.ids[k] = due[first + k].id;
      cut_one(scene, due[first + k], &batch.views[k * view_floats], &batch.traits[k * traits]);
    });
    take(batch);
    poll_cancel();
  }
  return gone;
}

}  // namespace flawline::classify
