sluice_layer(kernels)
target_link_libraries(sluice_kernels
  PUBLIC sluice_graph
  PRIVATE Eigen3::Eigen farmhash gif hwy::hwy jpeg png protobuf::libprotobuf re2
    utf8proc webp webpdemux)
# Every SIMD target multiplies build time and size; these two add little over
# the baseline on the few machines without AVX2. Tiles are arrays of vectors,
# which ARM's scalable ones cannot be.
target_compile_definitions(sluice_kernels PUBLIC
  "HWY_DISABLED_TARGETS=(HWY_SSSE3|HWY_SSE4|HWY_SVE|HWY_SVE2|HWY_SVE_256|HWY_SVE2_128)")
# At -O2, GCC vectorises only loops of a known length.
target_compile_options(sluice_kernels PRIVATE
  $<$<CXX_COMPILER_ID:GNU>:-fvect-cost-model=dynamic>)
