find_package(PkgConfig REQUIRED)
pkg_check_modules(isal REQUIRED IMPORTED_TARGET libisal)

sluice_layer(graph)
# See runtime/include/sluice/over_c/tensor.h.
target_compile_definitions(sluice_graph PUBLIC SLUICE_INSIDE_LIBRARY)
target_link_libraries(sluice_graph
  PUBLIC absl::cleanup absl::flat_hash_map absl::flat_hash_set
    absl::function_ref absl::inlined_vector absl::span absl::status
    absl::statusor absl::str_format absl::strings absl::time
  PRIVATE Eigen3::Eigen leveldb::leveldb PkgConfig::isal protobuf::libprotobuf)

sluice_schemas(sluice_graph)

# These run once for each node, and take half the room when optimised for size.
file(GLOB_RECURSE lowerings CONFIGURE_DEPENDS import/tensorflow/ops/*.cc)
set_source_files_properties(${lowerings} PROPERTIES
  COMPILE_OPTIONS $<$<CONFIG:Release>:-Os> SKIP_PRECOMPILE_HEADERS ON)
