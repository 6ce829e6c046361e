find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)

sluice_layer(cli EXCLUDE "^main\\.cc$")
target_link_libraries(sluice_cli
  PUBLIC sluice_runtime
  PRIVATE nlohmann_json::nlohmann_json)

add_executable(sluice main.cc)
target_link_libraries(sluice PRIVATE sluice_cli CLI11::CLI11)
target_compile_definitions(sluice PRIVATE SLUICE_VERSION="${PROJECT_VERSION}")
