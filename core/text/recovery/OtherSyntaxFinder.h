//===- OtherSyntaxFinder.h - The parts of findOtherSyntax -----------------===//

#ifndef LOOPMAP_CORE_TEXT_RECOVERY_OTHERSYNTAXFINDER_H
#define LOOPMAP_CORE_TEXT_RECOVERY_OTHERSYNTAXFINDER_H

#include "core/text/recovery/Releases.h"
#include "core/text/syntax/SyntaxTree.h"

#include "llvm/ADT/StringSet.h"

namespace loopmap {

struct RenamedOp {
  unsigned release;
  StringRef old, current;
};

class OtherSyntaxFinder {
public:
  OtherSyntaxFinder(const SyntaxTree &tree, MLIRContext &context)
      : tree(tree), text(tree.text), context(context) {}

  void visit(const Statement &statement);

  std::vector<OtherSyntax> found;

private:
  size_t findHeadEnd(const Statement &statement) const;
  TextRange getHead(const Statement &statement) const;
  bool losesText(ArrayRef<TextEdit> edits) const;
  /// The text at `range`, with edits that lie inside it.
  std::string applyInside(TextRange range, std::vector<TextEdit> edits) const;
  void add(const Statement &statement, unsigned release, const Twine &what,
           std::vector<TextEdit> edits);
  std::optional<RenamedOp> findRename(const Statement &statement,
                                      std::string &name);
  void matchRows(const Statement &statement, StringRef name);
  void addOutputShape(const Statement &statement);
  std::string makeName(StringRef value, StringRef suffix);
  StringRef resolveTypeAlias(StringRef type) const;
  void replaceElementAccess(const Statement &statement, bool isInsertion);

  // In TypedPointers.cpp.
  std::vector<TextEdit> makePointersOpaque(size_t first, size_t end) const;
  bool isInFirstType(const Statement &statement, size_t token) const;
  void eraseTypesOfPointers(const Statement &statement);

  // In SeparateReductions.cpp.
  std::vector<TextEdit> renameClashes(const Statement &reduce);
  void mergeReductions(const Statement &loop);

  const SyntaxTree &tree;
  StringRef text;
  MLIRContext &context;
  /// The names of all values, once a new one is needed.
  llvm::StringSet<> valueNames;
};

} // namespace loopmap

#endif // LOOPMAP_CORE_TEXT_RECOVERY_OTHERSYNTAXFINDER_H
