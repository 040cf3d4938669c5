loopmap_add_layer(schedule
  DEPENDS nest facts plan
  SOURCES
    Coalescing.cpp
    GreedyMapper.cpp
    Warp.cpp
)
