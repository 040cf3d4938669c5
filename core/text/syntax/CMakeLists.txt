loopmap_add_layer(syntax
  DEPENDS support
  SOURCES
    Bindings.cpp
    Brackets.cpp
    Dumps.cpp
    Escapes.cpp
    Format.cpp
    Layout.cpp
    Lexer.cpp
    LineIndex.cpp
    OpNames.cpp
    Spacing.cpp
    Statements.cpp
    SyntaxTree.cpp
    TestParts.cpp
    Text.cpp
)
