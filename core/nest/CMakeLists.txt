loopmap_add_layer(nest
  DEPENDS support target
  SOURCES
    AffineExpansion.cpp
    Combiners.cpp
    Expr.cpp
    ForNest.cpp
    IndexBuilder.cpp
    LoopNest.cpp
    Mapping.cpp
)
