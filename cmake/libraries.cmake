# The libraries of common/base/libraries.h. `crashmill` is linked without them, and the loader binds
# each of their functions at its first call. The other programs are linked as usual.
pkg_check_modules(LATE_LIBS REQUIRED IMPORTED_TARGET hiredis libarchive libcurl liblz4 libmicrohttpd libnghttp2 libssl
                  rdkafka>=2.0 sqlite3)
target_include_directories(libcrashmill SYSTEM PUBLIC ${LATE_LIBS_INCLUDE_DIRS})
target_link_libraries(libcrashmill INTERFACE
                      "$<$<NOT:$<STREQUAL:$<TARGET_PROPERTY:NAME>,crashmill>>:PkgConfig::LATE_LIBS>")
target_link_libraries(embedded-broker PRIVATE PkgConfig::LATE_LIBS)
target_link_options(crashmill PRIVATE LINKER:-z,lazy,--unresolved-symbols=ignore-in-object-files)
foreach(prefix archive_ curl_ freeReplyObject LZ4F_ MHD_ nghttp2_ rd_kafka_ redis sqlite3_ SSL_ TLS_)
  target_link_options(crashmill PRIVATE LINKER:--export-dynamic-symbol=${prefix}*)
endforeach()

foreach(library ${LATE_LIBS_LINK_LIBRARIES})
  execute_process(COMMAND ${CMAKE_OBJDUMP} -p ${library} OUTPUT_VARIABLE headers COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX MATCH "SONAME +([^\n]+)" line "${headers}")
  list(APPEND LATE_SONAMES ${CMAKE_MATCH_1})
endforeach()
list(JOIN LATE_SONAMES "\",\"" names)
set_source_files_properties(common/base/libraries.c PROPERTIES COMPILE_DEFINITIONS "CM_LATE_LIBRARIES=\"${names}\"")
