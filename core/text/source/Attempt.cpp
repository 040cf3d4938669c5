//===- Attempt.cpp - One run of MLIR's parser and verifier ----------------===//

#include "core/text/source/Attempt.h"
#include "core/text/recovery/OwnBodyOperands.h"
#include "core/text/source/SyntaxErrors.h"

#include "mlir/IR/BuiltinDialect.h"
#include "mlir/IR/Dominance.h"
#include "mlir/IR/Verifier.h"
#include "mlir/Parser/Parser.h"

using namespace loopmap;

using Storage = ParsedUnit::Storage;

/// Puts blanks in place of segments, so that all offsets stay as they are.
static void blankSegments(std::string &text, const UnitLayout &layout,
                          function_ref<bool(Role)> isBlanked) {
  for (const UnitLayout::Segment &segment : layout.getSegments())
    if (isBlanked(segment.role))
      text.replace(segment.offset, segment.size(), segment.size(), ' ');
}

LogicalResult loopmap::parseInto(Block &block, StringRef text,
                                 ParseContext &context, AsmParserState &state,
                                 AsmParserCodeCompleteContext *hooks) {
  llvm::SourceMgr sources;
  sources.AddNewSourceBuffer(
      llvm::MemoryBuffer::getMemBuffer(text, context.bufferName), SMLoc());
  // A name that an earlier parse has given to a resource would get a suffix.
  if (text.contains("dense_resource"))
    DenseResourceElementsHandle::getManagerInterface(&context.context)
        .setBlobManager(context.resources.emplace_back(
            std::make_shared<DialectResourceBlobManager>()));
  // Takes the resources that no dialect claims, such as a reproducer's.
  FallbackAsmResourceMap resources;
  ParserConfig config(&context.context, /*verifyAfterParse=*/false, &resources);
  return parseAsmSourceFile(sources, &block, config, &state, hooks);
}

Attempt::Attempt(std::shared_ptr<ParseContext> context,
                 const UnitLayout &layout, StringRef document,
                 function_ref<bool(Role)> isKept,
                 std::optional<PatchedText> patched)
    : storage(new Storage(std::move(context), layout, document)),
      unit(std::unique_ptr<Storage>(storage)) {
  blankSegments(storage->text, layout,
                [&](Role role) { return !isKept(role); });
  storage->patched = std::move(patched);
  storage->locateIn(storage->getParsedText());

  for (const UnitLayout::ExceededLimit &limit : layout.getExceededLimits()) {
    if (!isKept(layout.getSegmentAt(limit.offset).role) ||
        (!errors.empty() && isOwn(errors.front().offset)))
      continue;
    errors = {{limit.offset}};
    excess = limit.excess;
  }
}

bool Attempt::isOwn(size_t offset) const {
  return storage->layout.getSegmentAt(offset).role == Role::Own;
}

/// For an error with no usable location: the op after the last one that was
/// parsed or, once all are, the unit's start.
size_t Attempt::guessOffset() const {
  size_t offset = 0;
  for (const UnitLayout::Segment &segment :
       llvm::reverse(storage->layout.getSegments()))
    if (segment.role == Role::Own)
      offset = segment.offset;
  auto advanceTo = [&](SMLoc parsed) {
    offset = std::max(offset,
                      storage->findOffset(parsed, /*isEnd=*/true).value_or(0));
  };
  if (!storage->module) {
    for (const auto &op : storage->asmState.getOpDefs())
      advanceTo(op.scopeLoc.End);
    // The last block to open may be the failing op's own.
    for (const auto &block : storage->asmState.getBlockDefs())
      if (!block.arguments.empty() && block.arguments.back().loc.isValid())
        advanceTo(block.definition.loc.End);
  }
  return Lexer(storage->text, offset).next().range.begin;
}

void Attempt::record(Diagnostic &diagnostic) {
  bool isError = diagnostic.getSeverity() == DiagnosticSeverity::Error;
  if (!isError && diagnostic.getSeverity() != DiagnosticSeverity::Warning)
    return;
  std::optional<size_t> offset = storage->findOffset(diagnostic.getLocation());
  SyntaxError error{offset ? *offset : guessOffset(), diagnostic.str()};
  for (Diagnostic &note : diagnostic.getNotes())
    error.notes.push_back(
        {unit.findRange(note.getLocation())
             .value_or(getTokenRange(storage->text, error.offset)),
         note.str()});
  (isError ? errors : warnings).push_back(std::move(error));
}

bool Attempt::runRecorded(function_ref<LogicalResult()> work) {
  ScopedDiagnosticHandler handler(
      &storage->context->context,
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
    Role role = storage->layout.getSegmentAt(unit.getNameRange(&op).begin).role;
    if (role == Role::Wrapper ||
        (isa<ModuleOp, gpu::GPUModuleOp>(op) && op.getNumRegions() == 1 &&
         op.getRegion(0).hasOneBlock())) {
      for (Region &region : op.getRegions())
        for (Block &inner : region)
          collectOwnOps(inner);
    } else if (role == Role::Own) {
      storage->ops.push_back(&op);
    }
  }
}

bool Attempt::rejectOwnBodyOperand() {
  StringRef text = storage->getParsedText();
  std::optional<OwnBodyOperand> operand =
      findOwnBodyOperand(text, storage->context->context);
  if (!operand)
    return false;
  auto place = [&](TextRange range) {
    SMLoc location = SMLoc::getFromPointer(text.data() + range.begin);
    return getTokenRange(storage->text, *storage->findOffset(location));
  };
  TextRange use = place(operand->use);
  errors = {{use.begin,
             ("'" + use.in(storage->text) +
              "' is defined in the body of the op that takes it")
                 .str(),
             {{place(operand->definition), "it is defined here"}}}};
  // The parser has not run, so it has not stopped short of the error.
  progress = storage->text.size();
  return true;
}

bool Attempt::parse() {
  if (errors.empty() && rejectOwnBodyOperand())
    return false;
  bool parsed =
      errors.empty() && runRecorded([&] {
        Block block;
        if (failed(parseInto(block, storage->getParsedText(), *storage->context,
                             storage->asmState)))
          return failure();
        storage->module =
            mlir::detail::constructContainerOpForParserIfNecessary<ModuleOp>(
                &block, &storage->context->context, storage->getLocation(0));
        if (storage->module.get()->getNumRegions() == 1 &&
            storage->module->getBodyRegion().hasOneBlock())
          collectOwnOps(*storage->module->getBody());
        return success();
      });
  if (parsed) {
    leavePatchedText();
    return true;
  }
  for (const auto &op : storage->asmState.getOpDefs())
    progress = std::max(
        progress,
        storage->findOffset(op.scopeLoc.End, /*isEnd=*/true).value_or(0));
  // The state names ops that no longer exist. Later errors follow from the
  // first.
  storage->asmState = AsmParserState();
  errors.resize(1);
  return false;
}

static bool isFromParser(Location location, const Storage &storage) {
  auto position = dyn_cast<FileLineColLoc>(location);
  return position && position.getFilename() == storage.context->bufferName;
}

void Attempt::leavePatchedText() {
  if (!storage->patched)
    return;
  storage->locateIn(storage->text);
  storage->module->walk<WalkOrder::PreOrder>([&](Operation *op) {
    // An op that is not written takes the place of its parent.
    if (isFromParser(op->getLoc(), *storage)) {
      op->setLoc(UnknownLoc::get(op->getContext()));
      op->setLoc(storage->getLocation(unit.getNameRange(op).begin));
    }
    for (Region &region : op->getRegions())
      for (Block &block : region)
        for (BlockArgument argument : block.getArguments())
          if (isFromParser(argument.getLoc(), *storage))
            argument.setLoc(
                storage->getLocation(unit.getRange(argument).begin));
  });
}

void Attempt::useWrittenLocations() {
  storage->module->walk([&](Operation *op) {
    if (!isFromParser(op->getLoc(), *storage)) {
      storage->declaredLocations.try_emplace(op, op->getLoc());
      op->setLoc(storage->getLocation(unit.getNameRange(op).begin));
    }
    for (Region &region : op->getRegions())
      for (Block &block : region)
        for (BlockArgument argument : block.getArguments())
          if (!isFromParser(argument.getLoc(), *storage))
            argument.setLoc(
                storage->getLocation(unit.getRange(argument).begin));
  });
}

Operation *Attempt::findOp(size_t offset) {
  if (opsByOffset.empty())
    for (const auto &op : storage->asmState.getOpDefs())
      opsByOffset[unit.getNameRange(op.op).begin] = op.op;
  return opsByOffset.lookup(offset);
}

/// Every cycle of values has a use that is written before its definition ends.
static bool hasForwardUse(const AsmParserState &state) {
  for (const auto &op : state.getOpDefs())
    for (const auto &group : op.resultGroups)
      for (SMRange use : group.definition.uses)
        if (std::less()(use.Start.getPointer(), op.scopeLoc.End.getPointer()))
          return true;
  return false;
}

LogicalResult Attempt::rejectEarlyUses() {
  DominanceInfo dominance;
  storage->module->walk<WalkOrder::PreOrder>([&](Operation *op) {
    for (OpOperand &operand : op->getOpOperands()) {
      Operation *definition = operand.get().getDefiningOp();
      if (!definition)
        continue;
      Region *region = definition->getParentRegion();
      Operation *user = region->findAncestorOpInRegion(*op);
      bool isUnordered =
          user && (!dominance.hasSSADominance(region) ||
                   !dominance.isReachableFromEntry(user->getBlock()) ||
                   !dominance.isReachableFromEntry(op->getBlock()));
      TextRange name = unit.getNameRange(op);
      if (isUnordered ? unit.getRange(definition).end <= name.begin ||
                            !getUnit().getAsmState().getOpDef(definition)
                      : dominance.properlyDominates(operand.get(), op))
        continue;
      errors.push_back(
          {name.begin,
           llvm::formatv("operand #{0} does not dominate this use",
                         operand.getOperandNumber()),
           {{unit.getNameRange(definition), "operand defined here"}},
           op});
      earlyUses[op] = isUnordered;
      return;
    }
  });
  return success(earlyUses.empty());
}

bool Attempt::verify(bool withSymbols) {
  if (hasForwardUse(storage->asmState) &&
      !runRecorded([&] { return rejectEarlyUses(); })) {
    if (!unit.hasCrashed())
      useWrittenLocations();
    return false;
  }
  auto run = [&] {
    if (withSymbols)
      return mlir::verify(*storage->module);
    return success(llvm::all_of(storage->ops, [](Operation *op) {
      return succeeded(mlir::verify(op));
    }));
  };
  // Some verifiers read `loc(...)`, so it decides whether there is an error.
  // The written locations then tell where.
  size_t parserWarnings = warnings.size();
  storage->isValid = runRecorded(run);
  if (unit.hasCrashed())
    return false;
  useWrittenLocations();
  if (storage->isValid && warnings.size() > parserWarnings &&
      !storage->declaredLocations.empty()) {
    warnings.resize(parserWarnings);
    runRecorded(run);
    errors.clear();
  }
  if (storage->isValid)
    return !unit.hasCrashed();

  if (!storage->declaredLocations.empty()) {
    std::vector<SyntaxError> misplaced = std::exchange(errors, {});
    if (runRecorded(run))
      errors = std::move(misplaced);
  }
  for (SyntaxError &error : errors)
    error.op = findOp(error.offset);
  return false;
}

/// What MLIR's verifier checks for all ops, as far as the analyses count on it.
static LogicalResult verifyStructure(Operation *op, DominanceInfo &dominance) {
  for (OpOperand &operand : op->getOpOperands())
    if (dominance.isReachableFromEntry(op->getBlock()) &&
        !dominance.properlyDominates(operand.get(), op))
      return op->emitError("operand #")
             << operand.getOperandNumber() << " does not dominate this use";
  if (op->getNumSuccessors() != 0 && op->getNextNode())
    return op->emitError("an op with successors must end its block");
  for (Region &region : op->getRegions())
    for (Block &block : region)
      if (!block.mightHaveTerminator() &&
          !(region.hasOneBlock() &&
            op->mightHaveTrait<OpTrait::NoTerminator>()))
        return block.empty()
                   ? op->emitError("empty block: expect at least a terminator")
                   : block.back().emitError("block with no terminator");
  return success();
}

bool Attempt::verifyEach(function_ref<bool(const SyntaxError &)> isTolerated) {
  errors.clear();
  DominanceInfo dominance;
  auto passes = [&](function_ref<LogicalResult()> check) {
    size_t first = errors.size();
    if (succeeded(check()))
      return true;
    if (errors.size() == first)
      return false;
    errors.resize(first + 1);
    errors.back().op = findOp(errors.back().offset);
    if (!isTolerated(errors.back()))
      return false;
    errors.pop_back();
    return true;
  };
  std::function<bool(Operation *)> verifyOp = [&](Operation *op) {
    OperationName name = op->getName();
    if (!passes([&] { return name.verifyInvariants(op); }) ||
        !passes([&] { return verifyStructure(op, dominance); }))
      return false;
    bool isSound = true;
    for (Region &region : op->getRegions())
      for (Operation &inner : region.getOps())
        isSound &= verifyOp(&inner);
    return isSound && passes([&] { return name.verifyRegionInvariants(op); });
  };
  storage->isValid =
      runRecorded([&] { return success(verifyOp(*storage->module)); });
  return storage->isValid;
}

Finding Attempt::describe(const SyntaxError &error) const {
  TextRange range = getTokenRange(storage->text, error.offset);
  if (excess != Excess::None)
    return describeExcess(excess, range);
  if (unit.hasCrashed())
    return {"syntax", Severity::Error, range, error.message};
  return describeSyntaxError(error, storage->text, storage->context->context,
                             storage->patched.has_value());
}

bool Attempt::hasOnlyOwnErrors() const {
  return llvm::all_of(errors, [&](const SyntaxError &error) {
    // An unfinished piece fails at the first token of the next.
    size_t start = storage->layout.getSegmentAt(error.offset).offset;
    return isOwn(error.offset) &&
           (storage->module ||
            !TextRange{start, error.offset}.in(storage->text).trim().empty());
  });
}

ParsedUnit Attempt::finish(bool takeAll) {
  for (SyntaxError &error : errors) {
    if (!isOwn(error.offset)) {
      if (!takeAll)
        continue;
      size_t offset = guessOffset();
      for (const UnitLayout::Segment &segment : storage->layout.getSegments())
        if (segment.role == Role::Own && segment.offset <= error.offset)
          offset = segment.offset;
      error.offset = offset;
    }
    storage->flaws.push_back({describe(error)});
    if (excess == Excess::None && !unit.hasCrashed())
      storage->errors.push_back(error);
  }
  for (SyntaxError &warning : warnings)
    if (storage->isValid && isOwn(warning.offset))
      storage->flaws.push_back({{"syntax", Severity::Warning,
                                 getTokenRange(storage->text, warning.offset),
                                 warning.message, warning.notes}});
  return finishSilently();
}

ParsedUnit Attempt::finishSilently() {
  if (unit.hasCrashed()) {
    llvm::BuryPointer(storage->module.release().getOperation());
    storage->ops.clear();
    storage->asmState = AsmParserState();
  }
  return std::move(unit);
}
