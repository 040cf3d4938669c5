loopmap_add_layer(driver
  DEPENDS support target execute source nest facts plan schedule lowering backend edits rules
  SOURCES
    CheckByLoop.cpp
    CheckCallees.cpp
    CheckDocument.cpp
    CheckUnit.cpp
    Contained.cpp
    ExplainDocument.cpp
    FixDocument.cpp
    LowerDocument.cpp
    MapDocument.cpp
    MeasureKernels.cpp
    StockLowering.cpp
    VerifyDocument.cpp
)
