find_package(benchmark REQUIRED)

# One program holds every NAME_benchmark.cc; --benchmark_filter picks among them.
file(GLOB sources CONFIGURE_DEPENDS *_benchmark.cc)
add_executable(sluice_benchmarks EXCLUDE_FROM_ALL ${sources})
target_link_libraries(sluice_benchmarks PRIVATE
  sluice_serving
  benchmark::benchmark_main hwy::hwy TBB::tbb)

add_executable(sluice_call_benchmark EXCLUDE_FROM_ALL call.cc)
target_link_libraries(sluice_call_benchmark PRIVATE
  sluice::sluice benchmark::benchmark_main)
