// ONNX Runtime on the CPU, which takes the GPU providers and prints what TensorRT's is told.
// Like the real one, it refuses a session while its cache holds an engine that it cannot load.
#include <dlfcn.h>
#include <onnxruntime_c_api.h>

#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <string>

static OrtApi api;
static std::string cache;

extern "C" const OrtApiBase* OrtGetApiBase() noexcept {
  void* library = dlopen(std::getenv("REAL_RUNTIME"), RTLD_NOW | RTLD_LOCAL | RTLD_DEEPBIND);
  static OrtApiBase base =
      *reinterpret_cast<decltype(&OrtGetApiBase)>(dlsym(library, "OrtGetApiBase"))();
  api = *base.GetApi(21);
  const auto accept = [](auto...) noexcept -> OrtStatus* { return nullptr; };
  api.CreateTensorRTProviderOptions = accept;
  api.CreateCUDAProviderOptions = accept;
  api.UpdateCUDAProviderOptions = accept;
  api.SessionOptionsAppendExecutionProvider_CUDA_V2 = accept;
  api.SessionOptionsAppendExecutionProvider_TensorRT_V2 = [](auto...) noexcept -> OrtStatus* {
    const bool stale = std::filesystem::exists(cache + "/stale.engine");
    return stale ? api.CreateStatus(ORT_EP_FAIL, "could not deserialize the engine") : nullptr;
  };
  api.UpdateTensorRTProviderOptions = [](auto, auto keys, auto values,
                                         size_t count) noexcept -> OrtStatus* {
    for (size_t k = 0; k < count; ++k) {
      std::printf("%s=%s\n", keys[k], values[k]);
      if (keys[k] == std::string("trt_engine_cache_path")) cache = values[k];
    }
    std::fflush(stdout);
    return nullptr;
  };
  static OrtApiBase recording{[](uint32_t) noexcept -> const OrtApi* { return &api; },
                              base.GetVersionString};
  return &recording;
}
