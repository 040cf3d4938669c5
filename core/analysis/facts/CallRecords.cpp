//===- CallRecords.cpp - What one function passes to others ---------------===//

#include "core/analysis/facts/CallRecords.h"
#include "core/analysis/facts/Addresses.h"
#include "core/analysis/facts/Buffers.h"
#include "core/analysis/facts/ProgramFacts.h"
#include "core/analysis/facts/ViewBounds.h"
#include "core/analysis/facts/Views.h"
#include "core/analysis/nest/LoopNest.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/Dominance.h"
#include "mlir/Interfaces/DestinationStyleOpInterface.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace loopmap;

std::string loopmap::getSymbolPath(Operation *symbol) {
  std::string path;
  for (Operation *op = symbol; op; op = op->getParentOp())
    if (auto name =
            op->getAttrOfType<StringAttr>(SymbolTable::getSymbolAttrName()))
      path.insert(0, std::to_string(name.size()) + "@" + name.str());
  return path;
}

namespace {
/// The memory that a memref may be.
struct Provenance {
  ValueSource source;
  /// The origins that are neither arguments nor globals.
  SmallVector<Value, 2> locals;
  /// The other origins.
  SmallVector<Value, 2> given;
  /// What was passed or stored on the way, and may be a view.
  SmallVector<Value, 0> handedOn;

  bool meets(const Provenance &other) const {
    auto share = [](const auto &some, const auto &others) {
      return llvm::any_of(some, [&](const auto &each) {
        return llvm::is_contained(others, each);
      });
    };
    return share(source.inputs, other.source.inputs) ||
           share(locals, other.locals);
  }
};

/// Traces the values of one function to its inputs.
class CallTracer {
public:
  CallTracer(Operation *code, ProgramFacts &program)
      : code(code), program(program), model(code) {}

  ValueSource describe(Value value);
  std::vector<ValueSource> describeResults(OperandRange returned);
  CallRecord record(CallOpInterface call, Operation *callee);
  bool mayShareElements(Value a, Value b);
  ViewFit findFit(Value memref);

private:
  using AssumedPairs = DenseSet<std::pair<Value, Value>>;

  const ValueSource *findReturned(Value result);
  Value getWholeSource(Value memref);
  std::optional<FunctionInput> getInput(Value origin) const;
  SetVector<Value> findIngredients(Value origin);
  Provenance trace(Value memref);
  Provenance traceWithFit(Value memref, Operation *user = nullptr);
  bool isMadeAfter(Value buffer, Value other);
  bool areApart(Value a, Value b, AssumedPairs &assumed);

  Operation *code;
  ProgramFacts &program;
  IndexModel model;
  DominanceInfo dominance;
};
} // namespace

/// What the callee says of a call's result. Null for any other value. Among its
/// inputs, the numbers after those of the arguments stand for earlier results.
const ValueSource *CallTracer::findReturned(Value result) {
  auto call = result.getDefiningOp<CallOpInterface>();
  if (!call)
    return nullptr;
  const CalleeSummary &callee = program.summarize(call);
  if (callee.results.size() != call->getNumResults())
    return nullptr;
  const ValueSource &source =
      callee.results[cast<OpResult>(result).getResultNumber()];
  bool fitsCall = llvm::all_of(source.inputs, [&](const FunctionInput &input) {
    const auto *number = std::get_if<unsigned>(&input);
    return !number ||
           *number < call.getArgOperands().size() +
                         (source.isWhole ? 0 : call->getNumResults());
  });
  return fitsCall ? &source : nullptr;
}

/// The earliest value that has the same elements at the same subscripts.
Value CallTracer::getWholeSource(Value memref) {
  // In a graph region, a value may come from itself.
  for (SmallPtrSet<Value, 4> seen; seen.insert(memref).second;) {
    memref = stripCasts(memref);
    const ValueSource *returned = findReturned(memref);
    if (returned && returned->isWhole)
      if (const auto *number = std::get_if<unsigned>(&returned->inputs.front()))
        memref =
            memref.getDefiningOp<CallOpInterface>().getArgOperands()[*number];
  }
  return memref;
}

std::optional<FunctionInput> CallTracer::getInput(Value origin) const {
  if (auto global = origin.getDefiningOp<memref::GetGlobalOp>())
    return global.getName().str();
  auto function = dyn_cast<FunctionOpInterface>(code);
  auto argument = dyn_cast<BlockArgument>(origin);
  if (function && argument && argument.getOwner() == &function.front() &&
      argument.getArgNumber() < function.getNumArguments())
    return argument.getArgNumber();
  return std::nullopt;
}

/// Whether `value` may stand for memory, or hold something that does.
static bool mayLeadToMemory(Value value) {
  Type type = value.getType();
  Operation *op = value.getDefiningOp();
  return isa<TensorType>(type) ||
         (!type.isIntOrIndexOrFloat() &&
          !isa<VectorType, gpu::AsyncTokenType>(type) &&
          !(op && op->hasTrait<OpTrait::ConstantLike>()));
}

/// The values whose memory `origin` may have or hold, where no view, branch or
/// summary tells.
SetVector<Value> CallTracer::findIngredients(Value origin) {
  SetVector<Value> found;
  // What is stored in it may be loaded again.
  auto memref = dyn_cast<BaseMemRefType>(origin.getType());
  if (memref
          ? isa<BaseMemRefType, LLVM::LLVMPointerType>(memref.getElementType())
          : isa<LLVM::LLVMPointerType>(origin.getType()))
    for (OpOperand *use : traceUses(origin).uses)
      if (!isa<CallOpInterface, gpu::LaunchFuncOp>(use->getOwner()) &&
          !isMemoryEffectFree(use->getOwner()))
        found.insert_range(use->getOwner()->getOperands());

  Operation *op = origin.getDefiningOp();
  bool isNew = getBufferKind(origin) != BufferKind::Unknown ||
               (op && hasEffect<MemoryEffects::Allocate>(op, origin));
  Operation *callee = op ? program.resolve(op) : nullptr;
  if (isNew ||
      (memref && callee && (!hasDefinition(callee) || findReturned(origin))))
    return found;
  if (Value awaited = findAwaitedValue(origin)) {
    found.insert(awaited);
  } else if (auto filler =
                 dyn_cast_if_present<DestinationStyleOpInterface>(op)) {
    found.insert_range(filler.getDpsInits());
  } else if (isa_and_present<LLVM::IntToPtrOp>(op)) {
    if (Value root = findAddressRoot(op->getOperand(0)))
      found.insert(root);
  } else {
    Operation *maker = op ? op : origin.getParentBlock()->getParentOp();
    found.insert_range(maker->getOperands());
    getUsedValuesDefinedAbove(maker->getRegions(), found);
  }
  return found;
}

Provenance CallTracer::trace(Value memref) {
  Provenance found;
  auto addInput = [&](const FunctionInput &input) {
    if (!llvm::is_contained(found.source.inputs, input))
      found.source.inputs.push_back(input);
  };
  llvm::SmallSetVector<Value, 4> origins;
  origins.insert_range(findOrigins(memref));
  auto follow = [&](Value value) {
    origins.insert_range(findOrigins(value));
    found.handedOn.push_back(value);
  };
  // Which of several buffers it is, is only known when it runs.
  found.source.isOpaque = origins.size() != 1;
  constexpr size_t maxOrigins = 256;
  for (size_t next = 0; next < std::min(origins.size(), maxOrigins); ++next) {
    Value origin = origins[next];
    for (Value ingredient : findIngredients(origin))
      if (mayLeadToMemory(ingredient))
        follow(ingredient);
    if (std::optional<FunctionInput> input = getInput(origin)) {
      addInput(*input);
      found.given.push_back(origin);
      continue;
    }
    found.locals.push_back(origin);
    found.source.isOpaque |= getBufferKind(origin) != BufferKind::Allocation;
    const ValueSource *returned = findReturned(origin);
    if (!returned)
      continue;
    found.source.fit.join({returned->fit.kind});
    auto call = origin.getDefiningOp<CallOpInterface>();
    OperandRange passed = call.getArgOperands();
    for (const FunctionInput &input : returned->inputs) {
      const auto *number = std::get_if<unsigned>(&input);
      if (!number)
        addInput(input);
      else if (*number < passed.size())
        follow(passed[*number]);
      else
        origins.insert(call->getResult(*number - passed.size()));
    }
  }
  if (origins.size() > maxOrigins)
    addInput(getAnyInput());
  found.source.isWhole = getInput(getWholeSource(memref)).has_value() &&
                         found.source.inputs.size() == 1;
  return found;
}

Provenance CallTracer::traceWithFit(Value memref, Operation *user) {
  Provenance found = trace(memref);
  found.source.fit.join(findViewFit(model, memref, user));
  for (Value value : found.handedOn)
    if (isa<BaseMemRefType>(value.getType()))
      found.source.fit.join(findViewFit(model, value));
  return found;
}

ViewFit CallTracer::findFit(Value memref) {
  Provenance found = traceWithFit(memref);
  for (Value origin : found.given)
    found.source.fit.join({getPassedFit(origin).kind});
  return found.source.fit;
}

ValueSource CallTracer::describe(Value value) {
  if (isa<BaseMemRefType>(value.getType()))
    return traceWithFit(value).source;
  if (!value.getType().isIntOrIndex())
    return {};
  if (std::optional<FunctionInput> input = getInput(value))
    return {{*input}, /*isWhole=*/true, /*isOpaque=*/false};
  std::optional<int64_t> constant;
  if (value.getType().isIndex() ||
      value.getType().getIntOrFloatBitWidth() <= 64)
    constant = getConstantIntValue(value);
  return {.isOpaque = !constant, .constant = constant};
}

/// Whether `buffer` is allocated when `other` has its value already.
bool CallTracer::isMadeAfter(Value buffer, Value other) {
  return getBufferKind(buffer) == BufferKind::Allocation &&
         dominance.properlyDominates(other, buffer.getDefiningOp());
}

/// What `a` and `b` become together, if one choice or edge decides both.
static SmallVector<std::pair<Value, Value>> findJointIncoming(Value a,
                                                              Value b) {
  SmallVector<std::pair<Value, Value>> pairs;
  Operation *x = a.getDefiningOp(), *y = b.getDefiningOp();
  bool areSelects = isa_and_present<arith::SelectOp>(x) &&
                    isa_and_present<arith::SelectOp>(y) &&
                    x->getOperand(0) == y->getOperand(0);
  if (!areSelects && (x != y || a.getParentBlock() != b.getParentBlock()))
    return pairs;
  SmallVector<Value> first = getIncoming(a), second = getIncoming(b);
  if (first.empty() || first.size() != second.size())
    return pairs;
  if (areSelects || (!x && !a.getParentBlock()->isEntryBlock())) {
    for (auto [ofA, ofB] : llvm::zip_equal(first, second))
      pairs.emplace_back(ofA, ofB);
    return pairs;
  }
  // The edges of a region come in no order.
  RegionBranchInverseSuccessorMapping sources;
  cast<RegionBranchOpInterface>(x ? x : a.getParentBlock()->getParentOp())
      .getSuccessorInputOperandMapping(sources);
  for (OpOperand *ofA : sources.lookup(a))
    for (OpOperand *ofB : sources.lookup(b))
      if (ofA->getOwner() == ofB->getOwner())
        pairs.emplace_back(ofA->get(), ofB->get());
  return pairs;
}

/// Whether two memrefs never share an element at one time, as when a loop swaps
/// two buffers. By induction, the pairs that are `assumed` do not.
bool CallTracer::areApart(Value a, Value b, AssumedPairs &assumed) {
  constexpr size_t maxPairs = 128;
  if (!trace(a).meets(trace(b)) || areDisjointViews(model, a, b))
    return true;
  a = getUnderlyingBuffer(a);
  b = getUnderlyingBuffer(b);
  if (a == b || assumed.size() == maxPairs)
    return false;
  if (!assumed.insert({a, b}).second || isMadeAfter(a, b) || isMadeAfter(b, a))
    return true;
  SmallVector<std::pair<Value, Value>> earlier = findJointIncoming(a, b);
  if (earlier.empty()) {
    // The later of the two is undone first.
    if (Operation *op = b.getDefiningOp();
        getIncoming(a).empty() ||
        (op && !getIncoming(b).empty() && dominance.properlyDominates(a, op)))
      std::swap(a, b);
    for (Value incoming : getIncoming(a))
      earlier.emplace_back(incoming, b);
  }
  return !earlier.empty() && llvm::all_of(earlier, [&](auto pair) {
    return areApart(pair.first, pair.second, assumed);
  });
}

/// Two results may also share memory that is no input of the function.
std::vector<ValueSource> CallTracer::describeResults(OperandRange returned) {
  unsigned firstResult = cast<FunctionOpInterface>(code).getNumArguments();
  std::vector<ValueSource> sources;
  SmallVector<Provenance, 0> locals;
  for (Value value : returned) {
    ValueSource &source = sources.emplace_back(describe(value));
    Provenance own;
    if (isa<BaseMemRefType>(value.getType()) && !source.isWhole)
      own.locals = trace(value).locals;
    for (auto [earlier, other] : llvm::enumerate(locals)) {
      if (AssumedPairs assumed;
          !own.meets(other) || areApart(returned[earlier], value, assumed))
        continue;
      if (source.inputs.size() >= maxOverlaps) {
        source.inputs.push_back(getAnyInput());
        break;
      }
      source.inputs.push_back(unsigned(firstResult + earlier));
    }
    locals.push_back(std::move(own));
  }
  return sources;
}

/// A loop is taken to run, unless its bounds say that it does not.
static bool isLoopThatRuns(Operation *op) {
  return isa<scf::ForOp>(op) &&
         llvm::all_of(getLoopDims(op), [](const LoopDim &dim) {
           return dim.getTrips().getConstant().value_or(1) >= 1;
         });
}

CallRecord CallTracer::record(CallOpInterface call, Operation *callee) {
  CallRecord record{getSymbolPath(callee), std::vector<ValueSource>()};
  Operation *outermost = call;
  while (isLoopThatRuns(outermost->getParentOp()) &&
         outermost->getParentOp() != code)
    outermost = outermost->getParentOp();
  record.isUnconditional =
      outermost->getParentOp() == code && outermost->getBlock()->isEntryBlock();
  OperandRange operands = call.getArgOperands();
  SmallVector<std::pair<unsigned, Provenance>, 0> memrefs;
  for (auto [index, operand] : llvm::enumerate(operands)) {
    if (!isa<BaseMemRefType>(operand.getType())) {
      record.operands->push_back(describe(operand));
      continue;
    }
    Provenance own = traceWithFit(operand, call);
    size_t first = record.overlaps.size();
    for (const auto &[earlier, other] : memrefs) {
      if (!own.meets(other))
        continue;
      if (record.overlaps.size() == first + maxOverlaps) {
        own.source.inputs.push_back(getAnyInput());
        own.source.isWhole = false;
        break;
      }
      AssumedPairs assumed;
      if (isSameBuffer(getWholeSource(operands[earlier]),
                       getWholeSource(operand)))
        record.overlaps.emplace_back(earlier, index, Overlap::SameOrApart);
      else if (!areApart(operands[earlier], operand, assumed))
        record.overlaps.emplace_back(earlier, index, Overlap::Partial);
    }
    record.operands->push_back(own.source);
    memrefs.emplace_back(index, std::move(own));
  }
  return record;
}

bool CallTracer::mayShareElements(Value a, Value b) {
  Provenance first = trace(a), second = trace(b);
  for (Value x : first.given)
    for (Value y : second.given)
      if (!isSameBuffer(x, y) && getOverlap(x, y) > Overlap::AssumedApart)
        return true;
  AssumedPairs assumed;
  return !areApart(a, b, assumed);
}

bool loopmap::mayShareElements(Value a, Value b, ProgramFacts &program) {
  if (!mayAlias(a, b, ArgumentAliasing::None))
    return false;
  auto function = a.getParentRegion()->getParentOfType<FunctionOpInterface>();
  return !function || CallTracer(function, program).mayShareElements(a, b);
}

ViewFit loopmap::findFitOfOrigin(Value origin, ProgramFacts &program) {
  auto function =
      origin.getParentRegion()->getParentOfType<FunctionOpInterface>();
  return function ? CallTracer(function, program).findFit(origin) : ViewFit();
}

std::vector<CallRecord> loopmap::recordCalls(Operation *code,
                                             ProgramFacts &program) {
  std::vector<CallRecord> records;
  CallTracer tracer(code, program);
  code->walk([&](Operation *op) {
    if (auto call = dyn_cast<func::CallIndirectOp>(op)) {
      SmallVector<Value, 2> targets = findOrigins(call.getCallee());
      for (Value target : targets) {
        auto address = target.getDefiningOp<func::ConstantOp>();
        Operation *callee =
            address ? program.lookUp(address, address.getValueAttr()) : nullptr;
        if (!hasDefinition(callee))
          continue;
        records.push_back(tracer.record(call, callee));
        records.back().isUnconditional &= targets.size() == 1;
      }
    } else if (isa<CallOpInterface>(op) && !isa<gpu::LaunchFuncOp>(op)) {
      if (Operation *callee = program.resolve(op); hasDefinition(callee))
        records.push_back(tracer.record(cast<CallOpInterface>(op), callee));
    } else if (isa<SymbolUserOpInterface, gpu::LaunchFuncOp>(op) ||
               !op->isRegistered()) {
      op->getAttrDictionary().walk<WalkOrder::PreOrder>(
          [&](SymbolRefAttr name) {
            if (Operation *function = program.lookUp(op, name);
                hasDefinition(function))
              records.push_back({getSymbolPath(function)});
            return WalkResult::skip();
          });
    }
  });
  return records;
}

std::vector<ValueSource>
loopmap::findResultSources(FunctionOpInterface function,
                           ProgramFacts &program) {
  std::vector<ValueSource> results;
  if (llvm::none_of(function.getResultTypes(), llvm::IsaPred<BaseMemRefType>))
    return results;
  CallTracer tracer(function, program);
  for (Block &block : function.getFunctionBody()) {
    if (block.empty() || block.back().hasSuccessors() ||
        block.back().getNumOperands() != function.getNumResults())
      continue;
    std::vector<ValueSource> sources =
        tracer.describeResults(block.back().getOperands());
    for (auto [index, source] : llvm::enumerate(sources)) {
      if (index == results.size()) {
        results.push_back(std::move(source));
        continue;
      }
      ValueSource &joined = results[index];
      joined.isWhole &= source.isWhole && source.inputs == joined.inputs;
      joined.isOpaque = true;
      joined.constant.reset();
      joined.fit.join(source.fit);
      for (const FunctionInput &input : source.inputs)
        if (!llvm::is_contained(joined.inputs, input))
          joined.inputs.push_back(input);
    }
  }
  return results;
}
