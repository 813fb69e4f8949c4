# What `cmake --install` copies, in three components: `runtime` is the shared library with its
# plug-ins, `program` the command line with its manual, and `development` the rest. All paths in them
# are relative, so the installed tree can be moved.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

install(TARGETS pumice pumice_static EXPORT pumice
        RUNTIME COMPONENT runtime
        LIBRARY COMPONENT runtime NAMELINK_COMPONENT development
        ARCHIVE COMPONENT development
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/pumice TYPE INCLUDE COMPONENT development)

# find_package(pumice)
set(package ${CMAKE_INSTALL_LIBDIR}/cmake/pumice)
install(EXPORT pumice NAMESPACE pumice:: FILE pumice-config.cmake DESTINATION ${package}
        COMPONENT development)
write_basic_package_version_file(pumice-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/pumice-config-version.cmake DESTINATION ${package}
        COMPONENT development)

# pkg-config
set(pc_folder ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig)
cmake_path(RELATIVE_PATH CMAKE_INSTALL_FULL_INCLUDEDIR BASE_DIRECTORY ${pc_folder}
           OUTPUT_VARIABLE pc_to_headers)
list(TRANSFORM system_libraries REPLACE "^([^-].*)" "-l\\1" OUTPUT_VARIABLE pc_libraries)
list(JOIN pc_libraries " " pc_libraries)
configure_file(cmake/pumice.pc.in pumice.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/pumice.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig
        COMPONENT development)

if(PUMICE_CLI)
    cmake_path(RELATIVE_PATH CMAKE_INSTALL_FULL_LIBDIR BASE_DIRECTORY ${CMAKE_INSTALL_FULL_BINDIR}
               OUTPUT_VARIABLE program_to_library)
    set(origin $<IF:$<PLATFORM_ID:Darwin>,@loader_path,$ORIGIN>)
    if(NOT DEFINED CMAKE_INSTALL_RPATH)
        set_target_properties(pumice_cli PROPERTIES INSTALL_RPATH ${origin}/${program_to_library})
    endif()
    install(TARGETS pumice_cli RUNTIME COMPONENT program)
endif()

# The manual is made by running the program, which a cross build cannot do.
if(PUMICE_CLI AND NOT CMAKE_CROSSCOMPILING)
    set(manual ${PROJECT_BINARY_DIR}/pumice.1)
    add_custom_command(OUTPUT ${manual} DEPENDS pumice_cli cmake/manual.cmake cmake/pumice.1.in
                       COMMAND ${CMAKE_COMMAND} -DPROGRAM=$<TARGET_FILE:pumice_cli> -DOUTPUT=${manual}
                               -P ${PROJECT_SOURCE_DIR}/cmake/manual.cmake VERBATIM)
    add_custom_target(pumice_manual ALL DEPENDS ${manual})
    install(FILES ${manual} DESTINATION ${CMAKE_INSTALL_MANDIR}/man1 COMPONENT program)
endif()
