ptk_plugin_kernels(ptk_convpoint bindings.cpp aggregate.cpp spread.cpp)
