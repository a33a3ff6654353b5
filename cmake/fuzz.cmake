# The fuzz targets. The tests replay them on fixed inputs; tests/fuzz/run links them with libFuzzer.
option(CRASHMILL_FUZZ "Build crashmill-fuzz, with clang" OFF)

if(CRASHMILL_TESTS OR CRASHMILL_FUZZ)
  file(GLOB FUZZ_SOURCES CONFIGURE_DEPENDS tests/fuzz/*.c)
  list(FILTER FUZZ_SOURCES EXCLUDE REGEX "/(replay|libfuzzer)\\.c$")
  add_library(fuzz-targets OBJECT ${FUZZ_SOURCES} tests/fuzz/libfuzzer.c)
  target_link_libraries(fuzz-targets PUBLIC services)
  target_link_options(fuzz-targets INTERFACE
                      LINKER:--wrap=cm_redis_get,--wrap=cm_redis_put,--wrap=cm_unwind_table_find)
endif()

if(CRASHMILL_FUZZ)
  add_executable(crashmill-fuzz)
  target_link_libraries(crashmill-fuzz PRIVATE fuzz-targets)
  target_link_options(crashmill-fuzz PRIVATE -fsanitize=fuzzer -fuse-ld=lld-19)
endif()

if(CRASHMILL_TESTS)
  add_executable(fuzz-replay tests/fuzz/replay.c)
  target_link_libraries(fuzz-replay PRIVATE fuzz-targets)
  file(GLOB FUZZ_INPUTS CONFIGURE_DEPENDS tests/fuzz/inputs/*)
  add_test(NAME fuzz_replay COMMAND fuzz-replay ${FUZZ_INPUTS})
endif()
