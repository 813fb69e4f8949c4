# tests/<layer>/test_<name>.c becomes the program <layer>_<name>. It links that layer and the other
# C files of its folder.
find_package(PkgConfig REQUIRED)
pkg_check_modules(cmocka REQUIRED IMPORTED_TARGET cmocka)

file(GLOB tests CONFIGURE_DEPENDS */test_*.c)
foreach(test ${tests})
    cmake_path(GET test PARENT_PATH folder)
    cmake_path(GET folder FILENAME layer)
    cmake_path(GET test STEM name)
    string(REGEX REPLACE "^test" ${layer} name ${name})
    file(GLOB support CONFIGURE_DEPENDS ${folder}/*.c)
    list(FILTER support EXCLUDE REGEX "/test_[^/]*$")
    add_executable(${name} ${test} ${support})
    target_include_directories(${name} PRIVATE .)
    target_link_libraries(${name} PRIVATE pumice_${layer} PkgConfig::cmocka)
    add_test(NAME ${name} COMMAND ${name})
endforeach()
