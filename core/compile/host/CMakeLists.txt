loopmap_add_layer(host
  DEPENDS support ir runtime nest facts transforms codegen
  SOURCES
    CHeader.cpp
    CNames.cpp
    DeviceConstants.cpp
    DeviceViews.cpp
    EntryPoints.cpp
    Exports.cpp
    Footprints.cpp
    HostCalls.cpp
    HostCode.cpp
    HostCopies.cpp
    OverlapGuard.cpp
    PythonModule.cpp
    RuntimeBuilder.cpp
    SharedLibrary.cpp
    SizeRelations.cpp
    Streams.cpp
    TensorMaps.cpp
    Transfers.cpp
    UseFinder.cpp
)

set(embed ${PROJECT_SOURCE_DIR}/cmake/EmbedBytes.cmake)
set(calls ${CMAKE_CURRENT_SOURCE_DIR}/python_calls.py)
add_custom_command(OUTPUT PythonCalls.inc DEPENDS ${embed} ${calls}
  COMMAND ${CMAKE_COMMAND} -DINPUT=${calls} -DOUTPUT=PythonCalls.inc -P ${embed})
target_sources(loopmap-host PRIVATE PythonCalls.inc)

add_dependencies(loopmap-host loopmap-runtime-object)
target_include_directories(loopmap-host PRIVATE
  ${CMAKE_CURRENT_BINARY_DIR} ${PROJECT_BINARY_DIR}/core/run/runtime)
