//===- UnitStorage.h - What the parser gives a ParsedUnit -----------------===//

#ifndef LOOPMAP_CORE_TEXT_SOURCE_UNITSTORAGE_H
#define LOOPMAP_CORE_TEXT_SOURCE_UNITSTORAGE_H

#include "core/text/recovery/PatchedText.h"
#include "core/text/source/ParsedUnit.h"

#include "mlir/IR/OwningOpRef.h"
#include "llvm/Support/BuryPointer.h"

#include "mlir/IR/DialectResourceBlobManager.h"

namespace loopmap {

struct ParseContext : std::enable_shared_from_this<ParseContext> {
  explicit ParseContext(const DialectRegistry &registry);

  void abandon() {
    hasCrashed = true;
    llvm::BuryPointer(new std::shared_ptr(shared_from_this()));
  }

  /// The resources of earlier parses, which their attributes point to.
  std::vector<std::shared_ptr<DialectResourceBlobManager>> resources;
  MLIRContext context;
  /// The file name in the locations that the parser makes.
  StringAttr bufferName;
  /// If set, the context may be half-changed. It is neither used nor freed.
  bool hasCrashed = false;
  /// One that also takes LLVM's types as the elements of a memref. It is made
  /// on demand, and replaced with this one.
  std::shared_ptr<ParseContext> lenient;
};

/// A finding that may depend on the user's release of MLIR.
struct Flaw {
  Finding finding;
  std::optional<Releases> acceptedBy;
  /// Whether a release other than ours may have another syntax there.
  bool isOfSyntax = false;
  /// Whether it looks like a later release's, though no row of Releases.def
  /// says so.
  bool seemsLater = false;
};

struct ParsedUnit::Storage {
  Storage(std::shared_ptr<ParseContext> context, const UnitLayout &layout,
          StringRef document)
      : context(std::move(context)), layout(layout),
        text(layout.buildText(document)) {}

  /// The offset that a location made by the parser stands for.
  std::optional<size_t> findOffset(Location location) const;
  Location getLocation(size_t offset) const;
  std::optional<size_t> findOffset(SMLoc location, bool isEnd = false) const;
  StringRef getParsedText() const {
    return patched ? patched->getText() : text;
  }
  /// Says which of the two texts the lines and columns of locations count in.
  void locateIn(StringRef located);

  std::shared_ptr<ParseContext> context;
  UnitLayout layout;
  std::string text;
  /// What MLIR was given, if not `text`.
  std::optional<PatchedText> patched;
  StringRef locatedText;
  /// As MLIR counts them: only LF ends a line.
  std::vector<size_t> lineStarts;
  OwningOpRef<ModuleOp> module;
  AsmParserState asmState;
  SmallVector<Operation *> ops;
  DenseMap<Operation *, Location> declaredLocations;
  std::vector<SyntaxError> errors;
  std::vector<Flaw> flaws;
  size_t repairCount = 0;
  bool isValid = false, hasForeignText = false;
};

} // namespace loopmap

#endif // LOOPMAP_CORE_TEXT_SOURCE_UNITSTORAGE_H
