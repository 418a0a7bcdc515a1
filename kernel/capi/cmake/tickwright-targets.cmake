# The libraries' names on each platform, and their targets, for the build tree and an installed one alike.

set(tickwright_static "${CMAKE_STATIC_LIBRARY_PREFIX}tickwright${CMAKE_STATIC_LIBRARY_SUFFIX}")
if(WIN32)
    # An import library holds the name that cargo gave the DLL.
    set(tickwright_shared tickwright_capi.dll)
    set(tickwright_import "${CMAKE_STATIC_LIBRARY_PREFIX}tickwright_capi.dll${CMAKE_STATIC_LIBRARY_SUFFIX}")
    set(tickwright_system_libraries advapi32 bcrypt dbghelp kernel32 ntdll userenv ws2_32)
elseif(APPLE)
    set(tickwright_shared libtickwright.0.dylib)
    set(tickwright_system_libraries iconv "-framework CoreFoundation" "-framework CoreServices")
else()
    set(tickwright_shared libtickwright.so.0)
    set(tickwright_system_libraries pthread m ${CMAKE_DL_LIBS})
endif()

function(tickwright_import include_dir library_dir dll_dir)
    add_library(tickwright::static STATIC IMPORTED ${ARGN})
    add_library(tickwright::shared SHARED IMPORTED ${ARGN})
    set_target_properties(tickwright::static tickwright::shared PROPERTIES
        INTERFACE_INCLUDE_DIRECTORIES "${include_dir}")
    set_target_properties(tickwright::static PROPERTIES
        IMPORTED_LOCATION "${library_dir}/${tickwright_static}"
        INTERFACE_LINK_LIBRARIES "${tickwright_system_libraries}")
    if(WIN32)
        set_target_properties(tickwright::shared PROPERTIES
            IMPORTED_LOCATION "${dll_dir}/${tickwright_shared}"
            IMPORTED_IMPLIB "${library_dir}/${tickwright_import}")
    else()
        set_target_properties(tickwright::shared PROPERTIES
            IMPORTED_LOCATION "${library_dir}/${tickwright_shared}"
            IMPORTED_SONAME "${tickwright_shared}")
    endif()
endfunction()
