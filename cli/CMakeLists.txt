# The command line: a client of the public header alone. It lands beside the shared library.
find_package(PNG REQUIRED)
find_package(JPEG REQUIRED)
find_package(ZLIB REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(PICTURES REQUIRED IMPORTED_TARGET libwebp libwebpdemux libwebpmux lcms2)
find_path(CJSON_INCLUDE_DIR cjson/cJSON.h REQUIRED)
find_library(CJSON_LIBRARY cjson REQUIRED)

if(WIN32)
    enable_language(RC)
    file(GLOB sources CONFIGURE_DEPENDS *.c windows/*.c windows/*.rc)
    add_executable(pumice_cli ${sources})
    target_link_options(pumice_cli PRIVATE -static-libgcc LINKER:--stack,8388608)
else()
    file(GLOB sources CONFIGURE_DEPENDS *.c posix/*.c)
    add_executable(pumice_cli ${sources})
    target_compile_definitions(pumice_cli PRIVATE _POSIX_C_SOURCE=200809L _DARWIN_C_SOURCE)
    target_link_libraries(pumice_cli PRIVATE Threads::Threads)
endif()
target_include_directories(pumice_cli SYSTEM PRIVATE ${CJSON_INCLUDE_DIR})
target_link_libraries(pumice_cli PRIVATE
    pumice PNG::PNG JPEG::JPEG PkgConfig::PICTURES ZLIB::ZLIB ${CJSON_LIBRARY} m)
set_target_properties(pumice_cli PROPERTIES
    OUTPUT_NAME pumice
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}
    BUILD_RPATH_USE_ORIGIN ON)

# The tests compile what they preload themselves. This target gives it compile commands, for the lint.
if(PUMICE_TESTS)
    file(GLOB preloaded CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/tests/python/*.c)
    add_library(preloaded OBJECT EXCLUDE_FROM_ALL ${preloaded})
    target_link_libraries(preloaded PRIVATE pumice)
endif()
