ptk_plugin_kernels(ptk_pointnet2 bindings.cpp passes.cpp)
