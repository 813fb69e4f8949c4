# An application's project, with a C and a C++ client of each library. It takes Pumice from where
# it is installed, or else from the source in -DPUMICE_SOURCE=.
cmake_minimum_required(VERSION 3.21)
project(application C CXX)

if(PUMICE_SOURCE)
    add_subdirectory(${PUMICE_SOURCE} pumice)
else()
    find_package(pumice 0.1 REQUIRED)
endif()

foreach(library pumice static)
    foreach(language c cpp)
        add_executable(${language}_${library} client.${language})
        target_link_libraries(${language}_${library} PRIVATE pumice::${library})
    endforeach()
endforeach()
