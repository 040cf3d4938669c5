loopmap_add_layer(edits
  DEPENDS source nest facts schedule lowering
  SOURCES
    Rewrite.cpp
    Tiling.cpp
)
