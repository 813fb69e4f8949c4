# The programs that pytest runs under Wine and qemu. They land beside the shared library.
add_executable(cross_probe probe.c)
target_link_libraries(cross_probe PRIVATE pumice::pumice)

add_executable(cross_probe_static probe.c)
target_link_libraries(cross_probe_static PRIVATE pumice::static)

add_executable(cross_base base.c)
target_link_libraries(cross_base PRIVATE pumice_base)

set_target_properties(cross_probe cross_probe_static cross_base PROPERTIES
                      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

# The command line needs libraries that this build lacks. This is for the lint of its Windows part.
if(WIN32)
    file(GLOB sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/cli/windows/*.c)
    add_library(elsewhere OBJECT EXCLUDE_FROM_ALL ${sources})
    target_link_libraries(elsewhere PRIVATE pumice)
endif()
