loopmap_add_layer(support
  SOURCES
    ChildProcess.cpp
    Containment.cpp
)
