#include "surface/model.h"

#include <algorithm>
#include <deque>

#include "surface/lighting.h"
#include "surface/part_layout.h"
#include "surface/review.h"

namespace flawline::surface {
namespace {

Calibration read_calibration(const FieldReader& fields, int64_t width) {
  auto gain = fields.floats("gain", {width}, 0.01, 100);
  auto offset = fields.floats("offset", {static_cast<int64_t>(gain.size())}, -1e7, 1e7);
  require<RecipeError>(!gain.empty(), "the recipe's calibration has no columns");
  Calibration learned{std::move(gain),
                      std::move(offset),
                      fields.number("level", -1e6, 1e6),
                      fields.number("noise", 0, 1e6),
                      fields.number("dark_share", 0, 1),
                      fields.has("notch_px") ? fields.number("notch_px", 0, 1e9) : kNaN};
  if (fields.has("black")) learned.black = fields.number("black", -1e6, learned.level);
  if (fields.has("unevenness")) learned.unevenness = fields.number("unevenness", 0, 1e6);
  return learned;
}

// Why an outline that was not learned may be that of a broken part; empty if nothing says so.
std::string outline_doubt(const Lighting& lighting, const Calibration* learned) {
  constexpr double kLeastNotchPx = 5;   // tracing in bins leaves 3 on a smooth edge
  constexpr double kShareSlack = 0.02;  // a turned part has more cells on its edge
  const auto& [depth, at] = lighting.free_layout().deepest_notch();
  const double dark = lighting.exposure().dark_share();
  const bool had_outline = learned && learned->dark_share > 0;
  const bool darker = had_outline && dark > learned->dark_share + kShareSlack;
  double usual = had_outline ? learned->notch_px : 0;
  // A recipe of format 1 knows only the share. With that right, a notch may be the part's own.
  if (std::isnan(usual)) usual = darker ? 0 : HUGE_VAL;
  if (depth > usual + kLeastNotchPx) {
    return text("the outline is ragged, with a notch of ", std::lround(depth), " px at (", at.x,
                ", ", at.y, "); if that is the part's shape, learn from whole good parts");
  }
  if (!darker || std::isnan(learned->notch_px)) return "";
  return text(100 * dark, "% of the scan is dark, against ", 100 * learned->dark_share,
              "% of the recipe's scans");
}

class Glass : public inspect::Expectation {
 public:
  Glass(const inspect::HeldRows& rows, const std::vector<Calibration>& calibrations,
        const LearnedPart* part, const detect::Options& detection, const simd::Level& simd)
      : rows_(rows), calibrations_(calibrations), detection_(detection) {
    if (part) part_.emplace(*part, FlatRows(rows, part->guide, calibration(part->guide), simd));
    for (size_t k = 0; k < rows.channels().size(); ++k) {
      lightings_.emplace_back(FlatRows(rows, int(k), calibration(k), simd),
                              part_ ? &*part_ : nullptr);
    }
  }

  bool prepare(int band, bool at_end) override {
    if (part_ && !part_->settle(band + Lighting::kFirstBands - 1, at_end)) return false;
    bool ready = true;
    for (Lighting& lighting : lightings_) ready &= lighting.prepare(band, at_end);
    return ready;
  }

  std::function<void()> work_ahead(int band, bool at_end) override {
    // A learned part's layout and pose move on with the rows, and measuring reads both.
    if (part_ || !lightings_[0].can_measure(band, at_end)) return {};
    return [this, band, at_end] {
      for (Lighting& lighting : lightings_) lighting.measure(band, at_end);
    };
  }

  void expect(detect::Block& block, inspect::BlockStatuses& statuses) const override {
    for (int k = 0; k < block.channels; ++k) lightings_[k].standardise(block, k);
    statuses.paint(block.pixels, inspect::inspected());
    // What one lighting calls outside cannot cover up what another failed to see.
    for (const bool outside : {true, false}) {
      for (const Lighting& lighting : lightings_)
        lighting.exposure().paint(block.pixels, outside, statuses);
    }
    for (const Lighting& lighting : lightings_)
      lighting.free_layout().paint(block.pixels, statuses);
    if (part_) part_->paint(block.pixels, statuses);
  }

  float noise(int channel, int x, int y) const override { return lightings_[channel].noise(x, y); }

  void differences(int channel, int x, int y, float mean, float* pixels) const override {
    lightings_[channel].differences(x, y, mean, pixels);
  }

  void read_row(int channel, int x, int y, int count, float* out) const override {
    lightings_[channel].read_row(x, y, count, out);
  }

  bool describe(Defect& defect) const override {
    if (part_) part_->describe(defect);
    const Exposure::Outlook& exposure = lightings_[0].outlook();
    if (is_dig(detection_, defect, exposure.bright_ground)) defect.kind = Kind::kBubble;
    return !is_frame_edge(defect, rows_.area(), exposure.noise) &&
           std::none_of(lightings_.begin(), lightings_.end(), [&](const Lighting& lighting) {
             return lighting.outlook().explains(defect);
           });
  }

  int send_tiles(int top, const std::vector<int>& columns,
                 classify::StripClassifier& classifier) const override {
    for (const Lighting& lighting : lightings_) lighting.send_tiles(top, columns, classifier);
    return static_cast<int>(lightings_.size());
  }

  std::vector<Defect> take_defects(int band) override {
    return part_ ? part_->take_chips(band) : std::vector<Defect>();
  }

  std::vector<Defect> conclude(Evidence& evidence) override {
    for (Lighting& lighting : lightings_) lighting.conclude(evidence);
    for (size_t k = 0; k < lightings_.size(); ++k) {
      const std::string doubt = outline_doubt(lightings_[k], calibration(k));
      if (!doubt.empty()) evidence.doubts.push_back(doubt);
    }
    return part_ ? part_->conclude(evidence) : std::vector<Defect>();
  }

  std::map<std::string, double> readings() const override {
    std::map<std::string, double> found;
    for (size_t k = 0; k < lightings_.size(); ++k) {
      found[text("channel", k, "/noise")] = lightings_[k].exposure().mean_noise();
      found[text("channel", k, "/dark_share")] = lightings_[k].exposure().dark_share();
      found[text("channel", k, "/notch_px")] = lightings_[k].free_layout().deepest_notch().depth_px;
      found[text("channel", k, "/unevenness")] = lightings_[k].exposure().unevenness();
      found[text("channel", k, "/dusty_share")] = lightings_[k].exposure().dusty_share();
    }
    return found;
  }

 private:
  const Calibration* calibration(size_t channel) const {
    return calibrations_.empty() ? nullptr : &calibrations_[channel];
  }

  const inspect::HeldRows& rows_;
  const std::vector<Calibration>& calibrations_;
  const detect::Options& detection_;
  std::optional<PartLayout> part_;
  std::deque<Lighting> lightings_;
};

}  // namespace

Model::Model(const FieldReader& fields) : simd_(simd::level()), detection_(fields) {
  if (!fields.has("channels")) return;
  bits_ = fields.integer("bits", 8, 16);
  for (int k = 0, count = fields.integer("channels", 1, kMaxChannels); k < count; ++k) {
    calibrations_.push_back(
        read_calibration(fields.group(text("channel", k)), k ? needs().width : FieldReader::kAny));
  }
  if (fields.has("part/edges"))
    part_ =
        std::make_shared<LearnedPart>(fields.group("part"), static_cast<int>(calibrations_.size()));
}

inspect::Needs Model::needs() const {
  const int width = calibrations_.empty() ? 0 : static_cast<int>(calibrations_[0].gain.size());
  const int bands = Lighting::kFirstBands + (part_ ? PartLayout::kBandsAhead : 0);
  return {width, bits_, static_cast<int>(calibrations_.size()), bands * kBand, kBand};
}

std::unique_ptr<inspect::Expectation> Model::open(const inspect::HeldRows& rows) const {
  return std::make_unique<Glass>(rows, calibrations_, part_.get(), detection_, simd_);
}

}  // namespace flawline::surface
