loopmap_add_layer(fusion
  DEPENDS support target ir nest facts transforms
  SOURCES
    AttentionKernel.cpp
    Contraction.cpp
    Evaluator.cpp
    Factor.cpp
    FusedKernels.cpp
    Fusion.cpp
    KernelBuilder.cpp
    LoopKernel.cpp
    MmaConfig.cpp
    MmaKernel.cpp
    OperandTile.cpp
    RowKernel.cpp
    ScheduleAttr.cpp
    Terms.cpp
)
