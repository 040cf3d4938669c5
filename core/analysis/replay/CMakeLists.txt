loopmap_add_layer(replay
  DEPENDS nest facts proof
  SOURCES
    Actions.cpp
    BlockMemory.cpp
    BlockProgram.cpp
    Events.cpp
    FaultWords.cpp
    GlobalFlights.cpp
    Mbarriers.cpp
    Ordering.cpp
    Periods.cpp
    Replay.cpp
    Residues.cpp
    Roles.cpp
    SyncProof.cpp
)
