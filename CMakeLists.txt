cmake_minimum_required(VERSION 3.24)
file(STRINGS python/flawline/__init__.py version REGEX "^__version__")
string(REGEX MATCH "[0-9.]+" version "${version}")
project(flawline VERSION ${version} LANGUAGES CXX)

if(NOT CMAKE_SIZEOF_VOID_P EQUAL 8)
  message(FATAL_ERROR "flawline needs a 64-bit target, such as x64 in Visual Studio")
endif()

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
if(WIN32)
  target_compile_definitions(flawline_settings INTERFACE NOMINMAX _CRT_SECURE_NO_WARNINGS)
endif()
if(MSVC)
  # The three warnings are about implicit narrowing of numbers, which the other compilers allow.
  target_compile_options(flawline_settings INTERFACE
    /permissive- /utf-8 /bigobj /W3 /wd4244 /wd4267 /wd4305
    $<$<CXX_COMPILER_ID:MSVC>:/Zc:lambda> $<$<BOOL:${FLAWLINE_WERROR}>:/WX>)
  # Or a mutex crashes in a host that has loaded an older msvcp140.dll.
  target_compile_definitions(flawline_settings INTERFACE _DISABLE_CONSTEXPR_MUTEX_CONSTRUCTOR)
else()
  # Without the two -fno flags GCC does not vectorise loops that compare floats or take roots.
  target_compile_options(flawline_settings INTERFACE
    -Wall -Wextra -Wno-psabi -fno-math-errno -fno-trapping-math
    $<$<BOOL:${FLAWLINE_WERROR}>:-Werror>)
endif()

set(core_folders base svdd detect classify judge inspect array surface recipes)
list(TRANSFORM core_folders REPLACE ".+" "cpp/src/\\0/*.cpp" OUTPUT_VARIABLE core_patterns)
file(GLOB core_sources CONFIGURE_DEPENDS ${core_patterns})
add_library(flawline_core OBJECT ${core_sources} cpp/src/simd/dispatch.cpp)
target_link_libraries(flawline_core PUBLIC flawline_settings)
set(core_objects $<TARGET_OBJECTS:flawline_core>)
include(cmake/simd.cmake)

if(SKBUILD)
  include(cmake/python_module.cmake)
else()
  include(cmake/c_library.cmake)
endif()
