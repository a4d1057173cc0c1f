cmake_minimum_required(VERSION 3.25)
project(bulkhead VERSION 0.1.0 LANGUAGES CXX)

option(BULKHEAD_TESTS "Build the unit tests and the programs that tests and benchmarks start" OFF)
option(BULKHEAD_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(BULKHEAD_LAYER_UNITS "Compile each layer as one unit: a faster first build, and slower later ones" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()

# The scanner and the fingerprints are written with SSE instructions.
if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux" OR NOT CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  message(FATAL_ERROR "bulkhead builds for x86-64 Linux only.")
endif()

include(cmake/flags.cmake)
include(cmake/libraries.cmake)
include(cmake/precompile.cmake)
include(cmake/modules.cmake)

include_directories(src)
add_custom_target(unit_tests)

file(GLOB modules CONFIGURE_DEPENDS src/*/*/CMakeLists.txt src/cli/CMakeLists.txt)
foreach(module IN LISTS modules)
  cmake_path(GET module PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
if(BULKHEAD_LAYER_UNITS)
  foreach(layer IN ITEMS lib model confined host tools cli)
    bulkhead_layer(${layer})
  endforeach()
endif()

if(BULKHEAD_TESTS)
  add_subdirectory(tests/programs)
endif()
if(BULKHEAD_TESTS AND BULKHEAD_SANITIZE AND CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  add_subdirectory(tests/fuzz)
endif()

include(cmake/install.cmake)
