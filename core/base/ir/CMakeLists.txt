loopmap_add_layer(ir
  DEPENDS support
  SOURCES
    Bufferize.cpp
    Builders.cpp
    Combiners.cpp
    DeclaredOps.cpp
    Edges.cpp
    InlinePtx.cpp
    NativeCode.cpp
    Reshapes.cpp
    StockFaults.cpp
    Tidy.cpp
    TosaFaults.cpp
)
