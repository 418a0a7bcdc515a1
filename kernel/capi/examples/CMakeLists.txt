# The examples, against an installed Tickwright: give its prefix as CMAKE_PREFIX_PATH.
cmake_minimum_required(VERSION 3.18)
project(tickwright_examples C CXX)

find_package(Threads REQUIRED)
find_package(tickwright 0.1 REQUIRED)

add_executable(siege siege.c)
target_compile_features(siege PRIVATE c_std_99)
target_link_libraries(siege PRIVATE tickwright::shared Threads::Threads)

add_executable(mine mine.cpp)
target_compile_features(mine PRIVATE cxx_std_17)
target_link_libraries(mine PRIVATE tickwright::static Threads::Threads)
