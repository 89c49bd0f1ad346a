# An out-of-tree LLVM project: one tool, and a lit suite for it.
cmake_minimum_required(VERSION 3.20)
project(Example C CXX)

find_package(LLVM REQUIRED CONFIG)
find_package(Python3 REQUIRED COMPONENTS Interpreter)
list(APPEND CMAKE_MODULE_PATH "${LLVM_CMAKE_DIR}")
include(AddLLVM)

add_executable(greet greet.c)
enable_testing()
add_subdirectory(test)
