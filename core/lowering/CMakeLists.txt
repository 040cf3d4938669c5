loopmap_add_layer(lowering
  DEPENDS support target nest facts plan schedule
  SOURCES
    Alignment.cpp
    IndexBuilder.cpp
    KernelWriter.cpp
    LowerNests.cpp
    Outline.cpp
    Reduction.cpp
)
