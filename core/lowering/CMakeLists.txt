loopmap_add_layer(lowering
  DEPENDS support target nest facts proof plan schedule
  SOURCES
    Alignment.cpp
    DeviceCallees.cpp
    DeviceViews.cpp
    HostCopies.cpp
    KernelWriter.cpp
    LowerNests.cpp
    Outline.cpp
    Parameters.cpp
    Reduction.cpp
    Streams.cpp
    Words.cpp
)
