find_package(nlohmann_json REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(httplib REQUIRED IMPORTED_TARGET cpp-httplib)
pkg_check_modules(prometheus REQUIRED IMPORTED_TARGET prometheus-cpp-core)

sluice_layer(server)
target_link_libraries(sluice_server
  PUBLIC sluice_serving nlohmann_json::nlohmann_json
  PRIVATE PkgConfig::httplib PkgConfig::prometheus)
target_compile_definitions(sluice_server PUBLIC
  SLUICE_VERSION="${PROJECT_VERSION}")
