# SPDX-License-Identifier: MIT
# Somebody else's project, which uses libork's CMake package.
cmake_minimum_required(VERSION 3.13)
project(app C)

find_package(ork ${WANTED} REQUIRED)
# As a second subproject would.
find_package(ork REQUIRED)

add_executable(matmul matmul.c)
target_link_libraries(matmul ork::ork)
# This header needs the most others.
target_compile_options(matmul PRIVATE -include ork/chain.h)

add_executable(compat compat-app.c)
target_link_libraries(compat ork::ork_npu)
