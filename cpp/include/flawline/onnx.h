/* The optional component that runs a recipe's network on ONNX Runtime. */
#ifndef FLAWLINE_ONNX_H
#define FLAWLINE_ONNX_H

#include "flawline.h"

#ifdef __cplusplus
extern "C" {
#endif

enum { FLAWLINE_ONNX_CPU = 0, FLAWLINE_ONNX_CUDA = 1, FLAWLINE_ONNX_TENSORRT = 2 };

/* Null stands for all zeros. */
typedef struct flawline_onnx_options {
  uint32_t size;
  int32_t provider;    /* one that the library lacks is an error */
  const char* library; /* the path of ONNX Runtime 1.21 or later; null has the system look */
  int32_t gpu;
  int32_t threads; /* 0 is flawline's limit */
  /* Where TensorRT keeps the engines that it builds; null is flawline/plans in the user's cache. */
  const char* cache_folder;
} flawline_onnx_options;

/* Sets ORT_DISABLE_TELEMETRY=1, if it is not so, before it loads the library. The classifier
 * serves many threads. TensorRT builds its engine here, which can take minutes the first time. */
FLAWLINE_API flawline_status flawline_onnx_open(const flawline_recipe* recipe,
                                                const flawline_onnx_options* options,
                                                flawline_classifier** classifier);

#ifdef __cplusplus
}
#endif
#endif
