# The linker puts heap.c and driver.c between the library and the system.
add_executable(faults_sweep sweep.c heap.c driver.c model.c link.c list.c upscale.c)
target_link_libraries(faults_sweep PRIVATE pumice_api)
add_dependencies(faults_sweep plugin_example)
pumice_shaders(faults_sweep ${PROJECT_SOURCE_DIR}/tests/api)
foreach(name malloc calloc realloc free mmap64 munmap pum_thread_start pum_library_find pum_library_close)
    target_link_options(faults_sweep PRIVATE LINKER:--wrap=${name})
endforeach()
