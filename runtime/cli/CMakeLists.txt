find_package(CLI11 REQUIRED)

sluice_layer(cli EXCLUDE "^main\\.cc$")
target_link_libraries(sluice_cli PUBLIC sluice_server)

add_executable(sluice main.cc)
target_link_libraries(sluice PRIVATE sluice_cli CLI11::CLI11)
