find_package(nlohmann_json 3.11 REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/server/(plugin/|Main.cpp)")
add_library(LoopmapServer STATIC ${sources})
loopmap_configure(LoopmapServer)
target_link_libraries(LoopmapServer
  PUBLIC LoopmapCore PRIVATE nlohmann_json::nlohmann_json)

add_executable(loopmap Main.cpp)
loopmap_configure(loopmap)
target_link_libraries(loopmap PRIVATE LoopmapServer LoopmapMLIR)
