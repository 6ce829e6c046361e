# The shared library, and what `cmake --install` and CPack make of it.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

add_library(sluice_shared SHARED)
add_library(sluice::c ALIAS sluice_shared)
foreach(layer graph kernels scheduler runtime serving c_api)
  target_sources(sluice_shared PRIVATE $<TARGET_OBJECTS:sluice_${layer}>)
endforeach()
foreach(layer graph runtime)
  set(headers ${PROJECT_SOURCE_DIR}/${layer}/include)
  target_include_directories(sluice_shared INTERFACE
    $<BUILD_INTERFACE:${headers}>)
  install(DIRECTORY ${headers}/ TYPE INCLUDE)
endforeach()
target_link_libraries(sluice_shared PRIVATE sluice_c_api)

# The C interface only ever grows, so the soname never changes.
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set(make_private ${CMAKE_CURRENT_SOURCE_DIR}/make_private.sh)
target_link_options(sluice_shared PRIVATE
  LINKER:--version-script=${exports} LINKER:--as-needed)
set_target_properties(sluice_shared PROPERTIES
  OUTPUT_NAME sluice
  EXPORT_NAME c
  SOVERSION 1
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}
  LINK_DEPENDS "${exports};${make_private}")

# Its own copies of protobuf and the like; the script says why.
set(copies ${CMAKE_CURRENT_BINARY_DIR}/private)
set(installed_copies ${CMAKE_INSTALL_LIBDIR}/sluice)
add_custom_command(TARGET sluice_shared POST_BUILD VERBATIM
  COMMAND bash ${make_private} $<TARGET_FILE:sluice_shared> ${copies})
set_property(TARGET sluice_shared PROPERTY BUILD_WITH_INSTALL_RPATH OFF)
set_property(TARGET sluice_shared APPEND PROPERTY BUILD_RPATH ${copies})
set_property(TARGET sluice_shared APPEND PROPERTY INSTALL_RPATH $ORIGIN/sluice)
install(DIRECTORY ${copies}/ DESTINATION ${installed_copies})
install(FILES NOTICE DESTINATION ${installed_copies})
foreach(name protobuf re2 hwy leveldb utf8proc)
  install(FILES /usr/share/doc/lib${name}-dev/copyright OPTIONAL
    DESTINATION ${installed_copies}/licenses RENAME ${name})
endforeach()
install(FILES /usr/share/common-licenses/Apache-2.0 OPTIONAL
  DESTINATION ${installed_copies}/licenses)

# The C++ interface is inline code over that library.
add_library(sluice_headers INTERFACE)
add_library(sluice::sluice ALIAS sluice_headers)
set_property(TARGET sluice_headers PROPERTY EXPORT_NAME sluice)
set(public_abseil inlined_vector span status statusor time)
list(TRANSFORM public_abseil PREPEND absl:: OUTPUT_VARIABLE abseil_targets)
target_link_libraries(sluice_headers INTERFACE sluice_shared ${abseil_targets})
target_compile_features(sluice_headers INTERFACE cxx_std_20)

install(TARGETS sluice_shared sluice_headers EXPORT sluice-targets
  INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
if(TARGET sluice)
  install(TARGETS sluice)
endif()

set(package ${CMAKE_INSTALL_LIBDIR}/cmake/sluice)
install(EXPORT sluice-targets NAMESPACE sluice:: DESTINATION ${package})
write_basic_package_version_file(sluice-config-version.cmake
  COMPATIBILITY AnyNewerVersion)
install(FILES sluice-config.cmake
  ${CMAKE_CURRENT_BINARY_DIR}/sluice-config-version.cmake
  DESTINATION ${package})

# Paths in a .pc file are relative to it, so that any --prefix works.
file(RELATIVE_PATH pc_to_headers
  ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
list(TRANSFORM public_abseil PREPEND absl_ OUTPUT_VARIABLE pc_requires)
list(JOIN pc_requires " " pc_requires)
foreach(pc sluice.pc sluice-c.pc)
  configure_file(${pc}.in ${pc} @ONLY)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${pc}
    DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endforeach()

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR DEB)
  set(CPACK_PACKAGE_CONTACT "The Sluice project")
  set(CPACK_STRIP_FILES ON)
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_DEPENDS libabsl-dev)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  include(CPack)
endif()
