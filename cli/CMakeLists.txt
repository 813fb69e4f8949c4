# The command line: a client of the public header alone. It lands beside the shared library.
find_package(PNG REQUIRED)
find_package(JPEG REQUIRED)
find_package(ZLIB REQUIRED)
find_path(CJSON_INCLUDE_DIR cjson/cJSON.h REQUIRED)
find_library(CJSON_LIBRARY cjson REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(pumice_cli ${sources})
target_compile_definitions(pumice_cli PRIVATE _POSIX_C_SOURCE=200809L)
target_include_directories(pumice_cli SYSTEM PRIVATE ${CJSON_INCLUDE_DIR})
target_link_libraries(pumice_cli PRIVATE pumice PNG::PNG JPEG::JPEG ZLIB::ZLIB ${CJSON_LIBRARY} m)
set_target_properties(pumice_cli PROPERTIES
    OUTPUT_NAME pumice
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}
    BUILD_RPATH_USE_ORIGIN ON)

# The tests compile their mock themselves. This target gives it a compile command, for the lint.
if(PUMICE_TESTS)
    add_library(cli_mock OBJECT EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/tests/python/cli_mock.c)
    target_link_libraries(cli_mock PRIVATE pumice)
endif()
