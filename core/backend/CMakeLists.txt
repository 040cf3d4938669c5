loopmap_add_layer(backend
  DEPENDS support target source facts lowering
  SOURCES
    Atomics.cpp
    KernelModule.cpp
    Memory.cpp
    NvvmPipeline.cpp
    Ptx.cpp
    PtxSupport.cpp
    Scalars.cpp
    Vectors.cpp
    WarpOps.cpp
)
