cmake_minimum_required(VERSION 3.13)
project(load_bundle C)

find_package(ptobc 0.1 REQUIRED)

foreach(linkage shared static)
  add_executable(load_bundle_${linkage} load_bundle.c)
  target_link_libraries(load_bundle_${linkage} PRIVATE ptobc::${linkage})
endforeach()
