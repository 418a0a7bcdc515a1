# The C and C++ tests, with Tickwright as a subdirectory. `cargo test` runs the C ones too.
cmake_minimum_required(VERSION 3.18)
project(tickwright_tests C CXX)
enable_testing()

find_package(Threads REQUIRED)
add_subdirectory(.. tickwright)

file(GLOB sources c/*.c c/*.cpp)
foreach(source IN LISTS sources)
    get_filename_component(name "${source}" NAME_WE)
    add_executable(${name} "${source}")
    set_target_properties(${name} PROPERTIES C_STANDARD 99 CXX_STANDARD 17 C_EXTENSIONS OFF CXX_EXTENSIONS OFF)
    target_compile_definitions(${name} PRIVATE FIXTURES="${PROJECT_SOURCE_DIR}/fixtures")
    target_link_libraries(${name} PRIVATE tickwright::shared Threads::Threads)
    add_test(NAME ${name} COMMAND ${name})
    set_tests_properties(${name} PROPERTIES TIMEOUT 120)
endforeach()
