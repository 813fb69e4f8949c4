# Plug-ins are clients of the public headers that link nothing of Pumice. The library looks for them
# in pumice-plugins/ beside itself.

# The target plugin_NAME, which makes FOLDER/NAME.so of the sources that follow.
function(pumice_plugin name folder)
    add_library(plugin_${name} MODULE ${ARGN})
    target_include_directories(plugin_${name} PRIVATE ${PROJECT_SOURCE_DIR}/include)
    set_target_properties(plugin_${name} PROPERTIES
        PREFIX "" OUTPUT_NAME ${name} LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${folder})
endfunction()

if(PUMICE_TESTS)
    pumice_plugin(example examples ${PROJECT_SOURCE_DIR}/examples/plugin/example.c)
    pumice_plugin(faulty tests ${PROJECT_SOURCE_DIR}/tests/plugin/faulty.c)
endif()

# It finds and loads ONNX Runtime through POSIX.
if(NOT WIN32)
    file(GLOB sources CONFIGURE_DEPENDS onnxruntime/*.c)
    pumice_plugin(onnxruntime pumice-plugins ${sources})
    target_compile_definitions(plugin_onnxruntime PRIVATE
        _XOPEN_SOURCE=700 _DARWIN_C_SOURCE SOURCE_TREE="${PROJECT_SOURCE_DIR}")
    target_link_libraries(plugin_onnxruntime PRIVATE m ${CMAKE_DL_LIBS})
    if(NOT APPLE)  # ONNX Runtime's environment keeps a function of ours for its log.
        target_link_options(plugin_onnxruntime PRIVATE LINKER:-z,nodelete)
    endif()
    if(PUMICE_INSTALL)
        include(GNUInstallDirs)
        install(TARGETS plugin_onnxruntime COMPONENT runtime
                LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}/pumice-plugins)
    endif()
endif()
