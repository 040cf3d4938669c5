loopmap_add_layer(ide
  DEPENDS support source nest facts proof plan schedule edits driver
  SOURCES
    Actions.cpp
    Analysis.cpp
    Bytecode.cpp
    Completion.cpp
    Hover.cpp
    Kernels.cpp
    LaunchValues.cpp
    LaunchView.cpp
    Launches.cpp
    MappingCompletion.cpp
    Navigation.cpp
    NestValues.cpp
    Outline.cpp
    WrittenValues.cpp
)
