loopmap_add_layer(proof
  DEPENDS nest facts
  SOURCES
    Bounds.cpp
    Conflicts.cpp
    Dependence.cpp
    Phases.cpp
    Races.cpp
    Solver.cpp
    Sources.cpp
)
