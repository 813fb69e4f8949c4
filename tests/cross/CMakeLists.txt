# The programs that pytest runs under Wine and qemu. They land beside the shared library.
add_executable(cross_probe probe.c)
target_link_libraries(cross_probe PRIVATE pumice::pumice)

add_executable(cross_probe_static probe.c)
target_link_libraries(cross_probe_static PRIVATE pumice::static)

add_executable(cross_base base.c)
target_link_libraries(cross_base PRIVATE pumice_base)

set_target_properties(cross_probe cross_probe_static cross_base PROPERTIES
                      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
