loopmap_add_layer(execute
  DEPENDS support target
  SOURCES
    AsyncOps.cpp
    AsyncWork.cpp
    Data.cpp
    Emitter.cpp
    GpuOps.cpp
    LoopSchedule.cpp
    Machine.cpp
    MachineWatch.cpp
    MatrixOps.cpp
    MemoryChecks.cpp
    ParallelLoops.cpp
    Program.cpp
    ProgramCopy.cpp
    Scheduler.cpp
    Shipment.cpp
    ThreadDependence.cpp
    Verify.cpp
    Watch.cpp
)

target_link_libraries(loopmap-execute PUBLIC Boost::context)
