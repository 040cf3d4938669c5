loopmap_add_layer(backend
  DEPENDS support target source
  SOURCES
    Ptx.cpp
)
