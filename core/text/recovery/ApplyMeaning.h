//===- ApplyMeaning.h - Marks an op with what `ops` says of it ------------===//

#ifndef LOOPMAP_CORE_TEXT_RECOVERY_APPLYMEANING_H
#define LOOPMAP_CORE_TEXT_RECOVERY_APPLYMEANING_H

#include "core/text/dialects/OpMeaning.h"
#include "core/text/syntax/SyntaxTree.h"

#include "mlir/IR/Operation.h"

namespace loopmap {

/// Whether an op with this meaning is given to MLIR as the op that it acts
/// like. One that reads an id is not, since its result may have another type.
/// Nor is one whose text would lose an operand, or arithmetic on one.
bool becomesUpstreamOp(const OpMeaning &meaning, const SyntaxTree &tree,
                       const Statement &statement, MLIRContext &context);

/// The first token of such an op that may be an attribute, as the `warp` of
/// `acme.sync scope(warp)` is, and that the meaning does not allow.
std::optional<size_t> findQualifier(const OpMeaning &meaning,
                                    const SyntaxTree &tree,
                                    const Statement &statement);

/// Whether the regions of `op` can be taken to run in the thread that runs it.
/// Those of another project's parallel loop or election cannot.
bool hasPlainRegions(Operation *op);

/// Marks `op`, which has all its operands, unless it does not fit the meaning.
void applyMeaning(const OpMeaning &meaning, Operation *op,
                  const SyntaxTree &tree, const Statement &statement);

} // namespace loopmap

#endif // LOOPMAP_CORE_TEXT_RECOVERY_APPLYMEANING_H
