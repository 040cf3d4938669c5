loopmap_add_layer(lowering
  DEPENDS support nest facts proof plan schedule
  SOURCES
    DeviceCallees.cpp
    IndexBuilder.cpp
    KernelWriter.cpp
    LowerNests.cpp
    Outline.cpp
    Reduction.cpp
)
