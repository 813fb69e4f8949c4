# Writes a C file with a digest of the library's source. Compiled files are signed with it, so that
# one build never takes what another has packed, even if their versions are the same.
#
#     cmake -DOUTPUT=digest.c -P cmake/digest.cmake
cmake_minimum_required(VERSION 3.21)

file(GLOB_RECURSE sources ${CMAKE_CURRENT_LIST_DIR}/../src/*.[ch])
foreach(source IN LISTS sources)
    file(SHA256 ${source} one)
    string(APPEND all ${one})
endforeach()
string(SHA256 digest "${all}")
string(SUBSTRING ${digest} 0 16 digest)
file(WRITE ${OUTPUT} "const char pum_source_digest[] = \"${digest}\";\n")
