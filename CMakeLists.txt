cmake_minimum_required(VERSION 3.20)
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
set(CMAKE_C_FLAGS_RELEASE "-O3 -fno-tree-slp-vectorize -g1 -DNDEBUG")
set(CMAKE_CXX_FLAGS_RELEASE "-O3 -g1 -DNDEBUG")
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

add_compile_definitions(_GNU_SOURCE CM_VERSION="${PROJECT_VERSION}")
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
else()
  set(CMAKE_INTERPROCEDURAL_OPTIMIZATION_RELEASE ON)
  add_link_options("$<$<C_COMPILER_ID:GNU>:-flto=auto>")
endif()

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
pkg_check_modules(COMMON_LIBS REQUIRED IMPORTED_TARGET hiredis jansson libarchive libcrypto libcurl libdw libelf
                  libdeflate liblzma libssl libxxhash libzstd simdjson zlib)
pkg_check_modules(WORKER_LIBS REQUIRED IMPORTED_TARGET libmicrohttpd libnghttp2 rdkafka>=2.0 sqlite3)
pkg_search_module(MSGPACK REQUIRED IMPORTED_TARGET msgpack-c msgpack)
find_library(LIBIBERTY libiberty.a REQUIRED)

# Only LLVM's small Demangle library is linked, statically.
file(GLOB LLVM_ROOTS /usr/lib/llvm-19 /usr/lib/llvm-2[0-9])
find_library(LLVM_DEMANGLE libLLVMDemangle.a HINTS ${LLVM_ROOTS} PATH_SUFFIXES lib REQUIRED)
cmake_path(GET LLVM_DEMANGLE PARENT_PATH LLVM_LIB_DIR)
find_path(LLVM_INCLUDE llvm/Demangle/Demangle.h HINTS ${LLVM_LIB_DIR}/../include REQUIRED)

file(GLOB_RECURSE COMMON_SOURCES CONFIGURE_DEPENDS common/*.c common/*.cpp)
list(FILTER COMMON_SOURCES EXCLUDE REGEX swift_shim)
add_library(libcrashmill STATIC ${COMMON_SOURCES})
set_target_properties(libcrashmill PROPERTIES OUTPUT_NAME crashmill)
target_include_directories(libcrashmill PUBLIC common)
target_include_directories(libcrashmill SYSTEM PRIVATE ${LLVM_INCLUDE})
target_link_libraries(libcrashmill PUBLIC PkgConfig::COMMON_LIBS PkgConfig::MSGPACK ${LIBIBERTY} ${LLVM_DEMANGLE} Threads::Threads)

# Debian ships the Swift project's demangler as source, inside a Rust crate.
file(GLOB SWIFT_ROOTS /usr/share/cargo/registry/symbolic-demangle-*/vendor/swift)
find_path(SWIFT_SOURCES lib/Demangling/Demangler.cpp HINTS ${SWIFT_ROOTS} REQUIRED)
set(SWIFT_FILES Context Demangler ManglingUtils NodeDumper OldDemangler Punycode Remangler)
list(TRANSFORM SWIFT_FILES REPLACE "(.+)" "${SWIFT_SOURCES}/lib/Demangling/\\1.cpp")
# The crate's copy leaves out argument labels, which Swift's own prints: load(from:).
file(READ ${SWIFT_SOURCES}/lib/Demangling/NodePrinter.cpp PRINTER)
string(REGEX REPLACE "if \\(Options.ShowFunctionArgumentTypes\\) {([^}]*), true\\);"
       "{\\1, Options.ShowFunctionArgumentTypes);" PRINTER "${PRINTER}")
file(WRITE ${PROJECT_BINARY_DIR}/NodePrinter.new "${PRINTER}")
configure_file(${PROJECT_BINARY_DIR}/NodePrinter.new NodePrinter.cpp COPYONLY)
add_library(swift-demangler STATIC ${SWIFT_FILES} ${PROJECT_BINARY_DIR}/NodePrinter.cpp common/demangle/swift_shim.cpp)
set_target_properties(swift-demangler PROPERTIES INTERPROCEDURAL_OPTIMIZATION_RELEASE OFF
                      COMPILE_OPTIONS "-w;-O1;-g0;-fvisibility=hidden")
target_compile_definitions(swift-demangler PRIVATE LLVM_DISABLE_ABI_BREAKING_CHECKS_ENFORCING=1)
target_include_directories(swift-demangler SYSTEM PRIVATE ${SWIFT_SOURCES}/include)
target_include_directories(swift-demangler PRIVATE common)
target_link_libraries(libcrashmill PUBLIC swift-demangler)

# All of the program but its commands, for the bench tool and the tests too.
file(GLOB_RECURSE SERVICE_SOURCES CONFIGURE_DEPENDS worker/*.c)
file(GLOB COMMAND_SOURCES CONFIGURE_DEPENDS worker/main.c worker/commands/*.c)
list(REMOVE_ITEM SERVICE_SOURCES ${COMMAND_SOURCES})
add_library(services STATIC ${SERVICE_SOURCES})
target_include_directories(services PUBLIC worker)
target_link_libraries(services PUBLIC libcrashmill PkgConfig::WORKER_LIBS)

add_executable(crashmill ${COMMAND_SOURCES})
target_link_libraries(crashmill PRIVATE services)

file(GLOB BENCH_SOURCES CONFIGURE_DEPENDS bench/*.c)
add_executable(crashmill-bench ${BENCH_SOURCES})
target_link_libraries(crashmill-bench PRIVATE services m)

add_executable(embedded-broker scripts/lib/embedded_broker.c)
target_link_libraries(embedded-broker PRIVATE PkgConfig::WORKER_LIBS)

if(CRASHMILL_TESTS)
  enable_testing()
  pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)
  file(GLOB_RECURSE UNIT_TESTS CONFIGURE_DEPENDS tests/unit/*_test.c)
  foreach(source ${UNIT_TESTS})
    cmake_path(GET source STEM name)
    add_executable(${name} ${source})
    target_include_directories(${name} PRIVATE tests/unit)
    target_link_libraries(${name} PRIVATE services PkgConfig::CMOCKA)
    add_test(NAME ${name} COMMAND ${name} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}/tests)
  endforeach()
endif()

file(GLOB PARTS CONFIGURE_DEPENDS cmake/*.cmake)
foreach(part ${PARTS})
  include(${part})
endforeach()
