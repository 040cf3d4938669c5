loopmap_add_layer(tensors
  DEPENDS support target ir nest facts transforms fusion
  SOURCES
    Bufferization.cpp
    Deallocation.cpp
    HiddenAliases.cpp
    Ownership.cpp
    Placement.cpp
    Preparation.cpp
    Temporaries.cpp
    Tosa.cpp
    ZeroPoints.cpp
)
