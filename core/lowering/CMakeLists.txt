loopmap_add_layer(lowering
  DEPENDS support target nest facts proof plan schedule
  SOURCES
    Alignment.cpp
    DeviceCallees.cpp
    IndexBuilder.cpp
    KernelWriter.cpp
    LowerNests.cpp
    Outline.cpp
    Reduction.cpp
)
