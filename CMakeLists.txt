# For FetchContent and add_subdirectory. It gives the targets of the installed package, and a GPU API's only if its headers
# are found. It installs nothing, and builds nothing unless haft::separate is linked. haft's own build is Meson's.
cmake_minimum_required(VERSION 3.14...4.0)
project(haft LANGUAGES CXX)

include(tools/packaging/haft-targets.cmake)
_haft_add_core("${CMAKE_CURRENT_LIST_DIR}/include" GLOBAL)
foreach(name loader separate cuda vulkan opencl gles)
  _haft_add_component(${name} problem GLOBAL)
  if(problem)
    message(STATUS "There is no haft::${name}: it ${problem}")
  endif()
endforeach()
