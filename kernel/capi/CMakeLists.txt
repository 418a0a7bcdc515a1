# Builds the C interface with cargo. Use it through add_subdirectory, or install it for find_package
# and pkg-config. Either way the targets are tickwright::static and tickwright::shared.
cmake_minimum_required(VERSION 3.18)

file(STRINGS include/tickwright.h version REGEX "^#define TW_VERSION ")
string(REGEX MATCH "[0-9]+" version "${version}")
math(EXPR major "${version} / 1000000")
math(EXPR minor "${version} / 1000 % 1000")
math(EXPR patch "${version} % 1000")
project(tickwright VERSION ${major}.${minor}.${patch} LANGUAGES C)

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)
include(cmake/tickwright-targets.cmake)

string(COMPARE EQUAL "${CMAKE_SOURCE_DIR}" "${PROJECT_SOURCE_DIR}" is_top_level)
option(TICKWRIGHT_INSTALL "Install the libraries, headers and package files" ${is_top_level})
find_program(TICKWRIGHT_CARGO cargo HINTS "$ENV{HOME}/.cargo/bin" "$ENV{USERPROFILE}/.cargo/bin" REQUIRED)
set(TICKWRIGHT_CARGO_TARGET_DIR "${PROJECT_BINARY_DIR}/cargo" CACHE PATH "Where cargo builds")

set(built "${TICKWRIGHT_CARGO_TARGET_DIR}/release")
set(staged "${PROJECT_BINARY_DIR}/lib")
set(libraries "${staged}/${tickwright_static}" "${staged}/${tickwright_shared}")
set(copy "${CMAKE_COMMAND}" -E copy_if_different)
if(WIN32)
    list(APPEND libraries "${staged}/${tickwright_import}")
    set(stage_shared ${copy} "${built}/${tickwright_shared}" "${built}/${tickwright_import}" "${staged}")
else()
    set(stage_shared ${copy} "${built}/libtickwright_capi${CMAKE_SHARED_LIBRARY_SUFFIX}" "${staged}/${tickwright_shared}")
endif()
if(APPLE)
    set(naming -Clink-arg=-Wl,-install_name,@rpath/${tickwright_shared})
elseif(UNIX)
    set(naming -Clink-arg=-Wl,-soname,${tickwright_shared})
endif()

# Always optimised, whatever the host's build type. Leaving out the Rust library lets cargo use LTO.
add_custom_target(tickwright_cargo ALL
    COMMAND "${TICKWRIGHT_CARGO}" rustc --lib --release --crate-type staticlib,cdylib --config "profile.release.lto='thin'"
        --manifest-path "${PROJECT_SOURCE_DIR}/Cargo.toml" --target-dir "${TICKWRIGHT_CARGO_TARGET_DIR}" -- ${naming}
    COMMAND "${CMAKE_COMMAND}" -E make_directory "${staged}"
    COMMAND ${copy} "${built}/${CMAKE_STATIC_LIBRARY_PREFIX}tickwright_capi${CMAKE_STATIC_LIBRARY_SUFFIX}"
        "${staged}/${tickwright_static}"
    COMMAND ${stage_shared}
    BYPRODUCTS ${libraries}
    USES_TERMINAL VERBATIM)

tickwright_import("${PROJECT_SOURCE_DIR}/include" "${staged}" "${staged}" GLOBAL)
add_dependencies(tickwright::static tickwright_cargo)
add_dependencies(tickwright::shared tickwright_cargo)

if(NOT TICKWRIGHT_INSTALL)
    return()
endif()

install(FILES include/tickwright.h include/tickwright.hpp TYPE INCLUDE)
install(FILES "${staged}/${tickwright_static}" TYPE LIB)
if(WIN32)
    install(FILES "${staged}/${tickwright_import}" TYPE LIB)
    install(PROGRAMS "${staged}/${tickwright_shared}" TYPE BIN)
else()
    set(link "${PROJECT_BINARY_DIR}/libtickwright${CMAKE_SHARED_LIBRARY_SUFFIX}")
    file(CREATE_LINK "${tickwright_shared}" "${link}" SYMBOLIC)
    install(FILES "${staged}/${tickwright_shared}" "${link}" TYPE LIB)
endif()

set(package_dir "${CMAKE_INSTALL_LIBDIR}/cmake/tickwright")
configure_package_config_file(cmake/tickwright-config.cmake.in tickwright-config.cmake
    INSTALL_DESTINATION "${package_dir}"
    PATH_VARS CMAKE_INSTALL_BINDIR CMAKE_INSTALL_INCLUDEDIR CMAKE_INSTALL_LIBDIR)
write_basic_package_version_file(tickwright-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/tickwright-targets.cmake "${PROJECT_BINARY_DIR}/tickwright-config.cmake"
    "${PROJECT_BINARY_DIR}/tickwright-config-version.cmake" DESTINATION "${package_dir}")

# Relative to the file itself, so that the prefix can be chosen or moved later.
file(RELATIVE_PATH pc_to_include "${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
list(TRANSFORM tickwright_system_libraries PREPEND -l REGEX "^[^-]" OUTPUT_VARIABLE pc_private)
list(JOIN pc_private " " pc_private)
configure_file(cmake/tickwright.pc.in tickwright.pc @ONLY)
install(FILES "${PROJECT_BINARY_DIR}/tickwright.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
