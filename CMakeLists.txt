# The native modules of the Python distribution; pip drives this file. For the C++ library alone, see core/.
cmake_minimum_required(VERSION 3.25)
project(pyptk LANGUAGES CXX)

add_subdirectory(core)

find_package(Python 3.14 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)
include(core/cmake/python-module.cmake)

set(bindings camera clusters grids module neighbors normals parallel planes pooling sampling text)
list(TRANSFORM bindings REPLACE ".+" "core/bindings/\\0.cpp")
ptk_python_module(_core pyptk ${bindings})
target_link_libraries(_core PRIVATE ptk::core)

add_subdirectory(plugins/convpoint/native)
add_subdirectory(plugins/pointnet2/native)
