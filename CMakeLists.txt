cmake_minimum_required(VERSION 3.20...4.1)
project(cardiobayes LANGUAGES CXX)

if(MSVC OR NOT CMAKE_CXX_COMPILER_ID MATCHES "GNU|Clang")
  message(FATAL_ERROR "cardiobayes is written with the vector extensions of GCC and Clang. "
                      "Set CXX to g++ or clang++; docs/installing.md has the steps.")
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF) # there are none, and Clang's scanner is a package of its own
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)
find_package(OpenMP REQUIRED)

# Under build isolation only the package's metadata knows where Eigen's headers are.
execute_process(
  COMMAND "${Python_EXECUTABLE}" -c
          "from importlib.metadata import distribution as d; print(d('cmeel-eigen').locate_file('cmeel.prefix'))"
  OUTPUT_VARIABLE eigen_prefix OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(Eigen3 3.4 REQUIRED NO_MODULE HINTS "${eigen_prefix}")

option(CARDIOBAYES_WERROR "Treat warnings as errors" OFF)
option(CARDIOBAYES_SANITIZE "Build with Clang's address and undefined-behaviour sanitizers" OFF)

include(CheckCXXSymbolExists)
check_cxx_symbol_exists(__x86_64__ "" targets_x86_64)
if(targets_x86_64 AND NOT CARDIOBAYES_SANITIZE)
  set(all_levels baseline v3 v4)
else()
  set(all_levels baseline)
endif()
set(CARDIOBAYES_LEVELS "${all_levels}" CACHE STRING "Instruction-set levels to build")

if(CARDIOBAYES_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -O1 -gline-tables-only -UNDEBUG -Wno-psabi)
  # These test every use of a pointer, which triples the build. A bad access is caught without them.
  add_compile_options(-fno-sanitize=alignment,function,null,object-size,vptr)
  add_compile_definitions(CARDIOBAYES_SANITIZE _GLIBCXX_ASSERTIONS _GLIBCXX_SANITIZE_VECTOR)
  add_link_options(-fsanitize=address,undefined -shared-libsan)
endif()

file(GLOB sources CONFIGURE_DEPENDS cpp/*/*.cpp)

# Compiling pybind11 itself takes longer than any one binding, so wheels compile it once per level,
# with CMAKE_UNITY_BUILD. Sanitizers, whose speed matters less, do the same for Eigen. Names private
# to one file of these folders must differ from the others'.
set(united bindings)
if(CARDIOBAYES_SANITIZE)
  list(APPEND united eikonal mcmc sparse)
endif()
foreach(folder IN LISTS united)
  file(GLOB files cpp/${folder}/*.cpp)
  set_source_files_properties(${files} PROPERTIES UNITY_GROUP ${folder})
endforeach()

# One module per level. Linked together they would share inline functions, and the baseline
# path could end up in a copy that was compiled for AVX-512.
foreach(level IN LISTS CARDIOBAYES_LEVELS)
  set(module _core_${level})
  pybind11_add_module(${module} NO_EXTRAS ${sources})
  set_target_properties(${module} PROPERTIES UNITY_BUILD_MODE GROUP)
  target_include_directories(${module} PRIVATE cpp)
  target_link_libraries(${module} PRIVATE Eigen3::Eigen OpenMP::OpenMP_CXX)
  target_compile_definitions(${module} PRIVATE EIGEN_DONT_PARALLELIZE EIGEN_MPL2_ONLY
                                               CARDIOBAYES_MODULE=${module})
  target_compile_options(${module} PRIVATE -Wall -Wextra -fno-math-errno -fno-trapping-math)
  if(NOT level STREQUAL "baseline")
    target_compile_options(${module} PRIVATE -march=x86-64-${level})
  endif()
  if(NOT level STREQUAL "baseline" AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    # GCC 12 warns of the deliberately undefined operands inside its own AVX intrinsics.
    target_compile_options(${module} PRIVATE -Wno-maybe-uninitialized -Wno-uninitialized)
  endif()
  if(CMAKE_CXX_COMPILER_ID MATCHES "Clang")
    # Conditions are joined by & and | on purpose: they are masks, or must not branch.
    target_compile_options(${module} PRIVATE -Wno-bitwise-conditional-parentheses
                                             -Wno-bitwise-instead-of-logical)
  endif()
  if(CARDIOBAYES_WERROR)
    target_compile_options(${module} PRIVATE -Werror)
  endif()
  if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
    target_link_options(${module} PRIVATE
                        "-Wl,--version-script=${PROJECT_SOURCE_DIR}/cpp/bindings/exports.map")
  elseif(APPLE)
    target_link_options(${module} PRIVATE "-Wl,-exported_symbol,_PyInit_${module}")
  endif()
  install(TARGETS ${module} DESTINATION cardiobayes)
endforeach()
