# libflawline, shared and static, with its CMake and pkg-config files.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)
option(FLAWLINE_ONNX "Build the adapter for ONNX Runtime, which needs only its headers" OFF)

file(STRINGS cpp/include/flawline/flawline.h abi REGEX "define FLAWLINE_ABI_VERSION")
string(REGEX MATCH "[0-9]+" abi "${abi}")
file(GLOB api_sources CONFIGURE_DEPENDS cpp/src/capi/*.cpp)
set(api_headers cpp/include/flawline/flawline.h)
if(FLAWLINE_ONNX)
  find_path(ONNXRUNTIME_INCLUDE_DIR onnxruntime_c_api.h REQUIRED
    PATH_SUFFIXES onnxruntime onnxruntime/core/session)
  list(APPEND api_headers cpp/include/flawline/onnx.h)
else()
  list(FILTER api_sources EXCLUDE REGEX "/onnx.cpp$")
endif()

add_library(flawline SHARED ${api_sources} ${core_objects})
add_library(flawline_static STATIC ${api_sources} ${core_objects})
foreach(target flawline flawline_static)
  target_include_directories(${target} PUBLIC
    $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/cpp/include>
    $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  target_compile_definitions(${target} PRIVATE FLAWLINE_VERSION="${PROJECT_VERSION}")
  target_link_libraries(${target} PRIVATE $<BUILD_INTERFACE:flawline_settings> ${CMAKE_DL_LIBS})
  if(FLAWLINE_ONNX)
    target_include_directories(${target} SYSTEM PRIVATE "${ONNXRUNTIME_INCLUDE_DIR}")
  endif()
  add_library(flawline::${target} ALIAS ${target})
endforeach()

set_target_properties(flawline PROPERTIES DEFINE_SYMBOL FLAWLINE_EXPORTS SOVERSION ${abi})
if(MINGW)
  # One flawline.dll, under the name that MSVC would give it, with no runtime DLLs beside it.
  set_target_properties(flawline PROPERTIES PREFIX "")
  target_link_options(flawline PRIVATE -static)
elseif(CMAKE_SYSTEM_NAME STREQUAL "Linux")
  # The standard library's templates ignore hidden visibility. The pool's threads never end, so
  # their code must outlast dlclose.
  file(CONFIGURE OUTPUT exports.map CONTENT "{ global: flawline_*; local: *; };\n")
  target_link_options(flawline PRIVATE
    "LINKER:--version-script=${PROJECT_BINARY_DIR}/exports.map" LINKER:-z,nodelete)
endif()

target_compile_definitions(flawline_static PUBLIC FLAWLINE_STATIC)
if(NOT WIN32)
  set_target_properties(flawline_static PROPERTIES OUTPUT_NAME flawline)
endif()
if(NOT MSVC)
  # A C program's link line lacks the C++ runtime.
  set(runtime ${CMAKE_CXX_IMPLICIT_LINK_LIBRARIES})
  list(FILTER runtime INCLUDE REGEX "^(stdc\\+\\+|c\\+\\+|m)$")
  list(APPEND runtime pthread ${CMAKE_DL_LIBS})
  target_link_libraries(flawline_static INTERFACE ${runtime})
  list(TRANSFORM runtime PREPEND -l)
  list(JOIN runtime " " static_link_flags)
endif()

set(config_dir ${CMAKE_INSTALL_LIBDIR}/cmake/flawline)
file(RELATIVE_PATH libdir_to_prefix "${CMAKE_INSTALL_FULL_LIBDIR}" "${CMAKE_INSTALL_PREFIX}")
configure_file(cmake/flawline.pc.in flawline.pc @ONLY)
configure_package_config_file(cmake/flawline-config.cmake.in flawline-config.cmake
  INSTALL_DESTINATION ${config_dir})
write_basic_package_version_file(flawline-config-version.cmake COMPATIBILITY SameMajorVersion)
install(TARGETS flawline flawline_static EXPORT flawline-targets)
install(EXPORT flawline-targets NAMESPACE flawline:: DESTINATION ${config_dir})
install(FILES LICENSE NOTICE DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(FILES ${api_headers} DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/flawline)
install(FILES ${PROJECT_BINARY_DIR}/flawline-config.cmake
  ${PROJECT_BINARY_DIR}/flawline-config-version.cmake DESTINATION ${config_dir})
install(FILES ${PROJECT_BINARY_DIR}/flawline.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
