file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(LoopmapCore STATIC ${sources})
loopmap_configure(LoopmapCore)
