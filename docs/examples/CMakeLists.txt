# Each .cc file is a program that sees only the public headers and the shared
# library.
file(GLOB_RECURSE examples CONFIGURE_DEPENDS *.cc)
list(FILTER examples EXCLUDE REGEX "/CMakeFiles/")
foreach(source ${examples})
  cmake_path(GET source STEM name)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE sluice::sluice)
endforeach()
