loopmap_add_layer(ptx
  SOURCES
    Accesses.cpp
    BulkCopies.cpp
    Calls.cpp
    Computation.cpp
    ComputationDecoder.cpp
    Declarations.cpp
    Decoder.cpp
    Floats.cpp
    Integers.cpp
    Lexer.cpp
    Matrices.cpp
    Meetings.cpp
    Memory.cpp
    Parser.cpp
    TensorCores.cpp
    TensorMap.cpp
    Threads.cpp
    WarpCounter.cpp
    WarpMatrices.cpp
)

# Unoptimised, it is too slow even for tests. It uses nothing of LLVM, so it can
# do without the precompiled header, which other flags would rule out.
set_target_properties(loopmap-ptx PROPERTIES DISABLE_PRECOMPILE_HEADERS ON)
target_compile_options(loopmap-ptx PRIVATE -O2 -frounding-math -fvisibility=hidden)
