find_package(nlohmann_json 3.11 REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/server/(plugin/|Main.cpp)")
add_library(LoopmapServer STATIC ${sources})
loopmap_configure(LoopmapServer)
target_link_libraries(LoopmapServer
  PUBLIC LoopmapCore PRIVATE nlohmann_json::nlohmann_json)

file(GLOB pages CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/docs/rules/*.md)
set(embed ${PROJECT_SOURCE_DIR}/cmake/EmbedRulePages.cmake)
add_custom_command(OUTPUT RulePages.inc DEPENDS ${embed} ${pages}
  COMMAND ${CMAKE_COMMAND} -DPAGES=${PROJECT_SOURCE_DIR}/docs/rules
    -DOUTPUT=RulePages.inc -P ${embed})
target_sources(LoopmapServer PRIVATE RulePages.inc)
set_source_files_properties(config/Names.cpp PROPERTIES
  INCLUDE_DIRECTORIES ${CMAKE_CURRENT_BINARY_DIR})
set_source_files_properties(cli/LoopmapMain.cpp cli/JsonReports.cpp PROPERTIES
  COMPILE_DEFINITIONS LOOPMAP_VERSION="${PROJECT_VERSION}")

add_executable(loopmap Main.cpp)
loopmap_configure(loopmap)
target_link_libraries(loopmap PRIVATE LoopmapServer LoopmapMLIR)
