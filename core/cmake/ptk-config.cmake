include(CMakeFindDependencyMacro)
find_dependency(TBB CONFIG)
find_dependency(hwy CONFIG)
include("${CMAKE_CURRENT_LIST_DIR}/ptk-targets.cmake")
