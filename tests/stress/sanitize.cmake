# Adapts the sanitizer builds of run.sh. It is given to them as
# CMAKE_PROJECT_sluice_INCLUDE, and acts once all targets exist.

# Filters the layer's sources, and takes the rest from the release build.
function(instrument layer mode pattern)
  get_target_property(sources sluice_${layer} SOURCES)
  list(FILTER sources ${mode} REGEX ${pattern})
  set_target_properties(sluice_${layer} PROPERTIES SOURCES "${sources}")
  target_link_libraries(sluice_${layer} PUBLIC
    ${CMAKE_SOURCE_DIR}/build/${layer}/libsluice_${layer}.a)
endfunction()

function(quicken_sanitizer_build)
  if(SLUICE_INSTRUMENT STREQUAL core)
    instrument(graph INCLUDE "^(analysis/|tensor/tensor|base/fork|ops/state/)")
    instrument(kernels INCLUDE
      "^(kernel|run_kernel|weight_cache|growing|state/(list.*|variable|table)|math/elementwise(_select)?)[.]cc")
  elseif(SLUICE_INSTRUMENT STREQUAL stressed)
    # No random graph reaches these, and they are slow to build.
    instrument(graph EXCLUDE "^(import/|ops/(image|signal|sparse|trees)/)")
    instrument(kernels EXCLUDE
      "^(image/|signal/|sparse/|trees/|linalg/(eigen|solve|determinant))")
  endif()
  foreach(target sluice_graph sluice_kernels sluice_scheduler sluice_runtime
      stress_support)
    sluice_precompile(${target} graph/builder.h graph/base/status.h)
  endforeach()
endfunction()

# ThreadSanitizer cannot see into the system's TBB. The one file that calls it
# is left uninstrumented, and reports its hand-offs itself.
if(CMAKE_CXX_FLAGS MATCHES "-fsanitize=thread")
  cmake_language(DEFER CALL set_source_files_properties scheduler/run/workers.cc
    TARGET_DIRECTORY sluice_scheduler PROPERTIES SKIP_PRECOMPILE_HEADERS ON
    COMPILE_OPTIONS "-fno-sanitize=thread;-DSLUICE_ANNOTATE_HAND_OFFS")
endif()

cmake_language(DEFER CALL quicken_sanitizer_build)
