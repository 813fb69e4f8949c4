# The npm package, in build/web/package: the library as one WebAssembly module, and src/ around it.

# core/ takes the place of what needs an operating system or Vulkan.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/*.c)
list(FILTER sources EXCLUDE REGEX "/src/base/(posix|windows)/")
list(FILTER sources EXCLUDE REGEX "/src/(gpu/vulkan/|api/vulkan|shader/spirv|gpu/webgpu/native|plugin/)")
file(GLOB own_sources CONFIGURE_DEPENDS core/*.c)

set(package ${PROJECT_BINARY_DIR}/package)
add_executable(pumice ${sources} ${own_sources})
set_target_properties(pumice PROPERTIES SUFFIX .wasm RUNTIME_OUTPUT_DIRECTORY ${package}
                                        POSITION_INDEPENDENT_CODE OFF)
target_include_directories(pumice PRIVATE ../include ../src)

# Everything is compiled for size, but for the loops in which a run on the CPU spends its time.
file(GLOB hot_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/cpu/*.c)
target_compile_options(pumice PRIVATE -Oz -DNDEBUG)
set_source_files_properties(${hot_sources} PROPERTIES COMPILE_OPTIONS -O2)

# What is not reached from these, or from the exports of core/, stays out of the module.
set(exports malloc free
    pum_device_open pum_device_get_info
    pum_model_load pum_model_release pum_model_get_format pum_model_get_method_name
    pum_model_select_method pum_model_get_value pum_model_has_state
    pum_session_create pum_session_release pum_session_set_input pum_session_reset
    pum_session_submit pum_session_poll pum_session_get_output pum_session_get_output_name
    pum_session_get_plan pum_session_get_step
    pum_buffer_release pum_model_infer_outputs
    pum_list_create pum_list_release pum_list_add_model pum_list_submit pum_list_poll)
list(TRANSFORM exports PREPEND LINKER:--export=)

# The functions of the WebGPU driver are imports, which src/driver.js provides.
set(driver ${PROJECT_SOURCE_DIR}/src/gpu/webgpu/driver.h)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${driver})
file(READ ${driver} declarations)
string(REGEX MATCHALL "pum_wg_[a-z_]+" imports "${declarations}")
list(JOIN imports "\n" imports)
file(CONFIGURE OUTPUT imports.txt CONTENT "${imports}\n")

# With the stack first, overrunning it is a trap and not damage.
target_link_options(pumice PRIVATE -mexec-model=reactor ${exports}
                    LINKER:--allow-undefined-file=${CMAKE_CURRENT_BINARY_DIR}/imports.txt
                    LINKER:--strip-all,--compress-relocations,--stack-first
                    LINKER:-z,stack-size=2097152,--max-memory=4294967296)

file(GLOB scripts CONFIGURE_DEPENDS src/*.js)
foreach(file ${scripts} src/api.d.ts package.json ../LICENSE)
    cmake_path(GET file FILENAME name)
    configure_file(${file} ${package}/${name} COPYONLY)
endforeach()
configure_file(../docs/web.md ${package}/README.md COPYONLY)

# The demo, in build/web/demo: static files, which any web server can serve.
set(demo ${PROJECT_BINARY_DIR}/demo)
set(denoise ${PROJECT_SOURCE_DIR}/examples/denoise)
file(GLOB pages CONFIGURE_DEPENDS demo/*)
foreach(file ${pages} ${denoise}/denoise.param ${denoise}/denoise.bin ${denoise}/noisy.png)
    cmake_path(GET file FILENAME name)
    configure_file(${file} ${demo}/${name} COPYONLY)
endforeach()
file(CREATE_LINK ../package ${demo}/pumice SYMBOLIC)
