loopmap_add_layer(nest
  DEPENDS support target
  SOURCES
    Expr.cpp
    ForNest.cpp
    LoopNest.cpp
    Mapping.cpp
)
