cmake_minimum_required(VERSION 3.24)
if(SKBUILD)
  include(runtime/python/check_packages.cmake)
endif()
project(sluice VERSION 0.2.0 LANGUAGES CXX
  DESCRIPTION "An embeddable engine that runs TensorFlow and ONNX models on CPUs")

include(CMakeDependentOption)
option(SLUICE_BUILD_PROGRAM "Build the command line and the server"
  ${PROJECT_IS_TOP_LEVEL})
cmake_dependent_option(SLUICE_BUILD_TESTS
  "Build the tests, examples and benchmarks" ${PROJECT_IS_TOP_LEVEL}
  SLUICE_BUILD_PROGRAM OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

# Without contraction a result does not depend on how a loop was vectorised.
# GCC reports every move of an absl::InlinedVector as a use of unset memory.
add_compile_options(-Wall -Wextra -Wno-sign-compare -Wno-unused-parameter
  -Wno-missing-field-initializers
  $<$<CXX_COMPILER_ID:GNU>:-Wno-uninitialized>
  $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>
  -ffp-contract=off -fno-math-errno
  -ffunction-sections -fdata-sections)
# A project that embeds this one may have chosen no build type.
add_compile_options($<$<CONFIG:>:-O2>)
add_link_options(-Wl,--gc-sections)

find_package(absl REQUIRED)
find_package(Eigen3 REQUIRED NO_MODULE)
find_package(hwy REQUIRED)
find_package(leveldb REQUIRED)
find_package(Protobuf REQUIRED)
find_package(TBB REQUIRED)
find_package(Threads REQUIRED)

# Parsing these is two fifths of the time that a source takes. Precompiling them
# costs as much as five sources save.
function(sluice_precompile target)
  get_target_property(sources ${target} SOURCES)
  list(LENGTH sources count)
  if(count GREATER 5)
    target_precompile_headers(${target} PRIVATE <algorithm> <cmath> <functional>
      <map> <memory> <mutex> <numeric> <optional> <variant>
      <absl/container/flat_hash_map.h> <absl/container/flat_hash_set.h>
      <absl/container/inlined_vector.h> <absl/functional/function_ref.h>
      <absl/status/statusor.h> <absl/strings/str_cat.h>
      <absl/strings/str_join.h> ${ARGN})
    # Precompiling loses the pragma with which Abseil turns off a false alarm.
    target_compile_options(${target} PRIVATE
      $<$<CXX_COMPILER_ID:GNU>:-Wno-array-bounds>)
  endif()
endfunction()

# Makes the static library sluice_NAME from the sources below the current
# folder, leaving out those that match the regular expression EXCLUDE.
function(sluice_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 ARG "" "EXCLUDE" "")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS
    RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cc)
  if(ARG_EXCLUDE)
    list(FILTER sources EXCLUDE REGEX ${ARG_EXCLUDE})
  endif()
  add_library(sluice_${name} STATIC ${sources})
  sluice_precompile(sluice_${name})
  target_include_directories(sluice_${name} PUBLIC
    ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR}/include)
endfunction()

# Compiles the schemas below the current folder into `target`. graph/x/y.proto
# is included as "graph/x/y.pb.h".
function(sluice_schemas target)
  set(generated ${PROJECT_BINARY_DIR}/generated)
  file(MAKE_DIRECTORY ${generated})
  file(GLOB_RECURSE schemas CONFIGURE_DEPENDS
    RELATIVE ${PROJECT_SOURCE_DIR} *.proto)
  foreach(schema ${schemas})
    string(REGEX REPLACE "proto$" "pb" stem ${generated}/${schema})
    add_custom_command(OUTPUT ${stem}.cc ${stem}.h
      COMMAND protobuf::protoc -I ${PROJECT_SOURCE_DIR} --cpp_out ${generated}
        ${PROJECT_SOURCE_DIR}/${schema}
      DEPENDS ${PROJECT_SOURCE_DIR}/${schema})
    target_sources(${target} PRIVATE ${stem}.cc)
  endforeach()
  target_include_directories(${target} SYSTEM PUBLIC ${generated})
endfunction()

add_subdirectory(graph)
add_subdirectory(kernels)
add_subdirectory(scheduler)
add_subdirectory(runtime)

if(SLUICE_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(perf)
  add_subdirectory(docs/examples)
endif()
