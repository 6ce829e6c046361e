sluice_layer(scheduler)
target_link_libraries(sluice_scheduler PUBLIC sluice_kernels PRIVATE TBB::tbb)
