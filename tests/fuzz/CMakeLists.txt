# The targets, under our own driver and, in the preset `fuzz`, under libFuzzer (docs/fuzzing.md).
find_package(ZLIB REQUIRED)
set(readers "/(array|common|element|npy|npz|platform|system)[.]c[.]o$")

add_library(fuzz_targets STATIC compiled.c hollow.c models.c mutate.c targets.c
            "$<FILTER:$<TARGET_OBJECTS:pumice_cli>,INCLUDE,${readers}>")
target_link_libraries(fuzz_targets PUBLIC pumice_api ZLIB::ZLIB)

add_executable(fuzz_replay replay.c)
target_link_libraries(fuzz_replay PRIVATE fuzz_targets)

# Elsewhere it is not built, but has a compile command for the lint.
add_executable(fuzz_search EXCLUDE_FROM_ALL libfuzzer.c)
target_link_libraries(fuzz_search PRIVATE fuzz_targets)
target_compile_definitions(fuzz_search PRIVATE _XOPEN_SOURCE=700)
target_link_options(fuzz_search PRIVATE -fsanitize=fuzzer)
