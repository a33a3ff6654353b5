# The three libraries behind common/demangle: libiberty, LLVM's and Swift's. All are linked statically.
find_library(LIBIBERTY libiberty.a REQUIRED)

file(GLOB LLVM_ROOTS /usr/lib/llvm-19 /usr/lib/llvm-2[0-9])
find_library(LLVM_DEMANGLE libLLVMDemangle.a HINTS ${LLVM_ROOTS} PATH_SUFFIXES lib REQUIRED)
cmake_path(GET LLVM_DEMANGLE PARENT_PATH LLVM_LIB_DIR)
find_path(LLVM_INCLUDE llvm/Demangle/Demangle.h HINTS ${LLVM_LIB_DIR}/../include REQUIRED)
# LLVM's demanglers have no bound on their output. So a copy of the library is linked, in which they
# allocate through common/demangle/demangle_shim.cpp.
set(BOUNDED_DEMANGLE ${PROJECT_BINARY_DIR}/libLLVMDemangle-bounded.a)
set(RENAMED malloc=cm_llvm_malloc realloc=cm_llvm_realloc free=cm_llvm_free _Znwm=cm_llvm_new
            _ZdlPv=cm_llvm_delete _ZdlPvm=cm_llvm_delete_sized _Znam=cm_llvm_new_array _ZdaPv=cm_llvm_delete_array)
list(TRANSFORM RENAMED PREPEND --redefine-sym=)
execute_process(COMMAND ${CMAKE_OBJCOPY} ${RENAMED} ${LLVM_DEMANGLE} ${BOUNDED_DEMANGLE}.new COMMAND_ERROR_IS_FATAL ANY)
configure_file(${BOUNDED_DEMANGLE}.new ${BOUNDED_DEMANGLE} COPYONLY)
target_link_libraries(libcrashmill PUBLIC ${LIBIBERTY} ${BOUNDED_DEMANGLE})
target_include_directories(libcrashmill SYSTEM PRIVATE ${LLVM_INCLUDE})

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
