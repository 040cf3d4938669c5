loopmap_add_layer(plan
  DEPENDS nest facts proof
  SOURCES
    BodyPlan.cpp
    Description.cpp
    ExistingLaunch.cpp
    LaunchPlan.cpp
    Obstacles.cpp
    ReductionPlan.cpp
    Repeats.cpp
    Sizing.cpp
    Team.cpp
    TransformScript.cpp
    UpstreamModel.cpp
    WorkgroupMemory.cpp
)
