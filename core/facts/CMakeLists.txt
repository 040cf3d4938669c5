loopmap_add_layer(facts
  DEPENDS support nest
  SOURCES
    Accesses.cpp
    Buffers.cpp
    Callees.cpp
    Effects.cpp
    GpuOps.cpp
    IndexArithmetic.cpp
    IndexModel.cpp
    Kernel.cpp
    Linear.cpp
    MemoryTypes.cpp
    Uniformity.cpp
    Valuation.cpp
)
