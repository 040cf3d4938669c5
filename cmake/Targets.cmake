# Gives a target the project's flags and its one precompiled header. The flags
# are the same for all targets, since a header is only reusable under its own.
function(loopmap_configure target)
  target_include_directories(${target} PUBLIC
    $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>)
  target_link_libraries(${target} PUBLIC LoopmapMLIRHeaders)
  target_compile_options(${target} PRIVATE
    -fPIC -Wall -Wextra -Wno-unused-parameter -Wno-missing-field-initializers
    -fno-exceptions -ffunction-sections -fdata-sections
    -fvisibility-inlines-hidden)
  if(CMAKE_CXX_COMPILER_ID MATCHES "Clang")
    # Without a timestamp in the header, ccache can reuse what was built on it.
    target_compile_options(${target} PRIVATE "SHELL:-Xclang -fno-pch-timestamp")
    # libstdc++ 12 warns of its own use of deprecated functions under Clang.
    target_compile_options(${target} PRIVATE -U__DEPRECATED)
  endif()
  if(target STREQUAL "LoopmapCore")
    target_precompile_headers(${target} PRIVATE
      ${PROJECT_SOURCE_DIR}/cmake/Precompiled.h)
  else()
    target_precompile_headers(${target} REUSE_FROM LoopmapCore)
  endif()
endfunction()
