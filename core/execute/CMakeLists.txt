loopmap_add_layer(execute
  DEPENDS support target
  SOURCES
    Data.cpp
    Emitter.cpp
    GpuOps.cpp
    Machine.cpp
    MemoryChecks.cpp
    ParallelLoops.cpp
    Program.cpp
    Scheduler.cpp
    Verify.cpp
)

target_link_libraries(loopmap-execute PUBLIC Boost::context)
