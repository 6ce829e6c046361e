sluice_layer(runtime EXCLUDE "^(cli|server|serving)/")
target_link_libraries(sluice_runtime PUBLIC sluice_scheduler)

foreach(part serving server cli)
  if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/${part}/CMakeLists.txt)
    add_subdirectory(${part})
  endif()
endforeach()
