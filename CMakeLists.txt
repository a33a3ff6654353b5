cmake_minimum_required(VERSION 3.21)
project(crashmill VERSION 0.1.0 LANGUAGES C CXX)

option(CRASHMILL_SANITIZE "Build with ASan and UBSan" OFF)
option(CRASHMILL_TSAN "Build with ThreadSanitizer" OFF)
option(CRASHMILL_TESTS "Build the unit tests" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_C_STANDARD 17)
set(CMAKE_CXX_STANDARD 17)
# Vector loads of fields that were just stored one by one stall the CPU, and cost 5% of an event.
set(CMAKE_C_FLAGS_RELEASE "-O3 -fno-tree-slp-vectorize -g1")
set(CMAKE_CXX_FLAGS_RELEASE "-O3 -g1")
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

# We use no assert. Those in the Swift demangler and in simdjson would end the process on bad input.
add_compile_definitions(NDEBUG _GNU_SOURCE CM_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -Wshadow -Wconversion -Wno-sign-conversion -Wvla -Werror
                    -fstack-protector-strong "$<$<COMPILE_LANGUAGE:C>:-Wmissing-prototypes>")
if(CRASHMILL_SANITIZE)
  add_compile_definitions(CM_SANITIZE)
  add_compile_options(-O1 -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=address,undefined)
elseif(CRASHMILL_TSAN)
  add_compile_definitions(CM_SANITIZE)
  add_compile_options(-O1 -fsanitize=thread)
  add_link_options(-fsanitize=thread)
  add_library(c11-threads OBJECT tests/e2e/c11_threads.c)
  link_libraries(c11-threads)
else()
  set(CMAKE_INTERPROCEDURAL_OPTIMIZATION_RELEASE ON)
  add_link_options("$<$<C_COMPILER_ID:GNU>:-flto=auto>")
endif()

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
pkg_check_modules(COMMON_LIBS REQUIRED IMPORTED_TARGET jansson libcrypto libdw libelf libdeflate liblzma libxxhash
                  libzstd simdjson zlib) # cmake/libraries.cmake has the others.
# Debian 13's pkg-config file for it names folders that do not exist.
find_library(MSGPACK NAMES msgpack-c msgpackc REQUIRED)

file(GLOB_RECURSE COMMON_SOURCES CONFIGURE_DEPENDS common/*.c common/*.cpp)
list(FILTER COMMON_SOURCES EXCLUDE REGEX swift_shim)
add_library(libcrashmill STATIC ${COMMON_SOURCES})
set_target_properties(libcrashmill PROPERTIES OUTPUT_NAME crashmill)
target_include_directories(libcrashmill PUBLIC common)
target_link_libraries(libcrashmill PUBLIC PkgConfig::COMMON_LIBS ${MSGPACK} Threads::Threads)

# All of the program but its commands, for the bench tool and the tests too.
file(GLOB_RECURSE SERVICE_SOURCES CONFIGURE_DEPENDS worker/*.c)
file(GLOB COMMAND_SOURCES CONFIGURE_DEPENDS worker/main.c worker/commands/*.c)
list(REMOVE_ITEM SERVICE_SOURCES ${COMMAND_SOURCES})
add_library(services STATIC ${SERVICE_SOURCES})
target_include_directories(services PUBLIC worker)
target_link_libraries(services PUBLIC libcrashmill m)

add_executable(crashmill ${COMMAND_SOURCES})
target_link_libraries(crashmill PRIVATE services)

file(GLOB BENCH_SOURCES CONFIGURE_DEPENDS bench/*.c)
add_executable(crashmill-bench ${BENCH_SOURCES})
target_link_libraries(crashmill-bench PRIVATE services m)

add_executable(embedded-broker scripts/lib/embedded_broker.c)

if(CRASHMILL_TESTS)
  enable_testing()
  pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)
  file(GLOB_RECURSE UNIT_TESTS CONFIGURE_DEPENDS tests/unit/*_test.c)
  add_custom_target(unit-tests)
  foreach(source ${UNIT_TESTS})
    cmake_path(GET source STEM name)
    add_executable(${name} ${source})
    target_include_directories(${name} PRIVATE tests/unit)
    target_link_libraries(${name} PRIVATE services PkgConfig::CMOCKA)
    add_dependencies(unit-tests ${name})
    add_test(NAME ${name} COMMAND ${name} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}/tests)
  endforeach()
endif()

file(GLOB PARTS CONFIGURE_DEPENDS cmake/*.cmake)
foreach(part ${PARTS})
  include(${part})
endforeach()
