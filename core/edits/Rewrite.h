//===- Rewrite.h - The fix "Replace with gpu.launch" ----------------------===//

#ifndef LOOPMAP_CORE_EDITS_REWRITE_H
#define LOOPMAP_CORE_EDITS_REWRITE_H

#include "core/nest/LoopNest.h"
#include "core/source/ParsedUnit.h"
#include "llvm/ADT/StringSet.h"
#include <map>

namespace loopmap {

class Callees;

/// The edits that replace one checked nest with its kernel.
std::optional<Fix> rewriteNest(const ParsedUnit &unit, const LoopNest &nest,
                               const PlanOptions &options);

/// Replaces several nests of a unit, with edits that can all be applied.
class NestRewrites {
public:
  NestRewrites(const ParsedUnit &unit, const PlanOptions &options)
      : unit(unit), options(options) {}

  /// Lowers the nests in `root`, which is `target` or is inside that launch.
  /// Targets must come in the order of the text. It fails on a stand-in, and
  /// otherwise with an error.
  LogicalResult add(Operation *target, Operation *root,
                    Callees *callees = nullptr);

  std::vector<TextEdit> takeEdits();

private:
  class Writer;

  const llvm::StringSet<> &getNamesIn(Block *block);
  llvm::StringSet<> &getNamesOfFunction(Operation *inner);

  const ParsedUnit &unit;
  const PlanOptions &options;
  std::vector<TextEdit> replacements;
  /// For the results of nests that could not keep their names.
  std::vector<TextEdit> uses;
  DenseMap<Value, std::string> newNames;
  std::map<Block *, llvm::StringSet<>> namesInBlocks;
  std::map<Operation *, llvm::StringSet<>> namesOfFunctions;
};

} // namespace loopmap

#endif // LOOPMAP_CORE_EDITS_REWRITE_H
