# The shared library, and what `cmake --install` and CPack make of it.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

add_library(sluice_shared SHARED)
add_library(sluice::sluice ALIAS sluice_shared)
foreach(layer graph kernels scheduler runtime serving c_api)
  target_sources(sluice_shared PRIVATE $<TARGET_OBJECTS:sluice_${layer}>)
endforeach()
foreach(layer graph runtime)
  set(headers ${PROJECT_SOURCE_DIR}/${layer}/include)
  target_include_directories(sluice_shared INTERFACE
    $<BUILD_INTERFACE:${headers}>)
  install(DIRECTORY ${headers}/ TYPE INCLUDE)
endforeach()

set(public_abseil inlined_vector span status statusor time)
list(TRANSFORM public_abseil PREPEND absl:: OUTPUT_VARIABLE abseil_targets)
target_link_libraries(sluice_shared
  PUBLIC ${abseil_targets}
  PRIVATE sluice_c_api)
target_compile_features(sluice_shared PUBLIC cxx_std_20)

# Before 1.0, a new minor version may change the binary interface.
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_link_options(sluice_shared PRIVATE
  LINKER:--version-script=${exports} LINKER:--as-needed)
set_target_properties(sluice_shared PROPERTIES
  OUTPUT_NAME sluice
  EXPORT_NAME sluice
  VERSION ${PROJECT_VERSION}
  SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}
  LINK_DEPENDS ${exports})
install(TARGETS sluice_shared EXPORT sluice-targets
  INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
if(TARGET sluice)
  install(TARGETS sluice)
endif()

set(package ${CMAKE_INSTALL_LIBDIR}/cmake/sluice)
install(EXPORT sluice-targets NAMESPACE sluice:: DESTINATION ${package})
write_basic_package_version_file(sluice-config-version.cmake
  COMPATIBILITY SameMinorVersion)
install(FILES sluice-config.cmake
  ${CMAKE_CURRENT_BINARY_DIR}/sluice-config-version.cmake
  DESTINATION ${package})

# Paths in the .pc file are relative to it, so that any --prefix works.
file(RELATIVE_PATH pc_to_headers
  ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
list(TRANSFORM public_abseil PREPEND absl_ OUTPUT_VARIABLE pc_requires)
list(JOIN pc_requires " " pc_requires)
configure_file(sluice.pc.in sluice.pc @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/sluice.pc
  DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR DEB)
  set(CPACK_PACKAGE_CONTACT "The Sluice project")
  set(CPACK_STRIP_FILES ON)
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_DEPENDS libabsl-dev)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  include(CPack)
endif()
