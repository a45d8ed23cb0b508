// The calls that do the work.
#include <cstdlib>

#include "base/thread_pool.h"
#include "capi/handles.h"

using namespace flawline;
using namespace flawline::capi;

namespace {

class Options {
 public:
  explicit Options(const flawline_options* given_options) {
    if (!given_options) return;
    const flawline_options options = read_struct(given_options, "options");
    threads_ = options.threads;
    require(threads_ >= 0, "options.threads is ", threads_, ", but must not be negative");
    if (options.cancel) cancelled_ = live(options.cancel, "options.cancel").requested;
    if (options.classifier) {
      const flawline_classifier& given = live(options.classifier, "options.classifier");
      if (given.engine.classify) engine_ = &given.engine;
      if (given.backbone.classify) backbone_ = &given.backbone;
    }
    if (options.backbone) {
      const flawline_classifier& given = live(options.backbone, "options.backbone");
      backbone_ = given.backbone.classify ? &given.backbone : &given.engine;
    }
  }

  CallScope scope() const {
    const auto poll = [this] {
      if (cancelled_ && *cancelled_) throw Cancelled();
    };
    poll();
    return CallScope(threads_, poll);
  }
  // Lasts only for the call that was given the options.
  const Engine* engine() const { return engine_; }
  classify::Backbone backbone() const {
    if (!backbone_) return {};
    return [engine = *backbone_](const float* views, int count, float* found, int features) {
      for (int first = 0; first < count; first += std::min(engine.batch_size, count)) {
        engine.classify(views + size_t(first) * FLAWLINE_VIEW * FLAWLINE_VIEW,
                        std::min(engine.batch_size, count - first),
                        found + size_t(first) * features, features);
      }
    };
  }

 private:
  int threads_ = 0;
  std::shared_ptr<std::atomic<bool>> cancelled_;
  const Engine *engine_ = nullptr, *backbone_ = nullptr;
};

void check_layout(const char* name, const void* data, int columns, int rows, int64_t stride,
                  int item_bytes, int item_step) {
  require(data != nullptr, "the data of ", name, " is null");
  constexpr int kMax = 1 << 30;
  require(columns >= 1 && rows >= 1 && columns < kMax && rows < kMax, name, " has ", rows,
          " rows of ", columns, ", but each must be from 1 to ", kMax - 1);
  const int64_t row_bytes = int64_t{columns} * item_step, most = (int64_t{1} << 56) / rows;
  require(stride >= -most && stride <= most && std::abs(stride) >= row_bytes, "the stride of ",
          name, " is ", stride, ", but a row takes ", row_bytes, " bytes");
  require(reinterpret_cast<uintptr_t>(data) % item_bytes == 0 && stride % item_bytes == 0,
          "the address and stride of ", name, " must be multiples of ", item_bytes);
}

Image image_of(const flawline_image* given_image, const char* name) {
  const flawline_image image = read_struct(given_image, name);
  require(image.bits == 8 || image.bits == 16, name, " has ", image.bits,
          " bits, but must have 8 or 16");
  require(image.channels >= 0 && image.channels <= kMaxChannels, name, " has ", image.channels,
          " channels, but may have 1 to ", kMaxChannels);
  const int bytes = image.bits / 8, channels = std::max(image.channels, 1);
  const int pixel_step = image.pixel_step ? image.pixel_step : channels * bytes;
  const int64_t channel_step = image.channel_step ? image.channel_step : bytes;
  constexpr int64_t kMostStep = int64_t{1} << 52;
  require(pixel_step > 0 && pixel_step % bytes == 0 && channel_step % bytes == 0 &&
              channel_step > -kMostStep && channel_step < kMostStep,
          "the pixel_step and channel_step of ", name, " are ", image.pixel_step, " and ",
          image.channel_step,
          ", but must be whole samples within the buffer, and only the second may be negative");
  require(channels > 1 || pixel_step == bytes, name, " has one channel, so its rows must be dense");
  const bool interleaved = (channels - 1) * std::abs(channel_step) < pixel_step;
  require(interleaved || std::abs(channel_step) >= int64_t{image.width} * pixel_step,
          "the channels of ", name, " overlap: with a pixel_step of ", pixel_step,
          ", a channel_step of ", channel_step, " neither stays in the pixel nor clears the row");
  check_layout(name, image.pixels, image.width, image.height, image.stride, bytes, pixel_step);
  return {{static_cast<const uint8_t*>(image.pixels), image.width, image.height,
           static_cast<ptrdiff_t>(image.stride), image.bits},
          channels,
          pixel_step,
          static_cast<ptrdiff_t>(channel_step)};
}

ImageView mask_of(const flawline_image* ignore) {
  const Image mask = ignore ? image_of(ignore, "ignore") : Image{};
  require(mask.first.bits == 8 && mask.channels == 1, "ignore must have 8 bits and one channel");
  return mask.first;
}

class HostClassifier : public classify::Classifier {
 public:
  HostClassifier(const Engine& engine, size_t categories)
      : engine_(engine), categories_(static_cast<int>(categories)) {}
  int batch_size() const override { return engine_.batch_size; }
  int workers() const override { return engine_.workers; }
  void classify(const float* tiles, int count, float* probabilities) override {
    engine_.classify(tiles, count, probabilities, categories_);
  }

 private:
  Engine engine_;
  int categories_;
};

}  // namespace

struct flawline_stream : Tagged<0xF1A3'11E0'0000'0005> {
  flawline_stream(const flawline_recipe& recipe, int width, const Options& options)
      : loaded(recipe.loaded),
        options(options),
        scan(loaded->inspector(), width, start_queue(), options.backbone()) {}

  classify::StripClassifier* start_queue() {
    if (!options.engine()) return nullptr;
    classifier.emplace(*options.engine(), loaded->categories.size());
    return &queue.emplace(*classifier, loaded->inspector().simd, loaded->categories.size());
  }

  std::shared_ptr<const LoadedRecipe> loaded;
  Options options;
  std::optional<HostClassifier> classifier;
  std::optional<classify::ClassifierQueue> queue;
  inspect::Scan scan;
  std::string problem;  // of the latest health
};

flawline_status flawline_score(const flawline_recipe* recipe, const flawline_samples* samples,
                               const flawline_options* options, double* decisions) {
  return guarded([&] {
    const svdd::Model& detector = live(recipe, "recipe").loaded->detector();
    const flawline_samples rows = read_struct(samples, "samples");
    require(rows.type >= FLAWLINE_UINT8 && rows.type <= FLAWLINE_FLOAT64,
            "samples.type is unknown");
    const auto type = static_cast<ElementType>(rows.type);
    const auto bytes = static_cast<int>(element_bytes(type));
    check_layout("samples", rows.values, rows.features, rows.count, rows.stride, bytes, bytes);
    const Options chosen(options);
    const CallScope scope = chosen.scope();
    detector.score({static_cast<const uint8_t*>(rows.values), rows.count, rows.features,
                    static_cast<ptrdiff_t>(rows.stride), type},
                   &given(decisions, "decisions"));
    for (int k = 0; k < rows.count; ++k) decisions[k] -= detector.offset();
  });
}

flawline_status flawline_inspect(const flawline_recipe* recipe, const flawline_image* image,
                                 const flawline_image* ignore, const flawline_options* options,
                                 flawline_result** result) {
  return guarded([&] {
    auto& out = cleared(result, "result");
    live(recipe, "recipe").loaded->inspector();
    const Image pixels = image_of(image, "image");
    const ImageView mask = mask_of(ignore);
    const Options chosen(options);
    const CallScope scope = chosen.scope();
    flawline_stream stream(*recipe, pixels.first.width, chosen);
    out = new flawline_result{{}, stream.scan.inspect(pixels, mask)};
  });
}

flawline_status flawline_stream_open(const flawline_recipe* recipe, int32_t width,
                                     const flawline_options* options, flawline_stream** stream) {
  return guarded([&] {
    auto& out = cleared(stream, "stream");
    out = new flawline_stream(live(recipe, "recipe"), width, Options(options));
  });
}

flawline_status flawline_stream_push(flawline_stream* stream, const flawline_image* rows,
                                     const flawline_image* ignore, int32_t* defect_count) {
  return guarded([&] {
    inspect::Scan& scan = live(stream, "stream").scan;
    scan.offer([&] {
      const CallScope scope = stream->options.scope();
      scan.push(image_of(rows, "rows"), mask_of(ignore));
      if (defect_count) *defect_count = static_cast<int32_t>(scan.defects().size());
    });
  });
}

flawline_status flawline_stream_defect(flawline_stream* stream, int32_t index,
                                       flawline_defect* defect) {
  return write_struct(defect, "defect", [&](flawline_defect& out) {
    const auto turn = live(stream, "stream").scan.take_turn();
    read_defect(stream->scan.defects(), index, out);
  });
}

flawline_status flawline_stream_health(flawline_stream* stream, flawline_health* health) {
  return write_struct(health, "health", [&](flawline_health& out) {
    const auto turn = live(stream, "stream").scan.take_turn();
    const inspect::Health found = stream->scan.health();
    out.rows = found.rows, out.coverage = found.coverage;
    out.problem = (stream->problem = found.problem).c_str();
  });
}

flawline_status flawline_stream_finish(flawline_stream* stream, flawline_result** result) {
  return guarded([&] {
    auto& out = cleared(result, "result");
    const auto turn = live(stream, "stream").scan.take_turn();
    const CallScope scope = stream->options.scope();
    out = new flawline_result{{}, stream->scan.finish()};
  });
}

void flawline_stream_free(flawline_stream* stream) { release(stream); }
