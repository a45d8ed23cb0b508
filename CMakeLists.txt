cmake_minimum_required(VERSION 3.24)
project(flawline LANGUAGES CXX)

option(FLAWLINE_WERROR "Treat compiler warnings as errors" OFF)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release)
endif()

if(SKBUILD)
  find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
endif()
find_package(Threads REQUIRED)
include(cmake/eigen.cmake)

add_library(flawline_settings INTERFACE)
target_include_directories(flawline_settings INTERFACE cpp/src)
target_link_libraries(flawline_settings INTERFACE Eigen3::Eigen Threads::Threads)
target_compile_definitions(flawline_settings INTERFACE EIGEN_MPL2_ONLY EIGEN_DONT_PARALLELIZE)
if(MSVC)
  target_compile_options(flawline_settings INTERFACE /W3 /utf-8 $<$<BOOL:${FLAWLINE_WERROR}>:/WX>)
else()
  # Without the two -fno flags GCC does not vectorise loops that compare floats or take roots.
  target_compile_options(flawline_settings INTERFACE
    -Wall -Wextra -fno-math-errno -fno-trapping-math $<$<BOOL:${FLAWLINE_WERROR}>:-Werror>)
endif()

file(GLOB core_sources CONFIGURE_DEPENDS
  cpp/src/base/*.cpp cpp/src/svdd/*.cpp cpp/src/array/*.cpp cpp/src/surface/*.cpp)
add_library(flawline_core STATIC ${core_sources} cpp/src/simd/dispatch.cpp)
target_link_libraries(flawline_core PUBLIC flawline_settings)
include(cmake/simd.cmake)

if(SKBUILD)
  find_package(pybind11 CONFIG REQUIRED)
  file(GLOB binding_sources CONFIGURE_DEPENDS cpp/bindings/*.cpp)
  pybind11_add_module(_core NO_EXTRAS ${binding_sources})
  target_link_libraries(_core PRIVATE flawline_core)
  install(TARGETS _core DESTINATION flawline)
  # CuPy compiles these at run time.
  install(DIRECTORY cuda DESTINATION flawline)
  install(FILES cpp/src/simd/pixel_math.h DESTINATION flawline/cuda/simd)
  install(FILES cpp/src/surface/geometry.h cpp/src/surface/strip.h DESTINATION flawline/cuda/surface)
endif()
