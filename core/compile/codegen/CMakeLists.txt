loopmap_add_layer(codegen
  DEPENDS support target ir syntax nest transforms lowering
  SOURCES
    Atomic.cpp
    ChildCompiler.cpp
    IntegerRanges.cpp
    KernelModule.cpp
    Listing.cpp
    Memory.cpp
    Scalars.cpp
    SharedPasses.cpp
    Tuning.cpp
    Vectors.cpp
)
