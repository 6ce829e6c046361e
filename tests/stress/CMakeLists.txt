# The reference does real arithmetic, so unlike the tests it is optimised.
add_compile_options(-O1)

file(GLOB sources CONFIGURE_DEPENDS *.cc)
list(FILTER sources EXCLUDE REGEX "/main\\.cc$")
add_library(stress_support STATIC ${sources})
target_link_libraries(stress_support PUBLIC sluice_runtime
  PRIVATE absl::symbolize)

add_executable(sluice-stress main.cc)
target_link_libraries(sluice-stress PRIVATE stress_support)
add_test(NAME stress COMMAND sluice-stress --seed 1 --graphs 2000)

# Every build compiles the fuzz targets, but only run.sh's can link them.
file(GLOB sources CONFIGURE_DEPENDS fuzz/*.cc)
add_library(fuzz_targets OBJECT ${sources})
target_link_libraries(fuzz_targets PUBLIC sluice_c_api sluice_server)
target_compile_definitions(fuzz_targets PRIVATE
  SLUICE_TEST_MODELS="${PROJECT_SOURCE_DIR}/tests/runtime/serving/models")
if(CMAKE_CXX_FLAGS MATCHES "fuzzer-no-link")
  add_executable(sluice-fuzz ${PROJECT_SOURCE_DIR}/runtime/cli/npy.cc)
  target_link_libraries(sluice-fuzz PRIVATE fuzz_targets)
  target_link_options(sluice-fuzz PRIVATE -fsanitize=fuzzer)
endif()
