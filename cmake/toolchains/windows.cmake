# MinGW-w64's GCC as a cross compiler for Windows on x86-64. Libraries for the command line are
# sought in CMAKE_FIND_ROOT_PATH.
set(CMAKE_SYSTEM_NAME Windows)
set(CMAKE_SYSTEM_PROCESSOR x86_64)
set(CMAKE_C_COMPILER x86_64-w64-mingw32-gcc)
set(CMAKE_RC_COMPILER x86_64-w64-mingw32-windres)
list(APPEND CMAKE_FIND_ROOT_PATH /usr/x86_64-w64-mingw32)
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)

# pkg-config too must look there, and not at the host's libraries.
list(TRANSFORM CMAKE_FIND_ROOT_PATH APPEND /lib/pkgconfig OUTPUT_VARIABLE pc_folders)
list(JOIN pc_folders ":" pc_folders)
find_program(PKG_CONFIG_EXECUTABLE env)
set(PKG_CONFIG_ARGN PKG_CONFIG_LIBDIR=${pc_folders} pkg-config --define-prefix)
