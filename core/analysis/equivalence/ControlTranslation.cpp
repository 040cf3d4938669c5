//===- ControlTranslation.cpp - Regions, loops and calls as instructions --===//

#include "core/analysis/equivalence/Translator.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/RegionGraphTraits.h"
#include "llvm/ADT/PostOrderIterator.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace loopmap;
using namespace loopmap::equivalence;

/// Gives what the terminator takes.
Registers Translator::translateBlock(Block &block) {
  Operation *outer = current;
  for (Operation &op : block.without_terminator())
    translateOp(&op);
  current = outer;
  return get(block.back().getOperands());
}

Registers Translator::translateRegion(Region &region,
                                      ArrayRef<Register> arguments) {
  if (!arguments.empty())
    bind(region.getArguments(), arguments);
  if (region.hasOneBlock())
    return translateBlock(region.front());

  // A value may be used in a block that is written before its own.
  llvm::ReversePostOrderTraversal<Block *> blocks(&region.front());
  for (Block *block : llvm::drop_begin(blocks))
    for (Value argument : block->getArguments())
      values[argument] = allocate(argument.getType());
  DenseMap<Block *, size_t> starts;
  SmallVector<std::pair<size_t, Block *>> jumps;
  auto branch = [&](Block *to, ValueRange passed) {
    emit(Code::Move, get(passed), get(to->getArguments()));
    jumps.emplace_back(emit(Code::Jump), to);
  };
  Registers results;
  for (Block *block : blocks) {
    starts[block] = program.instructions.size();
    Registers passed = translateBlock(*block);
    Operation *last = &block->back();
    if (auto jump = dyn_cast<cf::BranchOp>(last)) {
      branch(jump.getDest(), jump.getDestOperands());
    } else if (auto fork = dyn_cast<cf::CondBranchOp>(last)) {
      size_t test = emit(Code::Jump, getOne(fork.getCondition()));
      branch(fork.getTrueDest(), fork.getTrueDestOperands());
      program.instructions[test].target = program.instructions.size();
      branch(fork.getFalseDest(), fork.getFalseDestOperands());
    } else if (last->hasTrait<OpTrait::ReturnLike>() ||
               isa<gpu::TerminatorOp, gpu::ReturnOp>(last)) {
      if (results.empty())
        results = allocate(passed.size());
      emit(Code::Move, passed, results);
      jumps.emplace_back(emit(Code::Jump), nullptr);
    } else {
      stop("'" + last->getName().getStringRef() + "' is not modelled");
    }
  }
  starts[nullptr] = program.instructions.size();
  for (auto [jump, to] : jumps)
    program.instructions[jump].target = starts[to];
  // It may never return.
  if (results.empty())
    for (Type type : region.getParentOp()->getResultTypes())
      results.append(allocate(type));
  if (auto function = dyn_cast<func::FuncOp>(region.getParentOp());
      function && results.empty())
    for (Type type : function.getResultTypes())
      results.append(allocate(type));
  return results;
}

Registers Translator::combine(Region &combiner, ArrayRef<Register> operands) {
  Block &body = combiner.front();
  Operation &only = body.front();
  bool isOneOp = llvm::hasNItems(body, 2) && only.getNumResults() == 1 &&
                 only.getNumOperands() == 2 &&
                 only.getOperand(0) != only.getOperand(1) &&
                 body.back().getOperand(0) == only.getResult(0) &&
                 llvm::all_of(only.getOperands(), [&](Value operand) {
                   return operand.getParentBlock() == &body;
                 });
  std::optional<Operator> described =
      isOneOp ? describeOperator(&only, 0) : std::nullopt;
  bool isKnown = described && described->isCommutative();
  // A combiner with no op to carry the liberty picks any one of its values.
  if (llvm::hasSingleElement(body))
    stop("a reduction gives any one of its values");
  llvm::SaveAndRestore outer(combinerLiberties,
                             isKnown ? mayReorder : isInCombiner);
  return translateRegion(combiner, operands);
}

/// Whether each dimension is mapped to threads, and whether any is to blocks.
static std::pair<bool, bool> readMapping(Operation *op) {
  auto mapping = op->getAttrOfType<ArrayAttr>("mapping");
  bool isOnThreads = mapping && !mapping.empty(), isOnBlocks = false;
  for (Attribute entry : mapping ? mapping.getValue() : ArrayRef<Attribute>()) {
    auto dim = dyn_cast<gpu::ParallelLoopDimMappingAttr>(entry);
    gpu::Processor processor =
        dim ? dim.getProcessor() : gpu::Processor::Sequential;
    isOnThreads &= isa<gpu::GPUThreadMappingAttr>(entry) ||
                   (processor >= gpu::Processor::ThreadX &&
                    processor <= gpu::Processor::ThreadZ);
    isOnBlocks |= isa<gpu::GPUBlockMappingAttr>(entry) ||
                  processor <= gpu::Processor::BlockZ;
  }
  return {isOnThreads, isOnBlocks};
}

bool Translator::translateParallel(Operation *op) {
  auto loop = cast<LoopLikeOpInterface>(op);
  auto reduce = dyn_cast<scf::ReduceOp>(op->getRegion(0).front().back());
  if (!reduce && op->getNumResults())
    return false;
  auto getAll = [&](ArrayRef<OpFoldResult> bounds) {
    return llvm::map_to_vector<4>(bounds,
                                  [&](auto each) { return getIndex(each); });
  };
  Registers lowers = getAll(*loop.getLoopLowerBounds()),
            uppers = getAll(*loop.getLoopUpperBounds()),
            steps = getAll(*loop.getLoopSteps());
  SmallVector<Value> counters = *loop.getLoopInductionVars();
  Block &body = op->getRegion(0).front();
  auto [isOnThreads, isOnBlocks] = readMapping(op);

  // The iterations of a thread loop meet at its barriers.
  bool meets = op->walk([](gpu::BarrierOp) {
                   return WalkResult::interrupt();
                 }).wasInterrupted();
  if (meets && isOnThreads && !isInThreads && counters.size() <= 3 &&
      op->getNumResults() == 0) {
    Registers sizes(3, index(1));
    for (size_t dim : llvm::seq(counters.size()))
      sizes[dim] = compute(Meaning::CeilDivideS,
                           compute(Meaning::Subtract, uppers[dim], lowers[dim]),
                           steps[dim]);
    emitThreads(sizes, [&](ArrayRef<Register> ids) {
      for (auto [dim, counter] : llvm::enumerate(counters))
        values[counter] = {compute(
            Meaning::Add, compute(Meaning::Multiply, ids[dim], steps[dim]),
            lowers[dim])};
      translateBlock(body);
    });
    return true;
  }

  LoopKind kind = isOnBlocks               ? LoopKind::MappedToBlocks
                  : op->hasAttr("mapping") ? LoopKind::MappedToThreads
                                           : LoopKind::Parallel;
  std::function<Registers(size_t, ArrayRef<Register>)> writeFrom =
      [&](size_t dim, ArrayRef<Register> sofar) -> Registers {
    if (dim < counters.size())
      return emitFor(kind, lowers[dim], uppers[dim], steps[dim], sofar,
                     [&](Register counter, ArrayRef<Register> carried) {
                       values[counters[dim]] = {counter};
                       return writeFrom(dim + 1, carried);
                     });
    translateBlock(body);
    Registers next;
    for (size_t number : llvm::seq(op->getNumResults())) {
      Registers added = get(reduce.getOperand(number));
      Registers operands(sofar.slice(next.size(), added.size()));
      operands.append(added);
      next.append(combine(reduce.getReductions()[number], operands));
    }
    return next;
  };
  bind(op->getResults(),
       writeFrom(0, get(op->getOperands().take_back(op->getNumResults()))));
  return true;
}

bool Translator::translateControl(Operation *op) {
  return TypeSwitch<Operation *, bool>(op)
      .Case<scf::ParallelOp, scf::ForallOp>(
          [&](Operation *) { return translateParallel(op); })
      .Case([&](scf::ForOp loop) {
        if (loop.getUnsignedCmp())
          return false;
        bind(loop.getResults(),
             emitFor(LoopKind::Sequential, getOne(loop.getLowerBound()),
                     getOne(loop.getUpperBound()), getOne(loop.getStep()),
                     get(ValueRange(loop.getInitArgs())),
                     [&](Register counter, ArrayRef<Register> carried) {
                       values[loop.getInductionVar()] = {counter};
                       bind(loop.getRegionIterArgs(), carried);
                       return translateBlock(*loop.getBody());
                     }));
        return true;
      })
      .Case([&](scf::IfOp branch) {
        Register condition = getOne(branch.getCondition());
        Registers first, second;
        emitIf(
            condition, [&] { first = translateBlock(*branch.thenBlock()); },
            [&] {
              if (branch.elseBlock())
                second = translateBlock(*branch.elseBlock());
            });
        Registers joined;
        for (Type type : op->getResultTypes())
          for (size_t left = countRegisters(type); left != 0; --left)
            joined.push_back(select(type, condition, first[joined.size()],
                                    second[joined.size()]));
        bind(op->getResults(), joined);
        return true;
      })
      .Case([&](scf::WhileOp loop) {
        Registers first = get(ValueRange(loop.getInits()));
        Registers carried = allocate(first.size());
        size_t start = emit(Code::Move, first, carried) + 1;
        Registers tested = translateRegion(loop.getBefore(), carried);
        size_t test = emit(Code::Jump, tested.front());
        ArrayRef<Register> passed = ArrayRef(tested).drop_front();
        emit(Code::Move, translateRegion(loop.getAfter(), passed), carried);
        program.instructions[emit(Code::Jump)].target = start;
        program.instructions[test].target = program.instructions.size();
        bind(op->getResults(), passed);
        return true;
      })
      .Case<scf::ExecuteRegionOp, memref::AllocaScopeOp>([&](Operation *) {
        bind(op->getResults(), translateRegion(op->getRegion(0), {}));
        return true;
      })
      .Case([&](func::CallOp call) {
        auto callee = SymbolTable::lookupNearestSymbolFrom<func::FuncOp>(
            op, call.getCalleeAttr());
        if (!callee || callee.isExternal() ||
            llvm::is_contained(callStack, callee))
          return false;
        callStack.push_back(callee);
        bind(op->getResults(),
             translateRegion(callee.getBody(), get(op->getOperands())));
        callStack.pop_back();
        return true;
      })
      .Case([&](cf::AssertOp assertion) {
        emit(Code::Assert, getOne(assertion.getArg()));
        return true;
      })
      .Default(false);
}
