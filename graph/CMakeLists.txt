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

# graph/import/x/y.proto is included as "graph/import/x/y.pb.h".
set(generated ${PROJECT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${generated})
file(GLOB_RECURSE schemas CONFIGURE_DEPENDS
  RELATIVE ${PROJECT_SOURCE_DIR} *.proto)
foreach(schema ${schemas})
  string(REGEX REPLACE "proto$" "pb" stem ${generated}/${schema})
  add_custom_command(OUTPUT ${stem}.cc ${stem}.h
    COMMAND protobuf::protoc -I ${PROJECT_SOURCE_DIR} --cpp_out ${generated}
      ${PROJECT_SOURCE_DIR}/${schema}
    DEPENDS ${PROJECT_SOURCE_DIR}/${schema})
  target_sources(sluice_graph PRIVATE ${stem}.cc)
endforeach()
target_include_directories(sluice_graph SYSTEM PUBLIC ${generated})
