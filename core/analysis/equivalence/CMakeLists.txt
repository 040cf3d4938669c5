loopmap_add_layer(equivalence
  DEPENDS support target ir facts
  SOURCES
    AffineValues.cpp
    ControlTranslation.cpp
    DataflowBuilder.cpp
    DataflowMemory.cpp
    Dependences.cpp
    Equivalence.cpp
    Executor.cpp
    ExecutorMemory.cpp
    ExecutorThreads.cpp
    GpuTranslation.cpp
    Induction.cpp
    MemoryTranslation.cpp
    Operators.cpp
    Preparation.cpp
    TermMatcher.cpp
    Terms.cpp
    Translation.cpp
    VectorTranslation.cpp
)

# LLVM's package of Polly has an isl that needs no GMP. Any other will do too.
find_path(ISL_INCLUDE_DIR isl/flow.h HINTS ${LLVM_INCLUDE_DIRS} PATH_SUFFIXES polly REQUIRED)
find_library(ISL_LIBRARY NAMES PollyISL isl HINTS ${LLVM_LIBRARY_DIR} REQUIRED)
target_include_directories(loopmap-equivalence SYSTEM PRIVATE ${ISL_INCLUDE_DIR})
target_link_libraries(loopmap-equivalence PUBLIC ${ISL_LIBRARY})
