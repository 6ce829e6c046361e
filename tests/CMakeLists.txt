find_package(GTest REQUIRED)
find_package(nlohmann_json REQUIRED)

# Tests build in half the time unoptimised; the code under test stays optimised.
add_compile_options(-O0)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.cc)
add_library(test_support STATIC ${support_sources})
target_link_libraries(test_support PUBLIC sluice_kernels GTest::gtest)

# One program, NAME_tests, for the sources below a folder that no earlier one
# has taken. It runs in the project's root.
function(sluice_tests folder)
  cmake_path(GET folder FILENAME name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cc)
  list(REMOVE_ITEM sources ${taken})
  set(taken ${taken} ${sources} PARENT_SCOPE)
  add_executable(${name}_tests ${sources})
  sluice_precompile(${name}_tests <gtest/gtest.h>)
  target_link_libraries(${name}_tests PRIVATE GTest::gtest_main ${ARGN})
  add_test(NAME ${name} COMMAND ${name}_tests
    WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
endfunction()

# application_test.sh builds these against other versions of the dependencies.
file(GLOB taken runtime/install/application/*.cc)

sluice_tests(graph test_support)
sluice_tests(kernels test_support hwy::hwy)
set_source_files_properties(kernels/all_tiles.cc PROPERTIES
  COMPILE_OPTIONS -Wno-psabi)
add_subdirectory(stress)
sluice_tests(scheduler test_support stress_support sluice_runtime)
sluice_tests(runtime/c sluice::sluice)
sluice_tests(runtime/serving test_support sluice_serving)
sluice_tests(runtime test_support sluice_runtime)
sluice_tests(cases test_support sluice_cli nlohmann_json::nlohmann_json)

set(SLUICE_PYTHON python3 CACHE STRING "A Python with tests/requirements.txt")

# A command that runs in the project's root.
function(sluice_script_test name)
  add_test(NAME ${name} COMMAND ${ARGN} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES
    ENVIRONMENT SLUICE=$<TARGET_FILE:sluice>)
endfunction()

sluice_script_test(cli ${SLUICE_PYTHON} tests/runtime/cli/cli_test.py)
sluice_script_test(server ${SLUICE_PYTHON} -m unittest discover
  --start-directory tests/runtime/server --pattern *_test.py)
sluice_script_test(onnx ${SLUICE_PYTHON} -m unittest discover
  --start-directory tests/graph/import/onnx --pattern *_test.py)
sluice_script_test(onnx/conformance ${SLUICE_PYTHON} tests/graph/import/onnx/conformance.py
  $<TARGET_FILE:sluice> /usr/share/libonnx-testdata/data/node
  --known-failures tests/graph/import/onnx/known_failures.txt)
sluice_script_test(onnx/conformance/generated ${SLUICE_PYTHON}
  tests/graph/import/onnx/conformance.py $<TARGET_FILE:sluice> generated
  --known-failures tests/graph/import/onnx/known_failures_generated.txt)
foreach(suite pytorch-converted pytorch-operator)
  sluice_script_test(onnx/conformance/${suite} ${SLUICE_PYTHON}
    tests/graph/import/onnx/conformance.py $<TARGET_FILE:sluice>
    /usr/share/libonnx-testdata/data/${suite})
endforeach()
add_test(NAME examples/custom_op COMMAND custom_op)
set_tests_properties(examples/custom_op PROPERTIES
  PASS_REGULAR_EXPRESSION "^lalala\n$")
sluice_script_test(install bash tests/runtime/install/install_test.sh
  ${PROJECT_BINARY_DIR})
sluice_script_test(application bash tests/runtime/install/application_test.sh
  ${PROJECT_BINARY_DIR})
set_tests_properties(application PROPERTIES SKIP_RETURN_CODE 77)
sluice_script_test(python bash tests/runtime/python/wheel_test.sh
  ${SLUICE_PYTHON})

add_executable(sluice-worker differential/worker.cc)
target_link_libraries(sluice-worker PRIVATE sluice_cli)
sluice_script_test(tensorflow ${SLUICE_PYTHON}
  tests/graph/import/tensorflow/ops_test.py $<TARGET_FILE:sluice-worker>)
sluice_script_test(tensorflow/signatures ${SLUICE_PYTHON}
  tests/graph/import/tensorflow/signatures_test.py)
sluice_script_test(differential/onnx ${SLUICE_PYTHON}
  tests/differential/onnx_graphs.py $<TARGET_FILE:sluice-worker> --graphs 1500)
sluice_script_test(differential/onnx_fused ${SLUICE_PYTHON}
  tests/differential/onnx_fused.py $<TARGET_FILE:sluice-worker> --graphs 1000)
sluice_script_test(differential/onnx_classic ${SLUICE_PYTHON}
  tests/differential/onnx_classic.py $<TARGET_FILE:sluice-worker> --graphs 1000)
sluice_script_test(differential/tensorflow ${SLUICE_PYTHON}
  tests/differential/graph_defs.py $<TARGET_FILE:sluice-worker> --graphs 400)
sluice_script_test(differential/tensorflow_registry ${SLUICE_PYTHON}
  tests/differential/graph_def_audit.py $<TARGET_FILE:sluice-worker>)

# Other people's models cannot be part of the checkout, but may lie beside it.
set(SLUICE_CASES ${PROJECT_SOURCE_DIR}/../shared/cases CACHE PATH
  "More cases for tests/check_cases.py")
set(folders flow random first frozen saved onnx)
list(TRANSFORM folders PREPEND ${SLUICE_CASES}/)
foreach(flag threads=1 threads=2 threads=8 no-optimize)
  set(check ${SLUICE_PYTHON} tests/check_cases.py $<TARGET_FILE:sluice> --${flag})
  sluice_script_test(cases/${flag} ${check} tests/cases)
  if(EXISTS ${SLUICE_CASES})
    sluice_script_test(outside_cases/${flag} ${check} ${folders})
  endif()
endforeach()
