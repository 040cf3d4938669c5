loopmap_add_layer(nest
  DEPENDS support target ir
  SOURCES
    AffineExpansion.cpp
    Expr.cpp
    ForNest.cpp
    IndexBuilder.cpp
    LoopNest.cpp
    Mapping.cpp
    PackedLayout.cpp
)
