loopmap_add_layer(lowering
  DEPENDS support nest facts plan schedule
  SOURCES
    IndexBuilder.cpp
    KernelWriter.cpp
    LowerNests.cpp
    Outline.cpp
    Reduction.cpp
)
