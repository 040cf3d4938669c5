//===- ParsedUnit.h - A unit's IR, and where each part is written ---------===//

#ifndef LOOPMAP_CORE_SOURCE_PARSEDUNIT_H
#define LOOPMAP_CORE_SOURCE_PARSEDUNIT_H

#include "core/source/Finding.h"

#include "mlir/AsmParser/AsmParserState.h"
#include "mlir/IR/BuiltinOps.h"

namespace loopmap {

/// The IR of one unit, or of a whole chunk. Every range that it gives, and so
/// every range in a rule's finding, indexes `getText()`.
class ParsedUnit {
public:
  /// The text that was parsed: the unit with the context that it needs.
  StringRef getText() const;

  /// Whether the text parsed and verified. If not, `getFindings()` says why.
  bool isValid() const;
  ArrayRef<Finding> getFindings() const;

  /// The unit's ops inside their wrappers, beside declarations of the symbols
  /// that they name. Null if the text did not parse.
  ModuleOp getModule() const;
  /// The unit's own outermost ops.
  ArrayRef<Operation *> getOps() const;
  const AsmParserState &getAsmState() const;

  /// From an op's first result to its end. An op that is not written, such as
  /// an implicit terminator, has the name range of its nearest written parent.
  TextRange getRange(Operation *op) const;
  TextRange getNameRange(Operation *op) const;
  /// Where a value is defined.
  TextRange getRange(Value value) const;
  /// The value as the user would write it: `%i`, `%r#1`. Empty if unnamed.
  std::string getName(Value value) const;
};

} // namespace loopmap

#endif // LOOPMAP_CORE_SOURCE_PARSEDUNIT_H
