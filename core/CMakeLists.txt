file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(LoopmapCore STATIC ${sources})
loopmap_configure(LoopmapCore)

set(Boost_USE_STATIC_LIBS ON)
find_package(Boost 1.74 CONFIG REQUIRED COMPONENTS context)
target_link_libraries(LoopmapCore PRIVATE Boost::context)
