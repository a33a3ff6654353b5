# Embeds the groups page's style sheet as the string cm_page_style.
set(PAGE_STYLE ${PROJECT_SOURCE_DIR}/worker/groups/web/style.css)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${PAGE_STYLE})
file(READ ${PAGE_STYLE} PAGE_STYLE_BYTES HEX)
string(REGEX REPLACE "(..)" "\\\\x\\1" PAGE_STYLE_BYTES ${PAGE_STYLE_BYTES})
file(CONFIGURE OUTPUT page_style.c CONTENT "const char cm_page_style[] = \"@PAGE_STYLE_BYTES@\";\n" @ONLY)
target_sources(services PRIVATE ${PROJECT_BINARY_DIR}/page_style.c)
