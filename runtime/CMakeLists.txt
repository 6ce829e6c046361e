sluice_layer(runtime EXCLUDE "^(cli|server|serving)/")
target_link_libraries(sluice_runtime PUBLIC sluice_scheduler)

add_subdirectory(serving)
if(SLUICE_BUILD_PROGRAM)
  add_subdirectory(server)
  add_subdirectory(cli)
endif()
add_subdirectory(install)
