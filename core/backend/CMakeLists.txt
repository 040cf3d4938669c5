loopmap_add_layer(backend
  DEPENDS support target runtime source nest facts plan schedule lowering
  SOURCES
    Atomics.cpp
    CHeader.cpp
    EntryPoints.cpp
    Exports.cpp
    HostCalls.cpp
    KernelModule.cpp
    Memory.cpp
    NvvmPipeline.cpp
    Ptx.cpp
    PtxSupport.cpp
    RuntimeBuilder.cpp
    Scalars.cpp
    SharedLibrary.cpp
    Tuning.cpp
    Vectors.cpp
    WarpOps.cpp
)

add_dependencies(loopmap-backend loopmap-runtime-object)
target_include_directories(loopmap-backend PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/../runtime)
