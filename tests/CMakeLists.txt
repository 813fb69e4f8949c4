# tests/<layer>/test_<name>.c becomes the program <layer>_<name>. It links that layer and the other
# C files of its folder, and may embed the folder's shaders.
find_package(PkgConfig REQUIRED)
pkg_check_modules(cmocka REQUIRED IMPORTED_TARGET cmocka)

function(pumice_test_support layer folder)
    file(GLOB support CONFIGURE_DEPENDS ${folder}/*.c)
    list(FILTER support EXCLUDE REGEX "/test_[^/]*$")
    if(layer STREQUAL passes)
        list(APPEND support plan/maker.c)
    endif()
    if(support)
        add_library(support_${layer} STATIC ${support})
        pumice_shaders(support_${layer} ${folder})
        set(scope PUBLIC)
    else()
        add_library(support_${layer} INTERFACE)
        set(scope INTERFACE)
    endif()
    target_include_directories(support_${layer} ${scope} .)
    target_link_libraries(support_${layer} ${scope} pumice_${layer} PkgConfig::cmocka)
endfunction()

file(GLOB tests CONFIGURE_DEPENDS */test_*.c)
foreach(test ${tests})
    cmake_path(GET test PARENT_PATH folder)
    cmake_path(GET folder FILENAME layer)
    cmake_path(GET test STEM name)
    string(REGEX REPLACE "^test" ${layer} name ${name})
    if(NOT TARGET support_${layer})
        pumice_test_support(${layer} ${folder})
    endif()
    add_executable(${name} ${test})
    target_link_libraries(${name} PRIVATE support_${layer})
    pumice_shaders(${name} ${folder})
    add_test(NAME ${name} COMMAND ${name})
endforeach()

# Other builds compile these. This target gives them compile commands, for the lint.
file(GLOB elsewhere CONFIGURE_DEPENDS cross/*.c install/*.c)
add_library(elsewhere OBJECT EXCLUDE_FROM_ALL ${elsewhere})
target_link_libraries(elsewhere PRIVATE pumice_base)

# The longest start first, or one core would wait for the other at the end.
set_tests_properties(plan_ops plan_random PROPERTIES COST 100)

if(CMAKE_SYSTEM_NAME STREQUAL Linux)
    add_subdirectory(faults)
endif()
