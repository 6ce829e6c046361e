sluice_layer(scheduler)
target_link_libraries(sluice_scheduler PUBLIC sluice_kernels PRIVATE TBB::tbb)

# ThreadSanitizer cannot see into the system's TBB. The one file that calls it
# is left uninstrumented, and reports its hand-offs itself.
if(CMAKE_CXX_FLAGS MATCHES "-fsanitize=thread")
  set_source_files_properties(run/workers.cc PROPERTIES
    COMPILE_OPTIONS "-fno-sanitize=thread;-DSLUICE_ANNOTATE_HAND_OFFS")
endif()
