sluice_layer(serving)
target_link_libraries(sluice_serving PUBLIC sluice_runtime Threads::Threads)
