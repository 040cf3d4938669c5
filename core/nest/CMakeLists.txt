loopmap_add_layer(nest
  DEPENDS target
  SOURCES
    Expr.cpp
    ForNest.cpp
    LoopNest.cpp
    Mapping.cpp
)
