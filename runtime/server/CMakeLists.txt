find_package(Boost 1.81 REQUIRED CONFIG)
find_package(PkgConfig REQUIRED)
pkg_check_modules(grpc REQUIRED IMPORTED_TARGET grpc++)
pkg_check_modules(prometheus REQUIRED IMPORTED_TARGET prometheus-cpp-core)
pkg_check_modules(rapidjson REQUIRED IMPORTED_TARGET RapidJSON)

sluice_layer(server)
sluice_schemas(sluice_server)
target_link_libraries(sluice_server
  PUBLIC sluice_serving absl::synchronization protobuf::libprotobuf
  PRIVATE Boost::headers PkgConfig::grpc PkgConfig::prometheus
    PkgConfig::rapidjson)
target_compile_definitions(sluice_server PUBLIC
  SLUICE_VERSION="${PROJECT_VERSION}")
