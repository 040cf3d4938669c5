loopmap_add_layer(amdgpu
  DEPENDS support target ir codegen
  SOURCES
    AmdgpuBackEnd.cpp
    RocdlPipeline.cpp
)
