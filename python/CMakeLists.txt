# The Python package. A wheel takes the extension from the component `python`; an ordinary build
# puts all of the package into its folder python/, for PYTHONPATH.
find_package(Python 3.10 QUIET COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
if(NOT Python_FOUND AND SKBUILD)
    message(FATAL_ERROR "Python.h is missing. Install it (Debian: python3-dev), or run `make setup`.")
elseif(NOT Python_FOUND)
    message(STATUS "Leaving out the Python package, which needs the headers of Python 3.10 or later")
    return()
endif()

set(package ${CMAKE_CURRENT_BINARY_DIR}/pumice)
file(GLOB sources CONFIGURE_DEPENDS native/*.c)
add_library(pumice_python MODULE ${sources})
target_compile_definitions(pumice_python PRIVATE Py_LIMITED_API=0x030A0000)
target_link_libraries(pumice_python PRIVATE
    pumice Threads::Threads Python::$<IF:$<BOOL:${SKBUILD_SABI_COMPONENT}>,SABIModule,Module>)
set_target_properties(pumice_python PROPERTIES
    PREFIX "" OUTPUT_NAME _native SUFFIX .abi3.so
    LIBRARY_OUTPUT_DIRECTORY ${package}
    BUILD_RPATH_USE_ORIGIN ON
    INSTALL_RPATH $<IF:$<PLATFORM_ID:Darwin>,@loader_path,$ORIGIN>/lib)

if(SKBUILD)
    install(TARGETS pumice_python LIBRARY DESTINATION . COMPONENT python)
    return()
endif()
file(GLOB modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/pumice pumice/*.py*)
file(MAKE_DIRECTORY ${package}/bin)
foreach(module IN LISTS modules ITEMS py.typed)
    file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/pumice/${module} ${package}/${module} SYMBOLIC)
endforeach()
file(CREATE_LINK ../../../pumice ${package}/bin/pumice SYMBOLIC)
