# The C++ library alone. Another project uses it by add_subdirectory, or installs it and calls find_package(ptk).
cmake_minimum_required(VERSION 3.24)
project(ptk LANGUAGES CXX)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

include(GNUInstallDirs)
include(cmake/dependencies.cmake)

add_library(ptk_core STATIC src/camera.cpp src/clusters.cpp src/grids.cpp src/neighbors.cpp src/normals.cpp
                            src/parallel.cpp src/partition.cpp src/planes.cpp src/pooling.cpp src/sampling.cpp
                            src/scan.cpp src/searcher.cpp src/splitter.cpp src/text.cpp)
add_library(ptk::core ALIAS ptk_core)
set_target_properties(ptk_core PROPERTIES EXPORT_NAME core POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden)
target_compile_features(ptk_core PUBLIC cxx_std_17)
target_include_directories(ptk_core PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> PRIVATE src)
target_link_libraries(ptk_core PRIVATE TBB::tbb $<BUILD_INTERFACE:nanoflann::nanoflann>
                                       $<BUILD_INTERFACE:Eigen3::Eigen>)
ptk_use_highway(ptk_core)
if(NOT MSVC)
  # Without contraction, distances round alike on every processor, and so neighbours are the same.
  target_compile_options(ptk_core PRIVATE -Wall -Wextra -ffp-contract=off -fno-math-errno)
endif()

option(PTK_INSTALL "Install the library, its headers and its CMake package" ${PROJECT_IS_TOP_LEVEL})
if(PTK_INSTALL)
  install(TARGETS ptk_core EXPORT ptk-targets INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  install(DIRECTORY include/ TYPE INCLUDE)
  install(EXPORT ptk-targets NAMESPACE ptk:: DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/ptk)
  install(FILES cmake/ptk-config.cmake DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/ptk)
endif()
