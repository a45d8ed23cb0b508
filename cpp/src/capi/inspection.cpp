// The calls that do the work.
#include <cstdlib>
#include <mutex>

#include "base/thread_pool.h"
#include "capi/handles.h"

using namespace flawline;
using namespace flawline::capi;

namespace {

class Options {
 public:
  explicit Options(const flawline_options* options) {
    if (!options) return;
    threads_ = sized(options, "options").threads;
    require(threads_ >= 0, "options.threads is ", threads_, ", but must not be negative");
    if (options->cancel) cancelled_ = live(options->cancel, "options.cancel").requested;
    if (options->classifier) engine_ = &live(options->classifier, "options.classifier").engine;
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

 private:
  int threads_ = 0;
  std::shared_ptr<std::atomic<bool>> cancelled_;
  const Engine* engine_ = nullptr;
};

void check_layout(const char* name, const void* data, int columns, int rows, int64_t stride,
                  int item_bytes) {
  require(data != nullptr, "the data of ", name, " is null");
  constexpr int kMax = 1 << 30;
  require(columns >= 1 && rows >= 1 && columns < kMax && rows < kMax, name, " has ", rows,
          " rows of ", columns, ", but each must be from 1 to ", kMax - 1);
  const int64_t row_bytes = int64_t{columns} * item_bytes, most = (int64_t{1} << 56) / rows;
  require(stride >= -most && stride <= most && std::abs(stride) >= row_bytes, "the stride of ",
          name, " is ", stride, ", but a row takes ", row_bytes, " bytes");
  require(reinterpret_cast<uintptr_t>(data) % item_bytes == 0 && stride % item_bytes == 0,
          "the address and stride of ", name, " must be multiples of ", item_bytes);
}

ImageView view_of(const flawline_image* given_image, const char* name) {
  const flawline_image& image = sized(given_image, name);
  require(image.bits == 8 || image.bits == 16, name, " has ", image.bits,
          " bits, but must have 8 or 16");
  check_layout(name, image.pixels, image.width, image.height, image.stride, image.bits / 8);
  return {static_cast<const uint8_t*>(image.pixels), image.width, image.height,
          static_cast<ptrdiff_t>(image.stride), image.bits};
}

ImageView mask_of(const flawline_image* ignore) {
  const ImageView mask = ignore ? view_of(ignore, "ignore") : ImageView{};
  require(mask.bits == 8, "ignore must have 8 bits");
  return mask;
}

const surface::Recipe& surface_of(const LoadedRecipe& loaded) {
  require(loaded.surface.has_value(), "the recipe is not for a surface");
  return *loaded.surface;
}

class HostClassifier : public surface::Classifier {
 public:
  HostClassifier(const Engine& engine, size_t categories)
      : engine_(engine), categories_(static_cast<int>(categories)) {}
  int batch_size() const override { return engine_.batch_size; }
  void classify(const float* tiles, int count, float* probabilities) override {
    engine_.classify(tiles, count, probabilities, categories_);
  }

 private:
  Engine engine_;
  int categories_;
};

flawline_result* result_of(surface::Inspection done) {
  return new flawline_result{{}, std::move(done.result), true, {}, std::move(done.tiles)};
}

}  // namespace

struct flawline_stream : Tagged<0xF1A3'11E0'0000'0005> {
  flawline_stream(const flawline_recipe& recipe, int width, const Options& options)
      : loaded(recipe.loaded),
        options(options),
        stream(surface_of(*loaded), width, start_queue()) {}

  std::unique_lock<std::mutex> take_turn() {
    std::unique_lock lock(mutex, std::try_to_lock);
    require<OutOfOrder>(lock.owns_lock(), "another thread is using this stream");
    return lock;
  }

  surface::StripClassifier* start_queue() {
    if (!options.engine()) return nullptr;
    classifier.emplace(*options.engine(), loaded->categories.size());
    return &queue.emplace(*classifier, surface_of(*loaded));
  }

  std::shared_ptr<const LoadedRecipe> loaded;
  Options options;
  std::optional<HostClassifier> classifier;
  std::optional<surface::ClassifierQueue> queue;
  surface::Stream stream;
  std::mutex mutex;
  std::atomic<bool> refused_rows{false};
};

flawline_status flawline_score(const flawline_recipe* recipe, const flawline_samples* samples,
                               const flawline_options* options, double* decisions) {
  return guarded([&] {
    const auto& detector = live(recipe, "recipe").loaded->detector;
    require(detector.has_value(), "the recipe is not a one-class detector");
    const flawline_samples& rows = sized(samples, "samples");
    require(rows.type >= FLAWLINE_UINT8 && rows.type <= FLAWLINE_FLOAT64,
            "samples.type is unknown");
    const auto type = static_cast<ElementType>(rows.type);
    check_layout("samples", rows.values, rows.features, rows.count, rows.stride,
                 static_cast<int>(element_bytes(type)));
    const Options chosen(options);
    const CallScope scope = chosen.scope();
    detector->score({static_cast<const uint8_t*>(rows.values), rows.count, rows.features,
                     static_cast<ptrdiff_t>(rows.stride), type},
                    &given(decisions, "decisions"));
    for (int k = 0; k < rows.count; ++k) decisions[k] -= detector->offset();
  });
}

flawline_status flawline_inspect(const flawline_recipe* recipe, const flawline_image* image,
                                 const flawline_image* ignore, const flawline_options* options,
                                 flawline_result** result) {
  return guarded([&] {
    auto& out = cleared(result, "result");
    const LoadedRecipe& loaded = *live(recipe, "recipe").loaded;
    require(!loaded.detector, "the recipe is a one-class detector, which does not inspect images");
    const ImageView pixels = view_of(image, "image"), mask = mask_of(ignore);
    const Options chosen(options);
    const CallScope scope = chosen.scope();
    if (loaded.surface) {
      out = result_of(flawline_stream(*recipe, pixels.width, chosen).stream.inspect(pixels, mask));
    } else {
      array::Inspection done = loaded.array->inspect({pixels, mask});
      out = new flawline_result{{}, std::move(done.result), false, std::move(done.scores), {}};
    }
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
    live(stream, "stream");
    try {
      const auto turn = stream->take_turn();
      const CallScope scope = stream->options.scope();
      stream->stream.push(view_of(rows, "rows"), mask_of(ignore));
      if (defect_count) *defect_count = static_cast<int32_t>(stream->stream.defects().size());
    } catch (...) {
      stream->refused_rows = true;  // a status is easily overlooked
      throw;
    }
  });
}

flawline_status flawline_stream_defect(flawline_stream* stream, int32_t index,
                                       flawline_defect* defect) {
  return guarded([&] {
    auto& out = blanked(defect, "defect");
    const auto turn = live(stream, "stream").take_turn();
    read_defect(stream->stream.defects(), index, out);
  });
}

flawline_status flawline_stream_finish(flawline_stream* stream, flawline_result** result) {
  return guarded([&] {
    auto& out = cleared(result, "result");
    const auto turn = live(stream, "stream").take_turn();
    const CallScope scope = stream->options.scope();
    out = result_of(stream->stream.finish(stream->refused_rows ? "some rows were refused" : ""));
  });
}

void flawline_stream_free(flawline_stream* stream) { release(stream); }
