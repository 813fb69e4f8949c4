# For the tests, the examples and bench/: small programs, and the shaders that they embed.

# Lets `target` embed each GLSL file of `folder`: "NAME.comp.inc" lists the words of NAME.comp, to be
# included between the braces of an array. They are compiled for Vulkan 1.0, or for 1.N if the name
# ends in _vk1N.
function(pumice_shaders target folder)
    file(GLOB shaders CONFIGURE_DEPENDS ${folder}/*.comp)
    cmake_path(GET folder FILENAME group)
    set(built ${PROJECT_BINARY_DIR}/shaders/${group})
    if(shaders AND NOT TARGET ${group}_shaders)
        find_program(PUMICE_GLSLANG glslangValidator REQUIRED)
        file(MAKE_DIRECTORY ${built})
        foreach(shader ${shaders})
            cmake_path(GET shader FILENAME name)
            set(vulkan vulkan1.0)
            if(name MATCHES "_vk1([0-9])")
                set(vulkan vulkan1.${CMAKE_MATCH_1})
            endif()
            add_custom_command(OUTPUT ${built}/${name}.inc DEPENDS ${shader} COMMAND ${PUMICE_GLSLANG}
                               --quiet --target-env ${vulkan} -x -o ${built}/${name}.inc ${shader})
            list(APPEND lists ${built}/${name}.inc)
        endforeach()
        add_custom_target(${group}_shaders DEPENDS ${lists})
        add_dependencies(shaders ${group}_shaders)
    endif()
    if(shaders)
        add_dependencies(${target} ${group}_shaders)
        target_include_directories(${target} PRIVATE ${built})
    endif()
endfunction()

# Each C file of `folder` is a program, such as bench_tune for bench/tune.c.
function(pumice_programs folder library)
    file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.c)
    foreach(source ${sources})
        cmake_path(GET source STEM name)
        add_executable(${folder}_${name} ${source})
        target_link_libraries(${folder}_${name} PRIVATE ${library} m)
        pumice_shaders(${folder}_${name} ${PROJECT_SOURCE_DIR}/${folder})
    endforeach()
endfunction()
