//===- StandIns.h - Generic ops in place of unreadable ones ---------------===//

#ifndef LOOPMAP_CORE_TEXT_RECOVERY_STANDINS_H
#define LOOPMAP_CORE_TEXT_RECOVERY_STANDINS_H

#include "core/text/dialects/DialectCatalog.h"
#include "core/text/recovery/DefinedOps.h"
#include "core/text/recovery/PatchedText.h"
#include "core/text/syntax/SyntaxTree.h"

#include "mlir/IR/MLIRContext.h"
#include "llvm/ADT/DenseSet.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/StringSet.h"

#include <map>

namespace loopmap {

/// Decides how MLIR is given each statement, and learns from its objections.
class StandIns {
public:
  enum class Form : uint8_t {
    Written,
    /// Another project's function or wrapper, as its upstream kin.
    Function,
    Module,
    StandIn,
    /// Without the types, successors and location that its text suggests.
    BareStandIn,
  };

  StandIns(const SyntaxTree &tree, MLIRContext &context,
           const DialectCatalog &catalog);

  Form getForm(const Statement &statement) const {
    return forms[statement.number];
  }
  bool standsIn(const Statement &statement) const {
    return getForm(statement) >= Form::StandIn;
  }
  bool isForeign(const Statement &statement) const {
    return foreign[statement.number];
  }
  /// Whether MLIR is given it without what one of its regions holds.
  bool isHollow(const Statement &statement) const {
    return llvm::any_of(statement.regions, [&](const auto &region) {
      return leftOut.contains(&region);
    });
  }
  /// Whether some text needed a patch since it is of another project.
  bool hasForeignText() const {
    return holdsForeignText || llvm::is_contained(foreign, true);
  }
  /// Whether it has an attribute or a type of an unknown dialect.
  bool holdsForeignValue(const Statement &statement) const;
  /// Each unknown dialect that needed a patch, and where it first did.
  const llvm::MapVector<StringRef, TextRange> &getDialects() const {
    return dialects;
  }

  /// Null unless a .td file of the project defines it.
  const DefinedOp *findDefined(const Statement &statement) const {
    auto found = defined.find(statement.number);
    return found == defined.end() ? nullptr : &found->second;
  }
  /// The ops that are slips of the pen, each with what was meant.
  ArrayRef<std::pair<const Statement *, StringRef>> getMisspelt() const {
    return misspelt;
  }
  /// The ops that do not act like their upstream op, each with the token that
  /// may change what it means.
  ArrayRef<std::pair<const Statement *, size_t>> getQualified() const {
    return qualified;
  }
  /// Whether the type that MLIR is given for a value may be wrong.
  bool isGuessed(unsigned definition, unsigned index) const;

  /// Takes an op that MLIR lacks in one of its own dialects for an extension.
  void adoptExtension(const Statement &statement);
  /// The same for an attribute or a type. Fails if it has been taken already.
  LogicalResult adoptValue(StringRef name);
  /// Fails unless `function` is another project's, and may need none.
  LogicalResult addTerminator(const Statement &function);
  /// For an unknown op that defines a name a second time.
  LogicalResult renameResults(const Statement &statement) {
    return success(isForeign(statement) &&
                   redefining.insert(&statement).second);
  }
  /// The last resort: gives up what is in the nearest unknown op that is or
  /// holds `statement`. Fails rather than hide an op of MLIR.
  LogicalResult leaveOutRegionsAround(const Statement &statement);
  /// Moves on to a form that MLIR is likelier to accept. Fails at the last.
  LogicalResult demote(const Statement &statement);
  /// Takes the type that the use of a value at `offset` expects. Fails unless
  /// that is a stand-in's value whose type is still a guess.
  LogicalResult learnType(size_t offset, StringRef type);

  /// `others` are patches for statements that keep their form.
  PatchedText write(std::vector<Patch> others) const;
  /// How many values MLIR was given another name for.
  size_t countRenamed() const;

private:
  /// A definition, and the place in its group.
  using ValueKey = std::pair<unsigned, unsigned>;
  struct ValueType {
    /// Empty if the text suggests none.
    TextRange written;
    /// The op's name, and the place among its results and arguments.
    std::pair<StringRef, size_t> kind;
    std::string learnt;
    /// Whether the op's definition says so.
    bool isSure = false;
  };

  bool isForeignOp(const Statement &statement);
  const OpDefinition *findDefinition(const Statement &statement) const;
  void lookUp(const Statement &statement, StringRef prefix);
  bool looksLikeFunction(const Statement &statement) const;
  bool looksLikeModule(const Statement &statement) const;
  void noteForeignValue(size_t token);
  void findForeignValues();
  void replaceMemorySpaces(size_t memref);
  void guessTypes(const Statement &statement);

  // In StandInText.cpp.
  bool isRenamed(unsigned definition) const;
  std::string spellValue(unsigned definition) const;
  void writeBody(const Statement::Region &region, ArrayRef<Patch> inTypes,
                 std::vector<Patch> &patches) const;
  void writeStatement(const Statement &statement, ArrayRef<Patch> inTypes,
                      std::vector<Patch> &patches) const;
  void writeFunction(const Statement &statement, ArrayRef<Patch> inTypes,
                     std::vector<Patch> &patches) const;
  void writeStandIn(const Statement &statement, ArrayRef<Patch> inTypes,
                    std::vector<Patch> &patches) const;
  std::string spellType(const Statement &statement, ValueKey value,
                        ArrayRef<Patch> inTypes) const;

  const SyntaxTree &tree;
  MLIRContext &context;
  const DialectCatalog &catalog;
  /// By statement, the upstream op that it is given to MLIR as.
  DenseMap<unsigned, StringRef> upstreamNames;
  std::map<unsigned, DefinedOp> defined;
  std::vector<std::pair<const Statement *, StringRef>> misspelt;
  std::vector<std::pair<const Statement *, size_t>> qualified;
  /// The statements that are only more of the op before them.
  DenseSet<const Statement *> absorbed;
  std::vector<Form> forms;
  std::vector<bool> foreign;
  /// By token, the unknown dialect of an attribute, a type or an alias.
  DenseMap<size_t, StringRef> foreignValues;
  llvm::MapVector<StringRef, TextRange> dialects;
  bool holdsForeignText = false;
  /// The attributes and types that MLIR lacks in its own dialects.
  llvm::StringSet<> adoptedValues;
  /// For the values that MLIR does not take where they stand.
  std::vector<Patch> valuePatches;
  /// The functions that are given a terminator.
  DenseSet<const Statement *> unterminated;
  DenseSet<const Statement *> redefining;
  /// The regions whose text MLIR is not given.
  DenseSet<const Statement::Region *> leftOut;
  DenseMap<ValueKey, ValueType> types;
  /// What was learnt of one op serves others of its name, and saves a parse.
  std::map<std::pair<StringRef, size_t>, std::string> typesByKind;
};

} // namespace loopmap

#endif // LOOPMAP_CORE_TEXT_RECOVERY_STANDINS_H
