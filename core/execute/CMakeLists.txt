loopmap_add_layer(execute
  DEPENDS support target
  SOURCES
    AsyncOps.cpp
    Data.cpp
    Emitter.cpp
    GpuOps.cpp
    LoopSchedule.cpp
    Machine.cpp
    MatrixOps.cpp
    MemoryChecks.cpp
    ParallelLoops.cpp
    Program.cpp
    Scheduler.cpp
    Shipment.cpp
    ThreadDependence.cpp
    Verify.cpp
)

target_link_libraries(loopmap-execute PUBLIC Boost::context)
