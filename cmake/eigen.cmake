# Provides Eigen3::Eigen: from the cmeel-eigen wheel in a Python build, else from the system.
if(SKBUILD)
  execute_process(
    COMMAND "${Python_EXECUTABLE}" -c
      "import importlib.metadata as m; print(m.distribution('cmeel-eigen').locate_file('cmeel.prefix'))"
    OUTPUT_VARIABLE eigen_prefix OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  list(PREPEND CMAKE_PREFIX_PATH "${eigen_prefix}")
endif()
find_package(Eigen3 3.4 CONFIG REQUIRED)
