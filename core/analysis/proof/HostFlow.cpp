//===- HostFlow.cpp - The host's use of memory and streams ----------------===//

#include "core/analysis/proof/HostFlow.h"
#include "core/analysis/facts/Buffers.h"
#include "core/analysis/facts/MemoryTypes.h"
#include "core/analysis/facts/Views.h"
#include "core/analysis/proof/HostWalk.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace loopmap;

using enum FunctionSummary::Use;

SmallVector<Value, 2> HostWalk::resolve(Value memref) {
  SmallVector<Value, 2> origins;
  for (Value origin : findOrigins(memref)) {
    if (auto global = origin.getDefiningOp<memref::GetGlobalOp>())
      origins.push_back(
          globals.try_emplace(global.getNameAttr(), origin).first->second);
    else
      origins.append(
          returnedArguments.lookup_or(origin, SmallVector<Value, 2>{origin}));
  }
  return origins;
}

/// Whether `memref` has all elements of the buffers that it resolves to.
bool HostWalk::isWhole(Value memref) {
  return isWholeBuffer(memref) &&
         llvm::none_of(findOrigins(memref), [&](Value origin) {
           return returnedParts.contains(origin);
         });
}

HostBuffer &HostWalk::getBuffer(Value origin) {
  auto [entry, isNew] = buffers.try_emplace(origin.getAsOpaquePointer());
  HostBuffer &buffer = entry->second;
  if (!isNew)
    return buffer;
  if (auto alloc = origin.getDefiningOp<gpu::AllocOp>())
    buffer.home = alloc.getHostShared() ? Home::Both : Home::Device;
  else if (getSpace(origin.getType()) == Space::Generic &&
           (isAllocation(origin) ||
            (getBufferKind(origin) == BufferKind::Global &&
             !flows.program.registersElsewhere(function))))
    buffer.home = Home::Host;
  return buffer;
}

void HostWalk::report(HostFault fault) {
  if (!isSilent && sightings[getFaultKey(fault)]++ == 0)
    faults.push_back(fault);
}

void HostWalk::checkHome(Operation *op, const HostTouch &touch,
                         ArrayRef<Value> origins) {
  auto areAll = [&](Home home) {
    return llvm::all_of(origins, [&](Value origin) {
      const HostBuffer &buffer = getBuffer(origin);
      // Code that is not in sight may have registered a public global.
      memref::GlobalOp global =
          summary.mayWaitForAll ? findGlobal(origin) : nullptr;
      bool isShared = buffer.isShared || (global && !global.isPrivate());
      return buffer.home == home && !(home == Home::Host && isShared);
    });
  };
  Operation *source = origins.front().getDefiningOp();
  // The lowering of a nest copies a constant to the device.
  bool isCopied = !touch.has(InLaunch) &&
                  isa_and_present<memref::GetGlobalOp>(source) &&
                  !needsHostsGlobal(source);
  if (touch.has(InLaunch | InNest) && isInProgramOrder && !isCopied &&
      areAll(Home::Host))
    report({HostFault::HostMemory, op, touch.memref, touch.use, source});
  if (touch.has(OnHost) && areAll(Home::Device))
    report({HostFault::DeviceMemory, op, touch.memref, touch.use, source, false,
            mayBeMapped});
}

void HostWalk::checkOrder(Operation *op, const HostTouch &touch,
                          HostBuffer &buffer, const Streams::Clock &before) {
  if (!touch.has(Surely))
    return;
  if (buffer.freedBy && isOpen(buffer.freedIn))
    return report(
        {HostFault::UseAfterFree, op, touch.memref, touch.use, buffer.freedBy});
  llvm::erase_if(buffer.unfinished, [&](const UnfinishedTouch &each) {
    return streams.isFinished(each.work);
  });
  for (const UnfinishedTouch &other : llvm::reverse(buffer.unfinished)) {
    // Two branches that do not hold each other may exclude each other.
    if (before.holds(other.work) ||
        (!touch.writes() && !other.touch.writes()) ||
        (!isOpen(other.branch) && branches.back() > other.branch))
      continue;
    if (coversBuffer(touch) || coversBuffer(other.touch) ||
        (!other.isOfOtherTurn &&
         shareElement(model, other.op, other.touch, op, touch)))
      return report({HostFault::MissingWait, op, touch.memref, touch.use,
                     other.op, other.touch.writes(),
                     streams.isOrderedByStream(
                         other.work, before, isa<gpu::AsyncOpInterface>(op))});
  }
}

void HostWalk::record(Operation *op, const HostTouch &touch, Value origin,
                      std::optional<Streams::Work> work) {
  HostBuffer &buffer = getBuffer(origin);
  if (touch.has(Frees)) {
    // What both sides of an scf.if free is freed after it.
    bool isSecondSide = buffer.freedBy && !isOpen(buffer.freedIn) &&
                        isa<scf::IfOp>(op->getParentOp()) &&
                        buffer.freedBy->getParentOp() == op->getParentOp() &&
                        buffer.freedBy->getBlock() != op->getBlock();
    if (!buffer.freedBy || !isOpen(buffer.freedIn)) {
      buffer.freedBy = op;
      buffer.freedIn = branches.end()[isSecondSide ? -2 : -1];
    }
  } else if (work &&
             touch.has(isa<CallOpInterface>(op) ? StillReads | StillWrites
                                                : Reads | Writes)) {
    constexpr size_t maxUnfinished = 16;
    if (buffer.unfinished.size() == maxUnfinished)
      buffer.unfinished.erase(buffer.unfinished.begin());
    HostTouch lasting = touch;
    if (isa<CallOpInterface>(op))
      lasting.use = touch.has(StillWrites) ? Writes : Reads;
    buffer.unfinished.push_back({op, lasting, *work, branches.back()});
    if (loopDepth != 0)
      touchedInLoop.push_back(&buffer);
  }
}

void HostWalk::apply(Operation *op, ArrayRef<HostTouch> touches) {
  Streams::Clock before = streams.getClock(op->getOperands());
  bool givesToken = llvm::any_of(op->getResultTypes(), isAsyncToken);
  SmallVector<std::pair<const HostTouch *, Value>, 2> certain;
  for (const HostTouch &touch : touches) {
    SmallVector<Value, 2> origins = resolve(touch.memref);
    checkHome(op, touch, origins);
    for (Value origin : origins) {
      HostBuffer &buffer = getBuffer(origin);
      int32_t use = touch.use & ~(StillReads | StillWrites);
      if (isConditional() || origins.size() != 1)
        use &= ~(Surely | OnHost | Frees);
      // A caller may give such a loop no iterations.
      if (mayBeSkipped)
        use &= ~Frees;
      if (!isWhole(touch.memref))
        use &= ~Wholly;
      use &= ~(mayBeMapped ? OnHost : 0) &
             ~(buffer.isShared || !isInProgramOrder ? InLaunch | InNest : 0);
      if (origin.getParentBlock() == &function.front() &&
          isa<BlockArgument>(origin))
        summary.uses[cast<BlockArgument>(origin).getArgNumber()] |= use;
      buffer.isShared = !isa<gpu::HostUnregisterOp>(op) &&
                        (buffer.isShared || touch.has(Shares));
    }
    if (origins.size() == 1) {
      checkOrder(op, touch, getBuffer(origins.front()), before);
      certain.emplace_back(&touch, origins.front());
    }
  }

  if (!givesToken)
    streams.finish(before);
  std::optional<Streams::Work> work;
  if (givesToken || llvm::any_of(touches, [](const HostTouch &touch) {
        return touch.has(StillReads | StillWrites);
      }))
    work = streams.start(op, std::move(before));
  for (auto [touch, origin] : certain)
    record(op, *touch, origin, work);
}

void HostWalk::visitCall(Operation *call) {
  const FunctionSummary *callee = findSummary(call);
  if (callee ? callee->mayWaitForAll : !isPrinterCall(call)) {
    streams.finishAll();
    summary.mayWaitForAll = true;
  }
  apply(call, findOwnTouches(call, findSummary));
  if (!callee || callee->results.size() != call->getNumResults())
    return;
  for (auto [result, source] : llvm::zip(call->getResults(), callee->results)) {
    if (!isa<BaseMemRefType>(result.getType()))
      continue;
    unsigned number = source - FunctionSummary::firstArgument;
    if (number >= call->getNumOperands()) {
      getBuffer(result) = {Home(source)};
      continue;
    }
    returnedArguments[result] = resolve(call->getOperand(number));
    ArrayRef<ValueSource> sources = flows.program.summarize(call).results;
    if (sources.empty() || !sources[result.getResultNumber()].isWhole ||
        !isWhole(call->getOperand(number)))
      returnedParts.insert(result);
  }
}

void HostWalk::visitReturn(Operation *op) {
  bool isOnlyReturn = ++returnCount == 1;
  summary.results.assign(op->getNumOperands(), int32_t(Home::Unknown));
  for (auto [value, source] : llvm::zip(op->getOperands(), summary.results)) {
    SmallVector<Value, 2> origins;
    if (isa<BaseMemRefType>(value.getType()))
      origins = resolve(value);
    if (origins.size() != 1)
      continue;
    Value origin = origins.front();
    HostBuffer &buffer = getBuffer(origin);
    if (buffer.freedBy && isOpen(buffer.freedIn))
      report({HostFault::UseAfterFree, op, value, 0, buffer.freedBy});
    if (!isOnlyReturn || getBufferKind(origin) == BufferKind::Global)
      continue;
    source = getBufferKind(origin) == BufferKind::Argument
                 ? FunctionSummary::firstArgument +
                       int32_t(cast<BlockArgument>(origin).getArgNumber())
                 : int32_t(buffer.home == Home::Host && buffer.isShared
                               ? Home::Both
                               : buffer.home);
  }
  if (isConditional())
    return;
  for (auto [argument, use] : llvm::zip(function.getArguments(), summary.uses))
    if (isa<BaseMemRefType>(argument.getType()))
      for (const UnfinishedTouch &each : getBuffer(argument).unfinished)
        if (!streams.isFinished(each.work) && each.branch == 0)
          use |= each.touch.writes() ? StillWrites : StillReads;
}

void HostWalk::run() {
  summary.uses.resize(function.front().getNumArguments());
  visitRegion(function.getFunctionBody());
  // Those of a gpu.func go on with its attributions.
  summary.uses.resize(function.getNumArguments());
}

const FunctionSummary *HostFlows::summarize(Operation *function) {
  constexpr unsigned maxDepth = 32;
  if (!function || depth == maxDepth)
    return nullptr;
  // A function that calls itself finds its entry empty.
  auto [entry, isNew] = summaries.try_emplace(function);
  if (isNew && hasBody(function)) {
    llvm::SaveAndRestore deeper(depth, depth + 1);
    DenseSet<Operation *> nests;
    HostWalk walk(*this, cast<FunctionOpInterface>(function), nests);
    walk.run();
    entry->second = std::move(walk.summary);
  } else if (const LinkedFunction *linked =
                 isNew ? program.findLinked(function) : nullptr) {
    entry->second = linked->host;
  }
  return entry->second ? &*entry->second : nullptr;
}

std::vector<HostFault>
HostFlows::findFaults(Operation *function, const DenseSet<Operation *> &nests) {
  HostWalk walk(*this, cast<FunctionOpInterface>(function), nests);
  walk.run();
  return std::move(walk.faults);
}
