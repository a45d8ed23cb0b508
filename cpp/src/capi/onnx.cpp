// ONNX Runtime is loaded by hand, because its telemetry must be switched off before it loads.
#include "flawline/onnx.h"

#include <Eigen/Core>
#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <functional>
#include <map>
#include <string_view>
#include <utility>

#ifdef _WIN32
#include <windows.h>
#else
#include <dlfcn.h>
#endif
#include <onnxruntime_c_api.h>

#include "base/thread_pool.h"
#include "capi/handles.h"

using namespace flawline;
using namespace flawline::capi;

namespace {

constexpr int kOldestApi = 21, kTileBatch = 2, kViewBatch = 8, kGpuBatch = 64;
constexpr char kNoTelemetry[] = "ORT_DISABLE_TELEMETRY";

// The library stays loaded for good, as its threads may outlive a session.
const OrtApiBase& load_runtime(const char* path) {
  const char* setting = std::getenv(kNoTelemetry);
  const bool already_off = setting && std::string(setting) == "1";
#ifdef _WIN32
  if (!already_off) _putenv_s(kNoTelemetry, "1");
  if (!path) path = "onnxruntime.dll";
  const HMODULE library = LoadLibraryW(std::filesystem::u8path(path).c_str());
  if (!library) throw FileError(text("cannot load ", path, ": Windows error ", GetLastError()));
  void* entry = reinterpret_cast<void*>(GetProcAddress(library, "OrtGetApiBase"));
#else
  if (!already_off) setenv(kNoTelemetry, "1", 1);
  if (!path) path = "libonnxruntime.so.1";
  void* library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  if (!library) throw FileError(text("cannot load ONNX Runtime: ", dlerror()));
  void* entry = dlsym(library, "OrtGetApiBase");
#endif
  require<FileError>(entry != nullptr, path, " is not ONNX Runtime");
  const OrtApiBase* base = reinterpret_cast<decltype(&OrtGetApiBase)>(entry)();
  // Asked first, since GetApi prints its refusal.
  const std::string version = base->GetVersionString();
  require<FileError>(version.rfind("1.", 0) != 0 || std::atoi(&version[2]) >= kOldestApi, path,
                     " is ONNX Runtime ", version, ", but must be 1.", kOldestApi, " or later");
  return *base;
}

std::filesystem::path cache_folder(const flawline_onnx_options& options) {
  if (options.cache_folder) return std::filesystem::u8path(options.cache_folder);
#ifdef _WIN32
  const wchar_t* base = _wgetenv(L"LOCALAPPDATA");
  if (base && *base) return std::filesystem::path(base) / "flawline" / "Cache" / "plans";
#else
  const char *base = std::getenv("XDG_CACHE_HOME"), *home = std::getenv("HOME");
  if (base && *base) return std::filesystem::path(base) / "flawline" / "plans";
  if (home && *home) return std::filesystem::path(home) / ".cache" / "flawline" / "plans";
#endif
  throw FileError("the user has no cache folder for TensorRT's engines: set options.cache_folder");
}

// Receives an object of the runtime's through its address, and releases it.
template <class T>
class Owned {
 public:
  explicit Owned(void(ORT_API_CALL* release)(T*)) : release_(release) {}
  Owned(const Owned&) = delete;
  ~Owned() { reset(); }
  void reset() {
    if (object_) release_(std::exchange(object_, nullptr));
  }
  T** receive() { return &object_; }
  operator T*() const { return object_; }

 private:
  void(ORT_API_CALL* release_)(T*);
  T* object_ = nullptr;
};

class Session {
 public:
  Session(const std::vector<uint8_t>& model, int side, const flawline_onnx_options& options)
      : runtime_(load_runtime(options.library)),
        api_(given(runtime_.GetApi(kOldestApi), "ONNX Runtime's API")),
        side_(side),
        environment_(api_.ReleaseEnv),
        session_(api_.ReleaseSession),
        memory_(api_.ReleaseMemoryInfo) {
    const OrtLoggingFunction silence = [](void*, OrtLoggingLevel, const char*, const char*,
                                          const char*, const char*) {};
    check(api_.CreateEnvWithCustomLogger(silence, nullptr, ORT_LOGGING_LEVEL_FATAL, "flawline",
                                         environment_.receive()));
    check(api_.DisableTelemetryEvents(environment_));
    check(api_.CreateCpuMemoryInfo(OrtArenaAllocator, OrtMemTypeDefault, memory_.receive()));
    // On the CPU first in any case, since TensorRT must be told of the input.
    open(model, options, [](OrtSessionOptions*) {});
    const bool on_cpu = options.provider == FLAWLINE_ONNX_CPU;
    batch_size_ = read_input() == 1       ? 1
                  : !on_cpu               ? kGpuBatch
                  : side == FLAWLINE_TILE ? kTileBatch
                                          : kViewBatch;
    if (options.provider == FLAWLINE_ONNX_TENSORRT) {
      open_on_tensorrt(model, options);
    } else if (!on_cpu) {
      open(model, options, [&](OrtSessionOptions* settings) { add_cuda(options, settings); });
    }
  }

  int batch_size() const { return batch_size_; }

  void classify(const float* tiles, int count, float* probabilities, int categories) const {
    if (element_ != ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT16) {
      return run(const_cast<float*>(tiles), count, probabilities, categories);
    }
    std::vector<Eigen::half> halves(tiles, tiles + size_t(count) * side_ * side_);
    std::vector<Eigen::half> found(size_t(count) * categories, Eigen::half(NAN));
    run(halves.data(), count, found.data(), categories);
    std::copy(found.begin(), found.end(), probabilities);
  }

 private:
  void check(OrtStatus* status) const {
    if (!status) return;
    const std::string message = api_.GetErrorMessage(status);
    api_.ReleaseStatus(status);
    throw EngineError("ONNX Runtime: " + message);
  }

  void open(const std::vector<uint8_t>& model, const flawline_onnx_options& options,
            const std::function<void(OrtSessionOptions*)>& add_providers) {
    Owned<OrtSessionOptions> settings(api_.ReleaseSessionOptions);
    check(api_.CreateSessionOptions(settings.receive()));
    check(api_.SetIntraOpNumThreads(settings, options.threads));
    // Spinning would take the cores from the core's own threads between batches.
    check(api_.AddSessionConfigEntry(settings, "session.force_spinning_stop", "1"));
    add_providers(settings);
    session_.reset();
    check(api_.CreateSessionFromArray(environment_, model.data(), model.size(), settings,
                                      session_.receive()));
  }

  // Returns the batch size that the network fixes, or less than 1 if that is free.
  int64_t read_input() {
    input_ = first_name(api_.SessionGetInputName), output_ = first_name(api_.SessionGetOutputName);
    Owned<OrtTypeInfo> type(api_.ReleaseTypeInfo);
    const OrtTensorTypeAndShapeInfo* tensor = nullptr;
    check(api_.SessionGetInputTypeInfo(session_, 0, type.receive()));
    check(api_.CastTypeInfoToTensorInfo(type, &tensor));
    require<EngineError>(tensor != nullptr, "the network's input is not a tensor");
    int64_t batch = 0;
    check(api_.GetDimensions(tensor, &batch, 1));
    check(api_.GetTensorElementType(tensor, &element_));
    return batch;
  }

  void add_cuda(const flawline_onnx_options& options, OrtSessionOptions* settings) const {
    const std::string gpu = text(options.gpu);
    const char *key = "device_id", *value = gpu.c_str();
    Owned<OrtCUDAProviderOptionsV2> chosen(api_.ReleaseCUDAProviderOptions);
    check(api_.CreateCUDAProviderOptions(chosen.receive()));
    check(api_.UpdateCUDAProviderOptions(chosen, &key, &value, 1));
    check(api_.SessionOptionsAppendExecutionProvider_CUDA_V2(settings, chosen));
  }

  void open_on_tensorrt(const std::vector<uint8_t>& model, const flawline_onnx_options& options) {
    Owned<OrtTensorRTProviderOptionsV2> chosen(api_.ReleaseTensorRTProviderOptions);
    check(api_.CreateTensorRTProviderOptions(chosen.receive()));
    // The runtime names an engine after the graph alone, and would reuse it for other weights.
    const std::string_view bytes(reinterpret_cast<const char*>(model.data()), model.size());
    const auto folder = cache_folder(options) / text(std::hash<std::string_view>()(bytes), "-",
                                                     runtime_.GetVersionString());
    std::error_code error;
    const bool is_new = std::filesystem::create_directories(folder, error);
    // An engine is executable code.
    if (is_new) std::filesystem::permissions(folder, std::filesystem::perms::owner_all, error);
    require<FileError>(!error, "cannot make ", folder.u8string(), ": ", error.message());

    // int8 with no Q/DQ pairs would need a calibration table.
    const bool quantised = bytes.find("DequantizeLinear") != bytes.npos;
    std::map<std::string, std::string> values{{"device_id", text(options.gpu)},
                                              {"trt_int8_enable", quantised ? "1" : "0"},
                                              {"trt_fp16_enable", "1"},
                                              {"trt_engine_cache_enable", "1"},
                                              {"trt_engine_cache_path", folder.u8string()}};
    // With a profile, one engine is built now. Else each new batch size builds one in mid-scan.
    if (batch_size_ > 1) {
      const auto shape = [&](int tiles) {
        return text(input_, ":", tiles, "x1x", side_, "x", side_);
      };
      values["trt_profile_min_shapes"] = shape(1);
      values["trt_profile_opt_shapes"] = values["trt_profile_max_shapes"] = shape(batch_size_);
    }
    // All in one call, since each call resets the options that it does not name.
    std::vector<const char*> keys, texts;
    for (const auto& [key, value] : values)
      keys.push_back(key.c_str()), texts.push_back(value.c_str());
    check(api_.UpdateTensorRTProviderOptions(chosen, keys.data(), texts.data(), keys.size()));
    const auto add_providers = [&](OrtSessionOptions* settings) {
      // The runtime would quantise the biases, which TensorRT refuses.
      check(api_.SetSessionGraphOptimizationLevel(settings, ORT_DISABLE_ALL));
      check(api_.SessionOptionsAppendExecutionProvider_TensorRT_V2(settings, chosen));
      add_cuda(options, settings);  // for the layers that TensorRT leaves
    };
    try {
      open(model, options, add_providers);
    } catch (const EngineError&) {
      if (is_new) throw;
      // The engine that was kept may be from another version of TensorRT.
      for (const auto& kept : std::filesystem::directory_iterator(folder, error))
        std::filesystem::remove(kept, error);
      open(model, options, add_providers);
    }
  }

  template <class Getter>
  std::string first_name(Getter get) const {
    OrtAllocator* allocator = nullptr;
    char* held = nullptr;
    check(api_.GetAllocatorWithDefaultOptions(&allocator));
    check(get(session_, 0, allocator, &held));
    const std::string name = held;
    check(api_.AllocatorFree(allocator, held));
    return name;
  }

  // The runtime refuses to write an output of another shape.
  template <class Real>
  void run(Real* tiles, int count, Real* probabilities, int categories) const {
    const int64_t in_shape[] = {count, 1, side_, side_};
    const int64_t out_shape[] = {count, categories};
    Owned<OrtValue> in(api_.ReleaseValue), out(api_.ReleaseValue);
    check(api_.CreateTensorWithDataAsOrtValue(memory_, tiles, sizeof(Real) * count * side_ * side_,
                                              in_shape, 4, element_, in.receive()));
    check(api_.CreateTensorWithDataAsOrtValue(memory_, probabilities,
                                              sizeof(Real) * count * categories, out_shape, 2,
                                              element_, out.receive()));
    const char *input = input_.c_str(), *output = output_.c_str();
    check(api_.Run(session_, nullptr, &input, in.receive(), 1, &output, 1, out.receive()));
  }

  const OrtApiBase& runtime_;
  const OrtApi& api_;
  const int side_;  // of a tile or a view
  Owned<OrtEnv> environment_;
  Owned<OrtSession> session_;
  Owned<OrtMemoryInfo> memory_;
  std::string input_, output_;
  ONNXTensorElementDataType element_;
  int batch_size_;
};

}  // namespace

flawline_status flawline_onnx_open(const flawline_recipe* recipe,
                                   const flawline_onnx_options* options,
                                   flawline_classifier** classifier) {
  return guarded([&] {
    auto& out = cleared(classifier, "classifier");
    const LoadedRecipe& loaded = *live(recipe, "recipe").loaded;
    const FieldReader fields(loaded.fields);
    const bool has_network = !loaded.categories.empty(), is_taught = fields.has("taught/classes");
    require(has_network || is_taught, "the recipe holds no network");
    auto chosen = options ? read_struct(options, "options") : flawline_onnx_options{};
    require(chosen.provider >= FLAWLINE_ONNX_CPU && chosen.provider <= FLAWLINE_ONNX_TENSORRT,
            "options.provider is unknown");
    require(chosen.threads >= 0, "options.threads must not be negative");
    if (!chosen.threads) chosen.threads = threads();
    const auto open = [&](const char* name, int side, int workers) {
      flawline_onnx_options each = chosen;
      each.threads /= workers;
      const Field& model = fields.array(name, {FieldReader::kAny});
      const auto session = std::make_shared<const Session>(model.bytes, side, each);
      const auto classify = [session](auto... arguments) { session->classify(arguments...); };
      return Engine{session->batch_size(), classify, workers};
    };
    // A tile for each thread is faster than all threads on each of its small layers.
    const int workers = chosen.provider == FLAWLINE_ONNX_CPU ? chosen.threads : 1;
    const Engine tiles = has_network ? open("network/model", FLAWLINE_TILE, workers) : Engine{};
    chosen.provider = FLAWLINE_ONNX_CPU;  // GPUs do not take the backbone's unsigned 8 bits
    out = new flawline_classifier{
        {}, tiles, is_taught ? open("taught/model", FLAWLINE_VIEW, 1) : Engine{}};
  });
}
