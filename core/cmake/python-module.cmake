# ptk_python_module(<name> <package> <sources>...) builds an extension module into a package of the wheel.
#
# On Linux the loader shares libraries by name, so whichever libtbb.so.12 came first (Open3D ships one) would serve
# every package in the process. The wheel therefore carries its shared libraries under names of its own.

function(ptk_carry library)
  get_target_property(type ${library} TYPE)
  if(NOT LINUX OR NOT type STREQUAL "SHARED_LIBRARY")
    return()
  endif()
  find_program(PATCHELF patchelf REQUIRED NO_CACHE)
  get_target_property(original ${library} LOCATION)
  get_filename_component(stem "${original}" NAME_WE)
  set(name "${stem}-pyptk.so")
  set(copy "${CMAKE_BINARY_DIR}/carried/${name}")
  file(REAL_PATH "${original}" original)
  configure_file("${original}" "${copy}.original" COPYONLY)
  if("${copy}.original" IS_NEWER_THAN "${copy}")
    execute_process(COMMAND "${PATCHELF}" --set-soname "${name}" --output "${copy}" "${copy}.original"
                    COMMAND_ERROR_IS_FATAL ANY)
  endif()
  set_target_properties(${library} PROPERTIES IMPORTED_CONFIGURATIONS CARRIED IMPORTED_LOCATION_CARRIED "${copy}"
                        IMPORTED_SONAME_CARRIED "${name}" MAP_IMPORTED_CONFIG_${build_type} CARRIED)
  install(PROGRAMS "${copy}" DESTINATION pyptk.libs COMPONENT python)
endfunction()

string(TOUPPER "${CMAKE_BUILD_TYPE}" build_type)
ptk_carry(TBB::tbb)
ptk_carry(hwy::hwy)

function(ptk_python_module name package)
  pybind11_add_module(${name} NO_EXTRAS ${ARGN})
  target_compile_features(${name} PRIVATE cxx_std_17)
  if(LINUX)
    set_target_properties(${name} PROPERTIES INSTALL_RPATH "$ORIGIN/../pyptk.libs")
    target_link_options(${name} PRIVATE LINKER:--exclude-libs,ALL)
  else()
    set_target_properties(${name} PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
  endif()
  install(TARGETS ${name} LIBRARY DESTINATION ${package} COMPONENT python)
endfunction()

# ptk_plugin_kernels(<package> <sources>...) builds <package>._native, with Highway and the core's headers alone.
function(ptk_plugin_kernels package)
  ptk_python_module(${package}_native ${package} ${ARGN})
  set_target_properties(${package}_native PROPERTIES OUTPUT_NAME _native)
  set(core ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/..)
  target_include_directories(${package}_native PRIVATE . ${core} ${core}/include)
  ptk_use_highway(${package}_native)
endfunction()
