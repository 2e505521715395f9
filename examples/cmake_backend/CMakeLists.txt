# With haft installed under PREFIX:
#   cmake -S . -B build -DCMAKE_PREFIX_PATH=PREFIX && cmake --build build && build/cmake_backend
cmake_minimum_required(VERSION 3.12)
project(cmake_backend LANGUAGES CXX)

find_package(haft 0.1 REQUIRED COMPONENTS opencl)
find_package(Threads REQUIRED)

add_executable(cmake_backend main.cpp)
target_link_libraries(cmake_backend PRIVATE haft::opencl Threads::Threads)
target_compile_options(cmake_backend PRIVATE -fno-exceptions -fno-rtti)

enable_testing()
add_test(NAME cmake_backend COMMAND cmake_backend)
