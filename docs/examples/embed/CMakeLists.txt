cmake_minimum_required(VERSION 3.24)
project(embed LANGUAGES CXX)

find_package(sluice 0.1 REQUIRED)

add_executable(embed embed.cc)
target_link_libraries(embed PRIVATE sluice::sluice)
