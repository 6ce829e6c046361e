# The manual's examples as parts of an application that has other versions of
# Sluice's dependencies. application_test.sh builds and runs it.
cmake_minimum_required(VERSION 3.24)
project(application LANGUAGES C CXX)
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

# Its packages come before the system's, and so does their newer libstdc++.
list(PREPEND CMAKE_PREFIX_PATH ${PACKAGES})
link_directories(${PACKAGES}/lib)
foreach(package absl protobuf re2 TBB)
  find_package(${package} CONFIG REQUIRED PATHS ${PACKAGES} NO_DEFAULT_PATH)
endforeach()
find_package(sluice REQUIRED)

add_library(own_work OBJECT own_work.cc)
target_link_libraries(own_work PUBLIC
  absl::statusor protobuf::libprotobuf re2::re2 TBB::tbb)

add_executable(plugin_host plugin_host.c)
target_link_libraries(plugin_host PRIVATE own_work ${CMAKE_DL_LIBS})

# Makes NAME_plugin.so, and a program NAME_LINKER with each linker.
function(add_example name source library)
  add_library(${name} OBJECT ${EXAMPLES}/${source})
  target_link_libraries(${name} PUBLIC ${library})
  add_library(${name}_plugin MODULE)
  set_property(TARGET ${name}_plugin PROPERTY PREFIX "")
  target_link_libraries(${name}_plugin PRIVATE ${name})
  foreach(linker bfd gold lld)
    add_executable(${name}_${linker})
    target_link_libraries(${name}_${linker} PRIVATE own_work ${name})
    target_link_options(${name}_${linker} PRIVATE -fuse-ld=${linker})
  endforeach()
endfunction()

add_example(embed embed/embed.cc sluice::sluice)
add_example(embed_c embed_c/embed_c.c sluice::c)
