//===- DefinedOps.h - Holds an op to its project's TableGen ---------------===//

#ifndef LOOPMAP_CORE_TEXT_RECOVERY_DEFINEDOPS_H
#define LOOPMAP_CORE_TEXT_RECOVERY_DEFINEDOPS_H

#include "core/text/dialects/DialectCatalog.h"
#include "core/text/recovery/FormatMatch.h"

#include "mlir/IR/Operation.h"

namespace loopmap {

/// What is wrong with an op by its definition.
struct DefinitionFault {
  TextRange range;
  std::string message;
  /// What to write at `range` instead, if that is clear.
  std::string replacement;
};

/// An op that a .td file defines, as it is written.
class DefinedOp {
public:
  DefinedOp(const OpDefinition &definition, const SyntaxTree &tree,
            const Statement &statement);

  const OpDefinition &getDefinition() const { return definition; }

  /// The statements after it that its format shows to be more of it. The tree
  /// goes by layout, and does not know that format.
  ArrayRef<const Statement *> getRest() const { return rest; }
  bool goesOn() const { return !rest.empty(); }

  /// A type as the text has it, or else as the definition does.
  struct ResultType {
    TextRange written;
    StringRef built;
  };
  /// Of each result that is named. Both parts are empty if it is not known.
  SmallVector<ResultType> findResultTypes() const;

  /// A fault in its syntax, or in the number of its operands or results.
  std::optional<DefinitionFault> findTextFault() const;
  /// `op` has all its operands. `isSure` tells the values whose types are no
  /// guess.
  std::optional<DefinitionFault>
  findTypeFault(Operation *op, function_ref<bool(Value)> isSure) const;

  /// Marks `op`, which has all its operands, with the effects of its traits.
  void applyTraits(Operation *op) const;

private:
  using Variables = SmallVector<const OpDefinition::Variable *>;

  std::optional<DefinitionFault>
  findWrongWrittenType(Operation *op, function_ref<bool(Value)> isSure) const;
  std::optional<DefinitionFault> findWrongCount(Operation *op) const;
  std::optional<DefinitionFault> findWrongTypeCount() const;
  size_t countResults() const;
  /// The variable of each value. Empty if that is not known.
  Variables findOperandVariables() const;
  Variables findResultVariables() const;
  SmallVector<TextRange> findWrittenTypes(int variable) const;

  const OpDefinition &definition;
  const SyntaxTree &tree;
  const Statement &statement;
  FormatMatch match;
  SmallVector<const Statement *, 0> rest;
};

/// For a token that is none of `cases`, which `owner` takes.
DefinitionFault describeWrongCase(const SyntaxTree &tree, size_t token,
                                  StringRef owner, ArrayRef<StringRef> cases);

/// The one of `known` that `name` is a slip of the pen for, or nothing.
StringRef findNearMiss(StringRef name, ArrayRef<StringRef> known);

} // namespace loopmap

#endif // LOOPMAP_CORE_TEXT_RECOVERY_DEFINEDOPS_H
