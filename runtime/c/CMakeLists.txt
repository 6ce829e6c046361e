sluice_layer(c_api)
target_link_libraries(sluice_c_api PUBLIC sluice_serving)
target_compile_definitions(sluice_c_api PRIVATE
  SLUICE_VERSION="${PROJECT_VERSION}")
