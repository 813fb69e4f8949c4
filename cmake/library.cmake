# The library: its layers, and from their objects the targets pumice::pumice, which is shared, and
# pumice::static.

# These are headers alone, so a cross build may take the host's. It then searches their folder last,
# since the host's C library lies there too.
function(pumice_use_header variable header package)
    find_path(${variable} ${header} HINTS ENV VULKAN_SDK PATHS /usr/local /usr PATH_SUFFIXES include
              CMAKE_FIND_ROOT_PATH_BOTH)
    if(NOT ${variable})
        message(FATAL_ERROR "${header} is missing. Install it (Debian: ${package}), or name its "
                            "folder with -D${variable}=...")
    elseif(CMAKE_CROSSCOMPILING)
        add_compile_options("SHELL:-idirafter \"${${variable}}\"")
    else()
        include_directories(SYSTEM ${${variable}})
    endif()
endfunction()

pumice_use_header(PUMICE_VULKAN_HEADERS vulkan/vulkan_core.h libvulkan-dev)
pumice_use_header(PUMICE_SPIRV_HEADERS spirv/unified1/spirv.h spirv-headers)
pumice_use_header(PUMICE_XXHASH_HEADERS xxhash.h libxxhash-dev)

# The system's libraries go by plain names and flags, which pkg-config can pass on too.
if(WIN32)
    set(other_platform posix)
    set(system_libraries)
else()
    set(other_platform windows)
    find_package(Threads REQUIRED)
    set(system_libraries ${CMAKE_THREAD_LIBS_INIT} m ${CMAKE_DL_LIBS})
endif()

# Each folder of src/ is a layer: a static library that names the layers it stands on.
function(pumice_layer name)
    file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/${name}/*.c)
    list(FILTER sources EXCLUDE REGEX "/src/base/${other_platform}/[^/]*$")
    add_library(pumice_${name} STATIC ${sources})
    target_include_directories(pumice_${name} PUBLIC include src)
    target_link_libraries(pumice_${name} PUBLIC ${ARGN})
    set(pumice_objects ${pumice_objects} $<TARGET_OBJECTS:pumice_${name}> PARENT_SCOPE)
endfunction()

set(pumice_objects)
pumice_layer(base ${system_libraries})
pumice_layer(graph pumice_base)
pumice_layer(cpu pumice_graph)
pumice_layer(spirv pumice_base)
pumice_layer(import pumice_cpu pumice_spirv)
pumice_layer(passes pumice_import)
pumice_layer(shader pumice_base)
pumice_layer(gpu pumice_shader pumice_spirv)
pumice_layer(kernels pumice_passes pumice_shader)
pumice_layer(plugin pumice_passes)
pumice_layer(plan pumice_kernels pumice_gpu pumice_plugin)
pumice_layer(api pumice_plan)

file(GLOB_RECURSE digested CONFIGURE_DEPENDS src/*.[ch])
add_custom_command(OUTPUT digest.c DEPENDS ${digested} COMMENT "Digesting the library's source"
                   COMMAND ${CMAKE_COMMAND} -DOUTPUT=digest.c -P ${CMAKE_CURRENT_LIST_DIR}/digest.cmake)
target_sources(pumice_api PRIVATE ${PROJECT_BINARY_DIR}/digest.c)

add_library(pumice SHARED ${pumice_objects})
add_library(pumice_static STATIC ${pumice_objects})
add_library(pumice::pumice ALIAS pumice)
add_library(pumice::static ALIAS pumice_static)
foreach(target pumice pumice_static)
    target_include_directories(${target} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
    target_link_libraries(${target} PRIVATE ${system_libraries})
endforeach()
set_target_properties(pumice_static PROPERTIES OUTPUT_NAME pumice EXPORT_NAME static)
if(NOT PUMICE_INSTALL)
    set_target_properties(pumice_static PROPERTIES EXCLUDE_FROM_ALL ON)
endif()

# The number in the SONAME rises when the interface breaks, and only then (docs/install.md). A wheel
# can hold no links, so there the library is one file.
if(NOT SKBUILD)
    set_target_properties(pumice PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)
endif()

# Only what the headers mark with PUM_API is exported.
if(WIN32)
    file(GLOB headers CONFIGURE_DEPENDS include/pumice/*.h)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${headers})
    set(exports "EXPORTS\n")
    foreach(header ${headers})
        file(READ ${header} text)
        string(REGEX MATCHALL "\nPUM_API [^(]*" declarations "${text}")
        list(TRANSFORM declarations REPLACE ".*[ *\n](pum_[a-z0-9_]+)$" "    \\1\n")
        string(APPEND exports ${declarations})
    endforeach()
    file(CONFIGURE OUTPUT exports.def CONTENT "${exports}")
    target_sources(pumice PRIVATE ${PROJECT_BINARY_DIR}/exports.def)
    target_link_options(pumice PRIVATE -static-libgcc)
elseif(NOT APPLE)
    # The rest is hidden already, but an ELF linker would add symbols of its own.
    file(CONFIGURE OUTPUT exports.map CONTENT "{ global: pum_*; local: *; };\n")
    target_link_options(pumice PRIVATE LINKER:--version-script=${PROJECT_BINARY_DIR}/exports.map)
endif()
