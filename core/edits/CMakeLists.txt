loopmap_add_layer(edits
  DEPENDS support source nest facts schedule lowering
  SOURCES
    Reprint.cpp
    Rewrite.cpp
    Tiling.cpp
    WrittenText.cpp
)
