loopmap_add_layer(commands
  DEPENDS support target ir runtime execute syntax recovery source nest facts plan equivalence transforms schedule
    lowering codegen backends host edits pipeline check
  SOURCES
    BuildLibrary.cpp
    ChunkPipeline.cpp
    CudaDevice.cpp
    ExplainCopies.cpp
    ExplainDocument.cpp
    Launchers.cpp
    LeftOnHost.cpp
    LowerDocument.cpp
    MapDocument.cpp
    MeasureKernels.cpp
    PrintChunk.cpp
    Reread.cpp
    ProofJob.cpp
    PtxStage.cpp
    VerifyDocument.cpp
)
