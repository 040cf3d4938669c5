loopmap_add_layer(facts
  DEPENDS nest
  SOURCES
    Accesses.cpp
    Divergence.cpp
    Effects.cpp
    IndexArithmetic.cpp
    IndexModel.cpp
    Kernel.cpp
    Linear.cpp
    Ranges.cpp
)
