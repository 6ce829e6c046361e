find_package(GTest REQUIRED)

# Tests build in half the time unoptimised; the code under test stays optimised.
add_compile_options(-O0)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.cc)
add_library(test_support STATIC ${support_sources})
target_link_libraries(test_support PUBLIC sluice_kernels GTest::gtest)

# One program for each folder, NAME_tests, which runs in the project's root.
function(sluice_tests name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${name}/*.cc)
  if(NOT sources)
    return()
  endif()
  add_executable(${name}_tests ${sources})
  target_link_libraries(${name}_tests PRIVATE
    test_support GTest::gtest_main ${ARGN})
  add_test(NAME ${name} COMMAND ${name}_tests
    WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
endfunction()

sluice_tests(graph)
sluice_tests(kernels hwy::hwy)
if(TARGET sluice_runtime)
  sluice_tests(scheduler sluice_runtime)
  sluice_tests(runtime sluice_runtime)
  sluice_tests(cli sluice_cli)
endif()
