//===- Parser.cpp - Parses units and chunks -------------------------------===//

#include "core/source/Parser.h"

#include "core/source/SyntaxErrors.h"
#include "core/source/UnitStorage.h"
#include "core/support/Containment.h"

#include "mlir/AsmParser/CodeComplete.h"
#include "mlir/IR/Verifier.h"
#include "mlir/Parser/Parser.h"

using namespace loopmap;

using Storage = ParsedUnit::Storage;

/// A context never frees an attribute, so one serves only this much text.
static constexpr size_t bytesPerContext = 2 << 20;

ParseContext::ParseContext(const DialectRegistry &registry)
    : context(registry, MLIRContext::Threading::DISABLED),
      bufferName(StringAttr::get(&context, "<input>")) {
  context.allowUnregisteredDialects();
  context.printOpOnDiagnostic(false);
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

void Parser::abandonContext() {
  if (context)
    context->abandon();
}

/// Puts blanks in place of segments, so that all offsets stay as they are.
static void blankSegments(std::string &text, const UnitLayout &layout,
                          function_ref<bool(Role)> isBlanked) {
  for (const UnitLayout::Segment &segment : layout.getSegments())
    if (isBlanked(segment.role))
      text.replace(segment.offset, segment.size(), segment.size(), ' ');
}

static LogicalResult parseInto(Block &block, Storage &unit,
                               AsmParserCodeCompleteContext *hooks = nullptr) {
  llvm::SourceMgr sources;
  sources.AddNewSourceBuffer(
      llvm::MemoryBuffer::getMemBuffer(unit.text, unit.context->bufferName),
      SMLoc());
  // Takes the resources that no dialect claims, such as a reproducer's.
  FallbackAsmResourceMap resources;
  ParserConfig config(&unit.context->context, /*verifyAfterParse=*/false,
                      &resources);
  return parseAsmSourceFile(sources, &block, config, &unit.asmState, hooks);
}

namespace {
/// One try at a unit, with the segments whose roles `isKept` accepts.
class Attempt {
public:
  Attempt(std::shared_ptr<ParseContext> context, const UnitLayout &layout,
          StringRef document, function_ref<bool(Role)> isKept);

  /// Each returns whether it found no error.
  bool parse();
  bool verify(bool withSymbols);

  /// Whether every error is plainly in the unit's own text.
  bool hasOnlyOwnErrors() const;
  /// Makes findings of the errors in the unit's own text. Given `takeAll`, an
  /// error elsewhere goes to the end of the own text before it.
  ParsedUnit finish(bool takeAll);
  ParsedUnit finishSilently();

private:
  bool runRecorded(function_ref<LogicalResult()> work);
  void record(Diagnostic &diagnostic);
  size_t guessOffset() const;
  bool isOwn(size_t offset) const;
  void collectOwnOps(Block &block);
  void useWrittenLocations();

  /// It is a ParsedUnit from the start, to be leaked if its context crashes.
  Storage &storage;
  ParsedUnit unit;
  std::vector<SyntaxError> errors, warnings;
  Excess excess = Excess::None;
};
} // namespace

Attempt::Attempt(std::shared_ptr<ParseContext> context,
                 const UnitLayout &layout, StringRef document,
                 function_ref<bool(Role)> isKept)
    : storage(*new Storage(std::move(context), layout, document)),
      unit(std::unique_ptr<Storage>(&storage)) {
  blankSegments(storage.text, layout, [&](Role role) { return !isKept(role); });
  size_t lineStart = 0;
  do {
    storage.lineStarts.push_back(lineStart);
    lineStart = storage.text.find('\n', lineStart) + 1;
  } while (lineStart != 0);

  for (const UnitLayout::ExceededLimit &limit : layout.getExceededLimits()) {
    if (!isKept(layout.getSegmentAt(limit.offset).role) ||
        (!errors.empty() && isOwn(errors.front().offset)))
      continue;
    errors = {{limit.offset}};
    excess = limit.excess;
  }
}

bool Attempt::isOwn(size_t offset) const {
  return storage.layout.getSegmentAt(offset).role == Role::Own;
}

/// For an error with no usable location: the op after the last one that was
/// parsed or, once all are, the unit's start.
size_t Attempt::guessOffset() const {
  size_t offset = 0;
  for (const UnitLayout::Segment &segment :
       llvm::reverse(storage.layout.getSegments()))
    if (segment.role == Role::Own)
      offset = segment.offset;
  auto advanceTo = [&](SMLoc parsed) {
    offset = std::max(offset, storage.findOffset(parsed).value_or(0));
  };
  if (!storage.module) {
    for (const auto &op : storage.asmState.getOpDefs())
      advanceTo(op.scopeLoc.End);
    // The last block to open may be the failing op's own.
    for (const auto &block : storage.asmState.getBlockDefs())
      if (!block.arguments.empty() && block.arguments.back().loc.isValid())
        advanceTo(block.definition.loc.End);
  }
  return Lexer(storage.text, offset).next().range.begin;
}

void Attempt::record(Diagnostic &diagnostic) {
  bool isError = diagnostic.getSeverity() == DiagnosticSeverity::Error;
  if (!isError && diagnostic.getSeverity() != DiagnosticSeverity::Warning)
    return;
  std::optional<size_t> offset = storage.findOffset(diagnostic.getLocation());
  SyntaxError error{offset ? *offset : guessOffset(), diagnostic.str()};
  for (Diagnostic &note : diagnostic.getNotes())
    error.notes.push_back(
        {unit.findRange(note.getLocation())
             .value_or(getTokenRange(storage.text, error.offset)),
         note.str()});
  (isError ? errors : warnings).push_back(std::move(error));
}

bool Attempt::runRecorded(function_ref<LogicalResult()> work) {
  ScopedDiagnosticHandler handler(
      &storage.context->context,
      [this](Diagnostic &diagnostic) { record(diagnostic); });
  bool passed = false;
  if (auto crash = unit.runContained([&] { passed = succeeded(work()); }))
    errors = {{guessOffset(), "MLIR crashes on this text (" + *crash + ")"}};
  if (passed)
    errors.clear();
  else if (errors.empty())
    errors = {{guessOffset(), "MLIR rejects this text, and gives no reason"}};
  return passed;
}

void Attempt::collectOwnOps(Block &block) {
  for (Operation &op : block) {
    if (isa<ModuleOp, gpu::GPUModuleOp>(op) && op.getNumRegions() == 1 &&
        op.getRegion(0).hasOneBlock())
      collectOwnOps(op.getRegion(0).front());
    else if (isOwn(unit.getNameRange(&op).begin))
      storage.ops.push_back(&op);
  }
}

bool Attempt::parse() {
  bool parsed =
      errors.empty() && runRecorded([&] {
        Block block;
        if (failed(parseInto(block, storage)))
          return failure();
        storage.module =
            mlir::detail::constructContainerOpForParserIfNecessary<ModuleOp>(
                &block, &storage.context->context, storage.getLocation(0));
        if (storage.module.get()->getNumRegions() == 1 &&
            storage.module->getBodyRegion().hasOneBlock())
          collectOwnOps(*storage.module->getBody());
        return success();
      });
  if (parsed)
    return true;
  // The state names ops that no longer exist. Later errors follow from the
  // first.
  storage.asmState = AsmParserState();
  errors.resize(1);
  return false;
}

void Attempt::useWrittenLocations() {
  auto isWritten = [&](Location location) {
    auto position = dyn_cast<FileLineColLoc>(location);
    return position && position.getFilename() == storage.context->bufferName;
  };
  storage.module->walk([&](Operation *op) {
    if (!isWritten(op->getLoc())) {
      storage.declaredLocations.try_emplace(op, op->getLoc());
      op->setLoc(storage.getLocation(unit.getNameRange(op).begin));
    }
    for (Region &region : op->getRegions())
      for (Block &block : region)
        for (BlockArgument argument : block.getArguments())
          if (!isWritten(argument.getLoc()))
            argument.setLoc(storage.getLocation(unit.getRange(argument).begin));
  });
}

bool Attempt::verify(bool withSymbols) {
  auto run = [&] {
    if (withSymbols)
      return mlir::verify(*storage.module);
    return success(llvm::all_of(storage.ops, [](Operation *op) {
      return succeeded(mlir::verify(op));
    }));
  };
  // Some verifiers read `loc(...)`, so it decides whether there is an error.
  // The written locations then tell where.
  size_t parserWarnings = warnings.size();
  storage.isValid = runRecorded(run);
  if (unit.hasCrashed())
    return false;
  useWrittenLocations();
  if (storage.isValid && warnings.size() > parserWarnings &&
      !storage.declaredLocations.empty()) {
    warnings.resize(parserWarnings);
    runRecorded(run);
    errors.clear();
  }
  if (storage.isValid)
    return !unit.hasCrashed();

  if (!storage.declaredLocations.empty()) {
    std::vector<SyntaxError> misplaced = std::exchange(errors, {});
    if (runRecorded(run))
      errors = std::move(misplaced);
  }
  DenseMap<size_t, Operation *> opsByOffset;
  for (const auto &op : storage.asmState.getOpDefs())
    opsByOffset[unit.getNameRange(op.op).begin] = op.op;
  for (SyntaxError &error : errors)
    error.op = opsByOffset.lookup(error.offset);
  return false;
}

bool Attempt::hasOnlyOwnErrors() const {
  return llvm::all_of(errors, [&](const SyntaxError &error) {
    // An unfinished piece fails at the first token of the next.
    size_t start = storage.layout.getSegmentAt(error.offset).offset;
    return isOwn(error.offset) &&
           (storage.module ||
            !TextRange{start, error.offset}.in(storage.text).trim().empty());
  });
}

ParsedUnit Attempt::finish(bool takeAll) {
  for (SyntaxError &error : errors) {
    if (!isOwn(error.offset)) {
      if (!takeAll)
        continue;
      size_t offset = guessOffset();
      for (const UnitLayout::Segment &segment : storage.layout.getSegments())
        if (segment.role == Role::Own && segment.offset <= error.offset)
          offset = segment.offset;
      error.offset = offset;
    }
    TextRange range = getTokenRange(storage.text, error.offset);
    if (excess != Excess::None)
      storage.findings.push_back(describeExcess(excess, range));
    else if (unit.hasCrashed())
      storage.findings.push_back(
          {"syntax", Severity::Error, range, error.message});
    else
      storage.findings.push_back(
          describeSyntaxError(storage.errors.emplace_back(error), storage.text,
                              storage.context->context));
  }
  for (SyntaxError &warning : warnings)
    if (storage.isValid && isOwn(warning.offset))
      storage.findings.push_back({"syntax", Severity::Warning,
                                  getTokenRange(storage.text, warning.offset),
                                  warning.message, warning.notes});
  return finishSilently();
}

ParsedUnit Attempt::finishSilently() {
  if (unit.hasCrashed()) {
    llvm::BuryPointer(storage.module.release().getOperation());
    storage.ops.clear();
    storage.asmState = AsmParserState();
  }
  return std::move(unit);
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
    Attempt attempt = start([&](Role role) { return role <= last; });
    bool parsed = attempt.parse();
    if (parsed && attempt.verify(/*withSymbols=*/isComplete)) {
      // Only now is it certain that the unit defines such a name, and does not
      // just use it.
      if (layout.has(Role::OuterValue)) {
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
    storage->findings = {*rejection};
    return ParsedUnit(std::move(storage));
  }

  layout.append(chunk, Role::Own);
  document.getUnitTable().addExceededLimits(chunk, layout);
  Attempt attempt(takeContext(layout.size()), layout, document.getText(),
                  [](Role) { return true; });
  if (attempt.parse())
    attempt.verify(/*withSymbols=*/true);
  return attempt.finish(/*takeAll=*/true);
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

  // The parser stops at the cursor, which may be in the blanks after a piece.
  auto storage = std::make_unique<Storage>(takeContext(layout.size()), layout,
                                           document.getText());
  blankSegments(storage->text, layout,
                [](Role role) { return role >= Role::Declaration; });
  storage->text.resize(last->offset);
  storage->text += document.getText().slice(last->source.begin, offset);
  storage->text += "\n";
  SMLoc cursor = SMLoc::getFromPointer(&storage->text.back());

  Storage &parsed = *storage;
  // A crash only cuts the list of completions short.
  (void)ParsedUnit(std::move(storage)).runContained([&] {
    Block block;
    (void)parseInto(block, parsed, &makeHooks(parsed.context->context, cursor));
  });
}
