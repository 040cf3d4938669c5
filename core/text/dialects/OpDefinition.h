//===- OpDefinition.h - What a project's TableGen says of an op -----------===//

#ifndef LOOPMAP_CORE_TEXT_DIALECTS_OPDEFINITION_H
#define LOOPMAP_CORE_TEXT_DIALECTS_OPDEFINITION_H

#include "core/base/support/LLVM.h"

#include "llvm/ADT/SmallVector.h"

#include <string>

namespace llvm {
class Record;
} // namespace llvm

namespace loopmap {

struct OpDefinition {
  enum Effect : unsigned { Reads = 1, Writes = 2 };

  struct Variable {
    enum class Kind : unsigned {
      Operand,
      Result,
      Attribute,
      Region,
      Successor
    };
    /// Only C++ knows how a list of lists is cut. An attribute is optional if
    /// it may be written as nothing.
    enum class Arity : unsigned { One, Optional, Many, ManyLists };

    Kind kind = Kind::Operand;
    Arity arity = Arity::One;
    unsigned effects = 0;
    /// Variables with the same number have the same type, unless it is 0.
    unsigned typeGroup = 0;
    /// Whether C++ of its type reads what `type(...)` stands for, so that `i32`
    /// may mean `!acme.i32`.
    bool hasOwnSyntax = false;
    /// Whether its `cases` are bits, of which it may have several.
    bool takesBits = false;
    StringRef name;
    /// What its type must meet: in C++, and in words.
    StringRef condition, summary;
    /// Its type, if it can have only one that is built in, or `unit` for a
    /// flag.
    StringRef type;
    /// Of an enum that is written as its keywords, with `, ` between them.
    StringRef cases;
  };

  enum Trait : unsigned {
    /// Whether the effects here are all that it has of its own.
    HasKnownEffects = 1,
    IsFunction = 2,
    IsView = 4,
    IsConstant = 8,
    /// It takes offsets, sizes and strides.
    IsSlice = 16,
    IsTerminator = 32,
    IsSymbolTable = 64,
    /// Its blocks need no terminator, or one is implied.
    MayLackTerminator = 128
  };

  StringRef name;
  /// Empty if its parser is written in C++.
  StringRef format;
  unsigned traits = 0;
  /// Those that are on no operand.
  unsigned effects = 0;
  SmallVector<Variable, 0> variables;

  bool has(Trait trait) const { return traits & trait; }
  SmallVector<const Variable *> list(Variable::Kind kind) const;

  /// One that takes anything, and may do anything.
  static OpDefinition getUnknown(StringRef name);

  /// As one text, for another process and for the cache.
  std::string pack() const;
  /// The strings point into `text`.
  static OpDefinition unpack(StringRef text);
};

/// The packed definition of a record of the class `Op`.
std::string packOpDefinition(const llvm::Record &op);

} // namespace loopmap

#endif // LOOPMAP_CORE_TEXT_DIALECTS_OPDEFINITION_H
