loopmap_add_layer(source
  DEPENDS support
  SOURCES
    Document.cpp
    Insertion.cpp
    Lexer.cpp
    LineIndex.cpp
    OpSyntax.cpp
    ParsedUnit.cpp
    Parser.cpp
    Scanner.cpp
    SyntaxErrors.cpp
    Text.cpp
    UnitLayout.cpp
    UnitTable.cpp
)
