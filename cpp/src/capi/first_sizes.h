// How short each struct may be, if its caller was compiled with an earlier header.
#pragma once

#include "flawline/onnx.h"

namespace flawline::capi {

// A struct's size in the first header that had it. A shorter one is a mistake.
//
// On 32-bit Windows and ARM the summary and the defect were 4 bytes longer than this, for padding,
// where a new field now lies. That does no harm to an output. An input must never grow into its
// padding, whose bytes need not be zero. tests/c/test_released_header.py checks both.
template <class Struct>
inline constexpr size_t kFirstSize = sizeof(Struct);
template <>
inline constexpr size_t kFirstSize<flawline_image> = offsetof(flawline_image, channels);
template <>
inline constexpr size_t kFirstSize<flawline_options> = offsetof(flawline_options, backbone);
template <>
inline constexpr size_t kFirstSize<flawline_recipe_info> = offsetof(flawline_recipe_info, channels);
template <>
inline constexpr size_t kFirstSize<flawline_summary> = offsetof(flawline_summary, grade);
template <>
inline constexpr size_t kFirstSize<flawline_defect> = offsetof(flawline_defect, expected_crop);
template <>
inline constexpr size_t kFirstSize<flawline_onnx_options> =
    offsetof(flawline_onnx_options, cache_folder);

}  // namespace flawline::capi
