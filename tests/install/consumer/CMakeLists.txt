# A user's project. tools/test-install copies it out of the checkout, and adds the README's program as readme.cpp.
cmake_minimum_required(VERSION 3.12)
project(consumer CXX)
add_compile_options(-Wall -Wextra -Wpedantic -Werror)

find_package(haft 0.1 REQUIRED)
foreach(program version readme)
  add_executable(${program} ${program}.cpp)
  target_link_libraries(${program} PRIVATE haft::haft)
endforeach()
add_library(plugin MODULE plugin.cpp)
target_link_libraries(plugin PRIVATE haft::haft)

foreach(part IN LISTS PARTS)
  if(TARGET haft::${part})
    message(FATAL_ERROR "haft::${part} is there before it was asked for")
  endif()
  find_package(haft REQUIRED COMPONENTS ${part})
  add_executable(${part} ${part}.cpp)
  target_link_libraries(${part} PRIVATE haft::${part})
endforeach()

if(NOT opencl IN_LIST PARTS AND DEFINED CACHE{OpenCL_LIBRARY})
  message(FATAL_ERROR "OpenCL was looked for, and not asked for")
endif()

foreach(part IN LISTS ABSENT_PARTS)
  find_package(haft REQUIRED OPTIONAL_COMPONENTS ${part})
  if(haft_${part}_FOUND OR TARGET haft::${part})
    message(FATAL_ERROR "haft::${part} is there without its libraries")
  endif()
endforeach()

# Never built: it shows what flags a target has without haft.
add_executable(control EXCLUDE_FROM_ALL version.cpp)
target_compile_features(control PRIVATE cxx_std_20)
