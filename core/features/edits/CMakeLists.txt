loopmap_add_layer(edits
  DEPENDS ir syntax recovery source nest facts proof plan transforms fusion schedule
  SOURCES
    MeetNeeds.cpp
    Origins.cpp
    Reprint.cpp
    ScheduleText.cpp
    Tiling.cpp
    WrittenText.cpp
)
