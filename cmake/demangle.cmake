# LLVM's demanglers have no bound on their output. So a copy of the library is linked, in which they
# allocate through common/demangle/demangle_shim.cpp.
set(BOUNDED_DEMANGLE ${PROJECT_BINARY_DIR}/libLLVMDemangle-bounded.a)
set(RENAMED malloc=cm_llvm_malloc realloc=cm_llvm_realloc free=cm_llvm_free _Znwm=cm_llvm_new
            _ZdlPv=cm_llvm_delete _ZdlPvm=cm_llvm_delete_sized _Znam=cm_llvm_new_array _ZdaPv=cm_llvm_delete_array)
list(TRANSFORM RENAMED PREPEND --redefine-sym=)
execute_process(COMMAND ${CMAKE_OBJCOPY} ${RENAMED} ${LLVM_DEMANGLE} ${BOUNDED_DEMANGLE}.new COMMAND_ERROR_IS_FATAL ANY)
configure_file(${BOUNDED_DEMANGLE}.new ${BOUNDED_DEMANGLE} COPYONLY)
foreach(property LINK_LIBRARIES INTERFACE_LINK_LIBRARIES)
  get_target_property(libraries libcrashmill ${property})
  string(REPLACE ${LLVM_DEMANGLE} ${BOUNDED_DEMANGLE} libraries "${libraries}")
  set_target_properties(libcrashmill PROPERTIES ${property} "${libraries}")
endforeach()
