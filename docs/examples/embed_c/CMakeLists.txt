cmake_minimum_required(VERSION 3.24)
project(embed_c LANGUAGES C)

find_package(sluice REQUIRED)

add_executable(embed_c embed_c.c)
target_link_libraries(embed_c PRIVATE sluice::c)
