ptk_python_module(_native ptk_convpoint bindings.cpp aggregate.cpp spread.cpp)
target_include_directories(_native PRIVATE . ${PROJECT_SOURCE_DIR}/core/include)
ptk_use_highway(_native)
