# `cmake --install`, and the .deb that `cpack` makes of the same files.
if(CRASHMILL_SANITIZE OR CRASHMILL_TSAN)
  return()
endif()
include(GNUInstallDirs)

add_custom_command(
  OUTPUT crashmill.1.gz
  COMMAND ${PROJECT_SOURCE_DIR}/packaging/man-page $<TARGET_FILE:crashmill> > crashmill.1
  COMMAND gzip -9nf crashmill.1
  DEPENDS crashmill packaging/man-page
  VERBATIM)
add_custom_target(man-page ALL DEPENDS crashmill.1.gz)

function(install_unit name UNIT_COMMAND UNIT_DESCRIPTION)
  configure_file(packaging/crashmill.service.in ${name}.service @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/${name}.service DESTINATION lib/systemd/system)
endfunction()
install_unit(crashmill "run --data \${STATE_DIRECTORY} --page-listen \${CRASHMILL_PAGE}" "crashmill on one machine")
install_unit(crashmill-worker "worker" "crashmill worker")
install_unit(crashmill-serve "serve" "crashmill intake")
install_unit(crashmill-reprocess "reprocess --watch" "crashmill reprocessing of crashes whose symbols came late")
install_unit(crashmill-groups "groups ingest" "crashmill counting of results into groups")
install_unit(crashmill-page "groups serve --listen \${CRASHMILL_PAGE}" "crashmill page of groups")

install(TARGETS crashmill)
install(FILES ${PROJECT_BINARY_DIR}/crashmill.1.gz DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES packaging/completion.bash RENAME crashmill
        DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
install(FILES packaging/crashmill.env DESTINATION ${CMAKE_INSTALL_DATADIR}/crashmill)
install(DIRECTORY helm/monitoring DESTINATION ${CMAKE_INSTALL_DATADIR}/crashmill)
install(DIRECTORY docs schemas DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(FILES README.md CHANGELOG.md DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(FILES LICENSE RENAME copyright DESTINATION ${CMAKE_INSTALL_DOCDIR})

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The crashmill project" CACHE STRING "The .deb's maintainer")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "turns native crashes into readable stacks and stable groups")
set(CPACK_PACKAGE_DESCRIPTION "Workers read crash reports from Kafka, resolve their addresses, and publish
each crash with a signature that is the same for every build of one bug.")
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR})
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "ca-certificates, passwd")
foreach(soname ${LATE_SONAMES}) # The program does not name these, so dpkg-shlibdeps misses them.
  execute_process(COMMAND dpkg -S */${soname} OUTPUT_VARIABLE owner ERROR_QUIET)
  string(REGEX MATCH "^[^:]+" owner "${owner}")
  string(APPEND CPACK_DEBIAN_PACKAGE_DEPENDS ", ${owner}")
endforeach()
set(CPACK_DEBIAN_PACKAGE_SUGGESTS redis-server)
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA postinst prerm postrm)
list(TRANSFORM CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA PREPEND ${PROJECT_SOURCE_DIR}/packaging/debian/)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
include(CPack)
