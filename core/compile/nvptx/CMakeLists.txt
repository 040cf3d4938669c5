loopmap_add_layer(nvptx
  DEPENDS support target ir facts transforms lowering codegen
  SOURCES
    Atomics.cpp
    NvvmPipeline.cpp
    Ptx.cpp
    PtxSupport.cpp
    TensorCores.cpp
    WarpOps.cpp
)
