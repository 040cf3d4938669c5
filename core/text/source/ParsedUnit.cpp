//===- ParsedUnit.cpp - A unit's IR, and where each part is written -------===//

#include "core/base/support/Containment.h"
#include "core/text/source/UnitStorage.h"
#include "llvm/Support/FormatVariadic.h"

using namespace loopmap;

std::optional<size_t> ParsedUnit::Storage::findOffset(SMLoc location,
                                                      bool isEnd) const {
  auto findIn = [&](StringRef buffer) {
    size_t offset = reinterpret_cast<uintptr_t>(location.getPointer()) -
                    reinterpret_cast<uintptr_t>(buffer.data());
    return offset <= buffer.size() ? std::optional(offset) : std::nullopt;
  };
  if (std::optional<size_t> offset =
          patched ? findIn(patched->getText()) : std::nullopt)
    return isEnd ? patched->getWrittenEnd(*offset)
                 : patched->getWrittenBegin(*offset);
  return findIn(text);
}

void ParsedUnit::Storage::locateIn(StringRef located) {
  locatedText = located;
  lineStarts.clear();
  size_t lineStart = 0;
  do {
    lineStarts.push_back(lineStart);
    lineStart = located.find('\n', lineStart) + 1;
  } while (lineStart != 0);
}

std::optional<size_t> ParsedUnit::Storage::findOffset(Location location) const {
  std::optional<size_t> found;
  location->walk([&](Location nested) {
    auto position = dyn_cast<FileLineColLoc>(nested);
    if (!position || position.getFilename() != context->bufferName ||
        position.getLine() - 1 >= lineStarts.size())
      return WalkResult::advance();
    size_t offset =
        lineStarts[position.getLine() - 1] + (position.getColumn() - 1);
    if (offset > locatedText.size())
      return WalkResult::advance();
    found = findOffset(SMLoc::getFromPointer(locatedText.data() + offset));
    return WalkResult::interrupt();
  });
  return found;
}

Location ParsedUnit::Storage::getLocation(size_t offset) const {
  size_t line = llvm::upper_bound(lineStarts, offset) - lineStarts.begin();
  return FileLineColLoc::get(context->bufferName, line,
                             offset - lineStarts[line - 1] + 1);
}

ParsedUnit::ParsedUnit(std::unique_ptr<Storage> storage)
    : storage(std::move(storage)) {}

ParsedUnit::ParsedUnit(ParsedUnit &&) noexcept = default;

ParsedUnit &ParsedUnit::operator=(ParsedUnit &&other) noexcept {
  std::swap(storage, other.storage);
  return *this;
}

ParsedUnit::~ParsedUnit() {
  if (storage && storage->context->hasCrashed)
    llvm::BuryPointer(std::move(storage));
}

StringRef ParsedUnit::getText() const { return storage->text; }

bool ParsedUnit::isValid() const { return storage->isValid; }

bool ParsedUnit::isPatched() const { return storage->patched.has_value(); }

bool ParsedUnit::hasForeignText() const { return storage->hasForeignText; }

size_t ParsedUnit::countRepairs() const { return storage->repairCount; }

std::vector<Finding> ParsedUnit::getFindings(unsigned release,
                                             bool mayBeNewer) const {
  std::vector<Finding> findings;
  for (const Flaw &flaw : storage->flaws) {
    if (flaw.acceptedBy && flaw.acceptedBy->contains(release))
      continue;
    Finding &finding = findings.emplace_back(flaw.finding);
    if (mayBeNewer && flaw.acceptedBy && flaw.acceptedBy->first > release) {
      finding.severity = Severity::Info;
      finding.message += llvm::formatv("; if that is your MLIR, set "
                                       "mlirVersion to {0}",
                                       flaw.acceptedBy->first);
    }
    if (flaw.seemsLater && (mayBeNewer || release > ownRelease)) {
      finding.severity = Severity::Info;
      finding.message +=
          llvm::formatv("; MLIR {0} says so, and this looks like the syntax of "
                        "a later release",
                        ownRelease);
    } else if (flaw.isOfSyntax && release != ownRelease) {
      finding.severity = Severity::Warning;
      finding.message += llvm::formatv("; MLIR {0} says so, and {1} may differ",
                                       ownRelease, release);
    }
  }
  return findings;
}

std::vector<Finding> ParsedUnit::getObstacles(unsigned release) const {
  std::vector<Finding> findings = getFindings(release);
  // Of an invalid unit, even a warning means that code went unseen.
  llvm::erase_if(findings, [&](const Finding &finding) {
    return finding.severity > (isValid() ? Severity::Error : Severity::Warning);
  });
  for (Finding &finding : findings)
    finding.severity = Severity::Error;
  return findings;
}

ArrayRef<SyntaxError> ParsedUnit::getErrors() const { return storage->errors; }

ModuleOp ParsedUnit::getModule() const { return storage->module.get(); }

ArrayRef<Operation *> ParsedUnit::getOps() const { return storage->ops; }

const AsmParserState &ParsedUnit::getAsmState() const {
  return storage->asmState;
}

const UnitLayout &ParsedUnit::getLayout() const { return storage->layout; }

std::optional<TextRange> ParsedUnit::findRange(SMRange range) const {
  std::optional<size_t> begin = storage->findOffset(range.Start);
  std::optional<size_t> end = storage->findOffset(range.End, /*isEnd=*/true);
  if (!begin || !end)
    return std::nullopt;
  return TextRange{*begin, std::max(*begin, *end)};
}

Location ParsedUnit::locateLinkedPlace(size_t index) const {
  return OpaqueLoc::get(index, TypeID::get<Linkage>(),
                        UnknownLoc::get(getModule().getContext()));
}

std::optional<TextRange> ParsedUnit::findRange(Location location) const {
  if (auto place = dyn_cast<OpaqueLoc>(location);
      place && place.getUnderlyingTypeID() == TypeID::get<Linkage>())
    return getLayout().getPlace(place.getUnderlyingLocation());
  std::optional<size_t> offset = storage->findOffset(location);
  if (!offset)
    return std::nullopt;
  return getTokenRange(getText(), *offset);
}

TextRange ParsedUnit::getNameRange(Operation *op) const {
  for (; op; op = op->getParentOp())
    if (const auto *definition = getAsmState().getOpDef(op))
      return findRange(definition->loc).value_or(TextRange());
    else if (std::optional<TextRange> copied = findRange(op->getLoc()))
      return *copied;
  return {};
}

TextRange ParsedUnit::getRange(Operation *op) const {
  const auto *definition = getAsmState().getOpDef(op);
  if (!definition)
    return getNameRange(op);
  SMRange range = definition->scopeLoc;
  if (!definition->resultGroups.empty())
    range.Start = definition->resultGroups.front().definition.loc.Start;
  return findRange(range).value_or(getNameRange(op));
}

namespace {
struct WrittenValue {
  std::optional<TextRange> range;
  /// The value's place in a group of several results.
  std::optional<unsigned> index;
};
} // namespace

static WrittenValue findWrittenValue(const ParsedUnit &unit, Value value) {
  if (auto argument = dyn_cast<BlockArgument>(value)) {
    const auto *block = unit.getAsmState().getBlockDef(argument.getOwner());
    if (!block || argument.getArgNumber() >= block->arguments.size())
      return {};
    return {unit.findRange(block->arguments[argument.getArgNumber()].loc)};
  }
  auto result = cast<OpResult>(value);
  const auto *op = unit.getAsmState().getOpDef(result.getOwner());
  if (!op)
    return {};
  unsigned groupEnd = result.getOwner()->getNumResults();
  for (const auto &group : llvm::reverse(op->resultGroups)) {
    if (group.startIndex <= result.getResultNumber()) {
      WrittenValue written{unit.findRange(group.definition.loc)};
      if (groupEnd - group.startIndex > 1)
        written.index = result.getResultNumber() - group.startIndex;
      return written;
    }
    groupEnd = group.startIndex;
  }
  return {};
}

TextRange ParsedUnit::getRange(Value value) const {
  if (std::optional<TextRange> range = findWrittenValue(*this, value).range)
    return *range;
  Operation *op = value.getDefiningOp();
  return getNameRange(op ? op : value.getParentBlock()->getParentOp());
}

std::string ParsedUnit::getName(Value value) const {
  WrittenValue written = findWrittenValue(*this, value);
  if (auto named = dyn_cast<NameLoc>(value.getLoc()); !written.range)
    return named ? "%" + named.getName().str() : "";
  std::string name = written.range->in(getText()).str();
  return written.index ? name + "#" + llvm::utostr(*written.index) : name;
}

std::optional<Location> ParsedUnit::getDeclaredLocation(Operation *op) const {
  auto found = storage->declaredLocations.find(op);
  if (found == storage->declaredLocations.end())
    return std::nullopt;
  return found->second;
}

std::optional<std::string>
ParsedUnit::runContained(function_ref<void()> work) const {
  std::optional<std::string> crash = loopmap::runContained(work);
  if (crash)
    abandon();
  return crash;
}

void ParsedUnit::abandon() const { storage->context->abandon(); }

bool ParsedUnit::hasCrashed() const { return storage->context->hasCrashed; }
