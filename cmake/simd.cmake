# Compiles cpp/src/simd/*_ops.cpp once per instruction set. Each copy, and its Eigen, gets a
# namespace of its own, so that the linker cannot hand a wide inline function to baseline code.
file(GLOB simd_sources CONFIGURE_DEPENDS cpp/src/simd/*_ops.cpp)

function(flawline_simd_level level gnu_flags msvc_flags)
  set(target flawline_${level})
  add_library(${target} OBJECT ${simd_sources})
  target_link_libraries(${target} PRIVATE flawline_settings)
  target_compile_definitions(${target} PRIVATE FLAWLINE_LEVEL=${level} Eigen=Eigen_${level} NDEBUG)
  if(MSVC)
    target_compile_options(${target} PRIVATE ${msvc_flags})
  else()
    # GCC 12 warns inside its own AVX-512 headers, and about vector types as template arguments.
    target_compile_options(${target} PRIVATE -O3 ${gnu_flags} -Wno-ignored-attributes
      $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized -Wno-uninitialized>)
  endif()
  if(MINGW)
    # Its stack has 16-byte alignment, and GCC spills wider vectors as if it had more.
    target_compile_options(${target} PRIVATE -Wa,-muse-unaligned-vector-move)
  endif()
  set(core_objects ${core_objects} $<TARGET_OBJECTS:${target}> PARENT_SCOPE)
endfunction()

flawline_simd_level(baseline "" "")
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64|amd64)$")
  flawline_simd_level(avx2 "-mavx2;-mfma" "/arch:AVX2")
  flawline_simd_level(avx512
    "-mavx512f;-mavx512dq;-mavx512bw;-mavx512vl;-mavx512vnni;-mfma;-mprefer-vector-width=512"
    "/arch:AVX512;$<$<CXX_COMPILER_ID:Clang>:-mavx512vnni>")
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64|ARM64)$")
  flawline_simd_level(neon "-march=armv8.2-a+dotprod" "")
else()
  message(FATAL_ERROR "flawline supports x86-64 and aarch64, not ${CMAKE_SYSTEM_PROCESSOR}")
endif()
