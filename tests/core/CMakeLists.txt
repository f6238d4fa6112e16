# The C++ tests. This is a project of its own, so it also shows that the core serves one.
cmake_minimum_required(VERSION 3.24)
project(ptk_tests LANGUAGES CXX)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

set(root ${PROJECT_SOURCE_DIR}/../..)
set(PTK_INSTALL ON CACHE BOOL "")
add_subdirectory(${root}/core core)

find_package(doctest CONFIG QUIET)
if(NOT TARGET doctest::doctest)
  ptk_fetch_headers(doctest doctest/doctest/archive/refs/tags/v2.4.12.tar.gz doctest::doctest .)
endif()

set(convpoint ${root}/plugins/convpoint/native)
set(pointnet2 ${root}/plugins/pointnet2/native)
add_executable(core_tests main.cpp test_grids.cpp test_neighbors.cpp test_normals.cpp test_parallel.cpp test_pooling.cpp
                          test_sampling.cpp
                          ../plugins/convpoint/test_kernels.cpp ${convpoint}/aggregate.cpp ${convpoint}/spread.cpp
                          ../plugins/pointnet2/test_kernels.cpp ${pointnet2}/passes.cpp)
target_include_directories(core_tests PRIVATE . ${convpoint} ${pointnet2})
target_link_libraries(core_tests PRIVATE ptk::core doctest::doctest)
ptk_use_highway(core_tests)
if(NOT MSVC)
  target_compile_options(core_tests PRIVATE -ffp-contract=off)
endif()

enable_testing()
add_test(NAME core COMMAND core_tests)

set(prefix ${PROJECT_BINARY_DIR}/installed)
add_test(NAME install COMMAND ${CMAKE_COMMAND} --install ${PROJECT_BINARY_DIR} --prefix ${prefix})
add_test(NAME find_package
         COMMAND ${CMAKE_CTEST_COMMAND} --build-and-test ${PROJECT_SOURCE_DIR}/consumer ${PROJECT_BINARY_DIR}/consumer
                 --build-generator ${CMAKE_GENERATOR} --build-options -DCMAKE_PREFIX_PATH=${prefix}
                 --test-command consumer)
set_tests_properties(install PROPERTIES FIXTURES_SETUP installed)
set_tests_properties(find_package PROPERTIES FIXTURES_REQUIRED installed)
