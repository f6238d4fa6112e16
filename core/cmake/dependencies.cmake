# One rule for every library: use the installed copy, otherwise fetch a release, otherwise say what to install.

include(FetchContent)
if(POLICY CMP0135)
  cmake_policy(SET CMP0135 NEW)
endif()
set(PTK_FETCH_FROM "https://github.com" CACHE STRING "Where missing libraries are fetched from: GitHub or a mirror")

function(ptk_fetch name archive)
  set(url "${PTK_FETCH_FROM}/${archive}")
  set(file "${FETCHCONTENT_BASE_DIR}/${archive}")
  if(NOT EXISTS "${file}")
    message(STATUS "${name} is not installed; fetching ${url}")
    file(DOWNLOAD "${url}" "${file}.part" STATUS status TLS_VERIFY ON INACTIVITY_TIMEOUT 30)
    list(POP_FRONT status failed)
    if(failed)
      execute_process(COMMAND sh "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/system-libraries.sh" --print
                      OUTPUT_VARIABLE fix OUTPUT_STRIP_TRAILING_WHITESPACE)
      if(NOT fix)
        set(fix "vcpkg install nanoflann tbb eigen3 highway")
      endif()
      message(FATAL_ERROR "${name} is not installed and could not be fetched (${status}). "
                          "Run this, then install again:\n ${fix}")
    endif()
    file(RENAME "${file}.part" "${file}")
  endif()
  FetchContent_Declare(${name} URL "${file}" ${ARGN})
  set(BUILD_SHARED_LIBS OFF)
  set(BUILD_TESTING OFF)
  set(CMAKE_POLICY_DEFAULT_CMP0077 NEW)
  set(CMAKE_POLICY_VERSION_MINIMUM 3.5)
  set(CMAKE_POSITION_INDEPENDENT_CODE ON)
  FetchContent_MakeAvailable(${name})
  set(${name}_SOURCE_DIR "${${name}_SOURCE_DIR}" PARENT_SCOPE)
endfunction()

# For a header-only library, whose own CMake project is not needed.
function(ptk_fetch_headers name archive target folder)
  ptk_fetch(${name} ${archive} SOURCE_SUBDIR unused)
  add_library(${target} INTERFACE IMPORTED GLOBAL)
  target_include_directories(${target} INTERFACE "${${name}_SOURCE_DIR}/${folder}")
endfunction()

# nanoflann 1.4.3 calls itself 1.4.2.
find_package(nanoflann 1.4.2 CONFIG QUIET GLOBAL)
if(NOT TARGET nanoflann::nanoflann)
  ptk_fetch_headers(nanoflann jlblancoc/nanoflann/archive/refs/tags/v1.7.1.tar.gz nanoflann::nanoflann include)
endif()

find_package(Eigen3 CONFIG QUIET GLOBAL)
if(NOT TARGET Eigen3::Eigen)
  ptk_fetch_headers(eigen eigen-mirror/eigen/archive/refs/tags/3.4.0.tar.gz Eigen3::Eigen .)
endif()

find_package(TBB 2021 CONFIG QUIET GLOBAL COMPONENTS tbb)
if(NOT TARGET TBB::tbb)
  set(TBB_TEST OFF)
  set(TBB_STRICT OFF)
  set(TBBMALLOC_BUILD OFF)
  set(TBB_ENABLE_IPO OFF)
  set(TBB_DISABLE_HWLOC_AUTOMATIC_SEARCH ON)
  ptk_fetch(tbb uxlfoundation/oneTBB/archive/refs/tags/v2022.1.0.tar.gz)
endif()

find_package(hwy 1.0 CONFIG QUIET GLOBAL)
if(NOT TARGET hwy::hwy)
  set(HWY_ENABLE_CONTRIB OFF CACHE BOOL "")
  set(HWY_ENABLE_EXAMPLES OFF CACHE BOOL "")
  set(HWY_ENABLE_TESTS OFF CACHE BOOL "")
  ptk_fetch(highway google/highway/archive/refs/tags/1.2.0.tar.gz)
  add_library(hwy::hwy ALIAS hwy)
endif()

# For a target whose sources hold Highway code. The kernels keep vectors in arrays, which those of SVE and RVV
# cannot be; the rest of the list would only add build time.
function(ptk_use_highway target)
  target_link_libraries(${target} PRIVATE hwy::hwy)
  target_compile_definitions(
    ${target} PRIVATE "HWY_DISABLED_TARGETS=(HWY_SVE|HWY_SVE2|HWY_SVE_256|HWY_SVE2_128|HWY_RVV|HWY_SSSE3)")
endfunction()
