# pip install --no-build-isolation . -C cmake.define.FRAMEWORK=torch -C cmake.define.WITH_CUDA=ON
# or: cmake -B build -Dloadstone_DIR="$(loadstone flags --cmake-dir)" && cmake --build build
cmake_minimum_required(VERSION 3.18)
project(softsign LANGUAGES CXX)

set(FRAMEWORK torch CACHE STRING "torch or tensorflow")
option(WITH_CUDA "Build the GPU kernel too")
find_package(loadstone CONFIG REQUIRED)

if(WITH_CUDA)
  set(kernel kernel.cu)
  add_compile_definitions(WITH_CUDA)
endif()

if(FRAMEWORK STREQUAL torch)
  loadstone_add_extension(softsign_torch DESTINATION . torch/op.cpp ${kernel})
else()
  loadstone_add_extension(softsign_tensorflow TENSORFLOW DESTINATION . tensorflow/op.cc ${kernel})
endif()
