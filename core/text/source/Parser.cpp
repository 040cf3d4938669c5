//===- Parser.cpp - Parses units and chunks -------------------------------===//

#include "core/text/source/Parser.h"
#include "core/text/source/ForeignOps.h"

#include "core/base/support/Containment.h"
#include "core/text/recovery/OwnBodyOperands.h"
#include "core/text/source/Foreign.h"
#include "core/text/source/Recovery.h"
#include "core/text/syntax/OpNames.h"

#include "mlir/AsmParser/CodeComplete.h"

using namespace loopmap;

using Storage = ParsedUnit::Storage;

/// A context never frees an attribute, so one serves only this much text.
static constexpr size_t bytesPerContext = 2 << 20;

ParseContext::ParseContext(const DialectRegistry &registry)
    : context(registry, MLIRContext::Threading::DISABLED),
      bufferName(StringAttr::get(&context, "<input>")) {
  context.allowUnregisteredDialects();
  context.printOpOnDiagnostic(false);
  admitOpaqueValues(context);
  // Without a handler, MLIR prints errors on the terminal.
  context.getDiagEngine().registerHandler([](Diagnostic &) {});
  for (StringRef dialect : {"affine", "arith", "func", "gpu", "memref", "scf"})
    context.getOrLoadDialect(dialect);
}

std::shared_ptr<ParseContext> Parser::takeContext(size_t textSize) {
  // Edits to one long function make mostly the same attributes again.
  size_t limit = std::clamp(8 * textSize, bytesPerContext, 4 * bytesPerContext);
  if (!context || context->hasCrashed || parsedBytes > limit) {
    context.reset();
    context = std::make_shared<ParseContext>(registry);
    parsedBytes = 0;
  }
  parsedBytes += textSize;
  return context;
}

const DialectCatalog &Parser::getDialects() const {
  return dialects ? *dialects : DialectCatalog::getDefault();
}

void Parser::abandonContext() {
  if (context && context->lenient)
    context->lenient->abandon();
  if (context)
    context->abandon();
}

/// Projects that raise C to MLIR let a memref hold LLVM's pointers and structs.
/// Without a sign of such a project, that is the error that MLIR calls it.
static bool needsLlvmElements(StringRef text, const DialectCatalog &catalog) {
  if (!text.contains("x!llvm.") && !text.contains("memref<!llvm."))
    return false;
  SyntaxTree tree(text, SyntaxTree::Values::Unbound);
  return !catalog.getSettings().paths.empty() ||
         llvm::any_of(tree.all, [&](const Statement &statement) {
           return isDownstreamName(tree.getName(statement));
         });
}

static std::shared_ptr<ParseContext>
takeLenientContext(ParseContext &strict, const DialectRegistry &registry) {
  if (!strict.lenient || strict.lenient->hasCrashed) {
    strict.lenient = std::make_shared<ParseContext>(registry);
    admitLlvmElements(strict.lenient->context);
  }
  return strict.lenient;
}

Attempt Parser::read(const UnitLayout &layout, StringRef document,
                     function_ref<bool(Role)> isKept, bool withSymbols) {
  bool isLenient = false;
  auto start = [&](std::optional<PatchedText> patched) {
    std::shared_ptr<ParseContext> taken = takeContext(layout.size());
    return Attempt(isLenient ? takeLenientContext(*taken, registry) : taken,
                   layout, document, isKept, std::move(patched));
  };
  Attempt attempt = start(std::nullopt);
  bool isParsed = attempt.parse();
  if (!isParsed && !attempt.exceedsLimit() &&
      needsLlvmElements(attempt.getUnit().getText(), getDialects())) {
    isLenient = true;
    attempt = start(std::nullopt);
    isParsed = attempt.parse();
  }
  if (isParsed && attempt.verify(withSymbols) &&
      !holdsKnownForeignOp(attempt.getUnit(), getDialects()))
    return attempt;
  std::shared_ptr<ParseContext> sound = takeContext(0);
  return recover(std::move(attempt), sound->context, getDialects(), withSymbols,
                 start);
}

ParsedUnit Parser::parseUnit(const Document &document, const Unit &unit) {
  UnitLayout layout = document.getUnitTable().getLayout(unit);
  auto start = [&](function_ref<bool(Role)> isKept) {
    return Attempt(takeContext(layout.size()), layout, document.getText(),
                   isKept);
  };

  // While an error may come from borrowed text, try again with less of it.
  for (Role last : {Role::Declaration, Role::Wrapper, Role::Alias}) {
    bool isComplete = last == Role::Declaration;
    if (!isComplete && !layout.has(Role(llvm::to_underlying(last) + 1)))
      continue;
    Attempt attempt = read(
        layout, document.getText(), [&](Role role) { return role <= last; },
        /*withSymbols=*/isComplete);
    bool parsed = attempt.getUnit().getModule();
    if (attempt.getUnit().isValid()) {
      // Only now is it certain that the unit defines such a name, and does not
      // just use it.
      if (layout.has(Role::OuterValue) && !attempt.getUnit().isPatched()) {
        Attempt again = start([&](Role role) {
          return role <= last || role == Role::OuterValue;
        });
        if (!again.parse() && again.hasOnlyOwnErrors())
          return again.finish(/*takeAll=*/false);
      }
      return attempt.finish(/*takeAll=*/false);
    }
    // Outside its wrappers, an op may fail to verify through no fault of its.
    if (parsed && last == Role::Alias)
      return attempt.finishSilently();
    if (attempt.hasOnlyOwnErrors())
      return attempt.finish(/*takeAll=*/false);
    if (last > Role::Alias &&
        (layout.has(Role::Wrapper) || (isComplete && layout.has(last))))
      continue;

    // Only aliases are left. If they parse alone, the fault is the unit's.
    if (!layout.has(Role::Alias) ||
        start([](Role role) { return role == Role::Alias; }).parse())
      return attempt.finish(/*takeAll=*/true);
    return attempt.finishSilently();
  }
  llvm_unreachable("the last attempt returns");
}

ParsedUnit Parser::parseChunk(const Document &document, TextRange chunk) {
  UnitLayout layout;
  if (const std::optional<Finding> &rejection = document.getRejection()) {
    layout.append({}, Role::Own);
    auto storage = std::make_unique<Storage>(takeContext(0), layout, "");
    storage->flaws = {{*rejection}};
    return ParsedUnit(std::move(storage));
  }

  layout.append(chunk, Role::Own);
  document.getUnitTable().addExceededLimits(chunk, layout);
  layout.isFragment = document.findDump(chunk.begin).has_value();
  return read(
             layout, document.getText(), [](Role) { return true; },
             /*withSymbols=*/true)
      .finish(/*takeAll=*/true);
}

void Parser::complete(
    const Document &document, const Unit &unit, size_t offset,
    function_ref<AsmParserCodeCompleteContext &(MLIRContext &, SMLoc)>
        makeHooks) {
  UnitLayout layout = document.getUnitTable().getLayout(unit);
  const UnitLayout::Segment *last = nullptr;
  for (const UnitLayout::Segment &segment : layout.getSegments())
    if (segment.glue.empty() && segment.source.begin <= offset)
      last = &segment;
  if (!last || !layout.getExceededLimits().empty())
    return;

  auto start = [&](std::optional<PatchedText> patched) {
    return Attempt(
        takeContext(layout.size()), layout, document.getText(),
        [](Role role) { return role < Role::Declaration; }, std::move(patched));
  };
  Attempt whole = start(std::nullopt);
  // The cursor may be in the blanks after a piece.
  size_t end = std::min(offset, last->source.end),
         cursor = last->offset + (end - last->source.begin);
  std::string text = whole.getUnit().getText().take_front(cursor).str();
  bool isBlocked = !whole.parse() && whole.getErrors().front().offset <
                                         text.find_last_of("\r\n") + 1;
  std::shared_ptr<ParseContext> sound = takeContext(layout.size());
  if (isBlocked || StringRef(text).ends_with('%'))
    text =
        recoverUpToCursor(whole, sound->context, getDialects(), cursor, start);
  text += document.getText().slice(end, offset);
  text += "\n";

  // The parser stops at the cursor. A crash only cuts the list short.
  sound = takeContext(0);
  if (findOwnBodyOperand(text, sound->context))
    return;
  if (runContained([&] {
        Block block;
        AsmParserState state;
        (void)parseInto(
            block, text, *sound, state,
            &makeHooks(sound->context, SMLoc::getFromPointer(&text.back())));
      }))
    sound->abandon();
}
