loopmap_add_layer(tensors
  DEPENDS support target ir nest facts transforms fusion
  SOURCES
    Bufferization.cpp
    Placement.cpp
    Preparation.cpp
    Temporaries.cpp
    Tosa.cpp
    Untiling.cpp
    ZeroPoints.cpp
)
