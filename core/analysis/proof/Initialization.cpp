//===- Initialization.cpp - Whether what a kernel reads was written -------===//

#include "core/analysis/proof/Initialization.h"
#include "core/analysis/facts/Buffers.h"
#include "core/analysis/facts/ByteAddress.h"
#include "core/analysis/proof/AnyLaunch.h"
#include "core/analysis/proof/Conflicts.h"
#include "core/analysis/proof/Needs.h"
#include "core/analysis/proof/Witnesses.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "llvm/Support/FormatVariadic.h"

using namespace loopmap;

/// Whether the launch around a nest touches no memory but in that nest.
static bool isAllOfLaunch(const Kernel &kernel) {
  gpu::LaunchOp launch = kernel.getLaunch();
  return launch && llvm::all_of(launch.getBody().getOps(), [&](Operation &op) {
           return &op == kernel.getRoot() || isMemoryEffectFree(&op) ||
                  isa<memref::AllocOp, memref::AllocaOp, memref::DeallocOp>(op);
         });
}

bool InitializationProof::startsUnwritten(Value origin) const {
  BufferKind kind = getBufferKind(origin);
  if (kind == BufferKind::Argument || kind == BufferKind::Unknown ||
      (kind == BufferKind::Global && !isWorkgroupMemory(origin.getType())))
    return false;
  Operation *maker = origin.getDefiningOp();
  if (kind == BufferKind::Allocation && kernel.getRoot()->isAncestor(maker))
    return true;
  if (kernel.getNest() && !isAllOfLaunch(kernel))
    return false;
  if (kind == BufferKind::Allocation)
    return kernel.getLaunch()->isAncestor(maker);
  return isWholeKernel ||
         (kind != BufferKind::Global && kind != BufferKind::DynamicShared);
}

bool loopmap::usesWhatItReads(const Access &access) {
  return access.reads &&
         !isa<memref::CopyOp, LLVM::MemcpyOp, LLVM::MemmoveOp>(access.op);
}

static bool isOnMemref(const Access &access) {
  return access.buffer && isa<BaseMemRefType>(access.buffer.getType());
}

InitializationProof::InitializationProof(Kernel &kernel, bool isWholeKernel)
    : kernel(kernel), vars(kernel.model.vars), isWholeKernel(isWholeKernel),
      runsInStep(llvm::none_of(kernel.syncOps, [](const SyncOp &sync) {
        return sync.mayHang() || sync.meetsOtherOps;
      })) {
  if (kernel.onlyWrapsNest())
    return;
  llvm::SmallSetVector<Operation *, 2> nests;
  if (kernel.holdsNests())
    for (const Access &access : kernel.getAllAccesses())
      if (Operation *nest = kernel.getInnerNest(access.op))
        nests.insert(nest);
  for (Operation *nest : nests)
    collectAccesses(kernel.model, nest, ofNests);
  for (const Access &access :
       llvm::concat<const Access>(kernel.accesses, ofNests)) {
    accesses.push_back(&access);
    if (!access.reads || !isOnMemref(access))
      continue;
    // A mapped loop answers for its own allocations.
    Operation *nest = kernel.getInnerNest(access.op);
    if (llvm::any_of(findOrigins(access.buffer), [&](Value origin) {
          return startsUnwritten(origin) &&
                 !(nest && isAllocation(origin) &&
                   nest->isAncestor(origin.getDefiningOp()));
        }))
      open.push_back(&access);
  }
}

//===----------------------------------------------------------------------===//
// Where accesses go
//===----------------------------------------------------------------------===//

/// Empty if it is not known.
SmallVector<InitializationProof::Target, 1>
InitializationProof::findTargets(const Access &access) {
  if (!access.isLocated())
    return {};
  const Place &place = access.resolved;
  Target common{&access};
  access.collectConditions(common.conditions);
  SmallVector<Target, 1> targets;
  SmallVector<ByteAddress, 1> addresses = getByteAddresses(kernel.model, place);
  for (const ByteAddress &address : addresses) {
    Target &target = targets.emplace_back(common);
    target.origin = address.origin;
    target.byte = address.offset;
    target.bytes = *getElementBytes(cast<ShapedType>(place.memref.getType()));
    if (addresses.size() > 1)
      vars.splitCondition(address.condition, target.conditions);
  }
  if (!place.isFlat && getBufferKind(place.memref) != BufferKind::Unknown) {
    targets.resize(1, common);
    targets.front().origin = place.memref;
    targets.front().subscripts = place.subscripts;
    // A memref of rank 0 has one element.
    if (place.subscripts.empty())
      targets.front().subscripts = {0};
  }
  // A loop may hand on what an earlier iteration has allocated.
  if (getBufferKind(access.buffer) == BufferKind::Unknown &&
      llvm::any_of(targets, [&](const Target &target) {
        Operation *maker = Value(target.origin).getDefiningOp();
        auto loop = isAllocation(target.origin)
                        ? maker->getParentOfType<LoopLikeOpInterface>()
                        : nullptr;
        return loop && kernel.getRoot()->isAncestor(loop) &&
               !isParallelLoop(loop);
      }))
    return {};
  return targets;
}

ArrayRef<InitializationProof::Target>
InitializationProof::getWrites(Value origin) {
  for (const auto &[known, targets] : writes)
    if (isSameBuffer(known, origin))
      return targets;
  std::vector<Target> &found =
      writes.emplace_back(origin, std::vector<Target>()).second;
  for (const Access *access : accesses)
    if (access->writes && access->isExact && !access->isAtomic &&
        isOnMemref(*access) && !isa<memref::DeallocOp>(access->op) &&
        mayAlias(access->buffer, origin, ArgumentAliasing::None))
      for (Target &target : findTargets(*access))
        if (isSameBuffer(target.origin, origin))
          found.push_back(std::move(target));
  return found;
}

InitializationProof::Reader InitializationProof::makeReader(Target target) {
  Reader reader{std::move(target)};
  SmallVector<Linear, 0> &conditions = reader.conditions;
  if (reader.byte)
    reader.byteInElement =
        kernel.model.addElementCounter(reader.bytes, conditions);
  auto type = cast<MemRefType>(reader.origin.getType());
  for (auto [dim, index] :
       llvm::enumerate(ArrayRef(reader.subscripts).take_front(type.getRank())))
    conditions.append(
        {index, kernel.model.getSize(reader.origin, dim) - 1 - index});
  if (int64_t size = getSizeInBytes(type).value_or(0);
      size != 0 && reader.subscripts.empty())
    conditions.append({*reader.byte, -*reader.byte + (size - reader.bytes)});
  llvm::erase_if(conditions, [&](const Linear &condition) {
    return vars.getRange(condition).lo >= 0;
  });
  return reader;
}

/// Empty if it is not known where it goes.
SmallVector<InitializationProof::Reader, 1>
InitializationProof::findReaders(const Access &read) {
  return llvm::map_to_vector<1>(findTargets(read), [&](const Target &target) {
    return makeReader(target);
  });
}

/// All are zero where `write` touches what `read` does. It may add a counter.
std::optional<SmallVector<Linear>>
InitializationProof::getGaps(const Target &write, const Reader &read,
                             SmallVectorImpl<Var> &counters) {
  SmallVector<Linear> gaps;
  if (!write.subscripts.empty() && !read.subscripts.empty()) {
    for (auto [written, wanted] : llvm::zip(write.subscripts, read.subscripts))
      gaps.push_back(written - wanted);
    return gaps;
  }
  if (!write.byte || !read.byte)
    return std::nullopt;
  Linear &gap = gaps.emplace_back(*write.byte - *read.byte);
  if (write.bytes == read.bytes)
    return gaps;
  SmallVector<Linear> none;
  Linear byte = kernel.model.addElementCounter(write.bytes, none);
  for (const Linear::Term &term : byte.getTerms())
    counters.push_back(term.var);
  gap.add(byte - read.byteInElement);
  return gaps;
}

//===----------------------------------------------------------------------===//
// Answers
//===----------------------------------------------------------------------===//

/// Whether any op of the block at `point` may ever write what `read` reads
/// there.
bool InitializationProof::mayBeWritten(const Reader &read, Valuation &point) {
  Reader pinned = read;
  bool isKnown = true;
  auto pin = [&](Linear &form) {
    std::optional<int64_t> value = point.getValue(form);
    isKnown &= value.has_value();
    form = value.value_or(0);
  };
  llvm::for_each(pinned.subscripts, pin);
  pin(pinned.byteInElement);
  if (pinned.byte)
    pin(*pinned.byte);
  SmallVector<Linear> inBlock;
  for (const Scope *scope = read.access->scope; scope; scope = scope->parent)
    for (auto [dim, counter] : llvm::enumerate(scope->counters))
      if (Linear own = Linear::of(counter.var), gap = own;
          kernel.getProcessor(*scope, dim).isBlock()) {
        pin(gap);
        inBlock.append({own - gap, gap - own});
      }
  return !isKnown || llvm::any_of(accesses, [&](const Access *access) {
    if (!access->writes || isa<memref::DeallocOp>(access->op) ||
        !mayAlias(access->buffer, read.origin, ArgumentAliasing::None))
      return false;
    SmallVector<Target, 1> targets = findTargets(*access);
    return targets.empty() || llvm::any_of(targets, [&](const Target &write) {
             SmallVector<Var> counters;
             auto gaps = getGaps(write, pinned, counters);
             if (!gaps)
               return true;
             SmallVector<Linear> conditions;
             if (llvm::none_of(kernel.syncOps, [&](const SyncOp &sync) {
                   return sync.op == access->op && sync.multicast;
                 }))
               conditions = inBlock;
             conditions.append(write.conditions);
             for (const Linear &gap : *gaps)
               conditions.append({gap, -gap});
             Budget budget;
             return solve(vars, conditions, budget).verdict != Verdict::Absent;
           });
  });
}

std::optional<InitializationProof::Fault>
InitializationProof::findFault(const ValueNames &names) {
  constexpr size_t maxTries = 8;
  for (const Access *read : ArrayRef(open).take_front(maxTries)) {
    SmallVector<Reader, 1> readers = findReaders(*read);
    if (readers.size() != 1 || !read->isExact || !usesWhatItReads(*read))
      continue;
    const Reader &reader = readers.front();
    // A read that takes a special size is the caller's to avoid.
    SmallVector<Linear, 0> rest = reader.conditions;
    SmallVector<Linear, 2> related = read->resolved.subscripts;
    takeRelated(vars, rest, related);
    SmallVector<Var> symbols = vars.collectVars(related);
    llvm::erase_if(symbols, [&](Var var) {
      return vars[var].kind != VarInfo::Kind::Symbol;
    });
    // The size of the launch may say which threads read, but not what.
    SmallVector<Var> inSubscripts = vars.collectVars(read->resolved.subscripts);
    if (llvm::any_of(symbols, [&](Var var) {
          return !vars[var].isLaunchSize ||
                 llvm::is_contained(inSubscripts, var);
        }))
      continue;
    Budget budget;
    FaultQuery query = getQuery(reader, /*triesAll=*/true);
    Solution solution = solve(vars, query.fault, budget);
    if (!symbols.empty())
      solution = solveForAnyLaunch(kernel, query, std::move(solution), budget);
    Valuation point = solution.getValuation(vars);
    if (solution.verdict != Verdict::Found || mayBeWritten(reader, point))
      continue;
    std::string worker = getWorkerAt(kernel, *read->scope, point, names).str();
    return Fault{read->op,
                 llvm::formatv("{0} reads {1}, which nothing has written{2}",
                               worker.empty() ? "the kernel" : worker,
                               describeElement(read->resolved, point, names),
                               describeSymbols(kernel.model, solution, names))};
  }
  return std::nullopt;
}

UnknownReason InitializationProof::explain(Budget budget) {
  UnknownReason reason;
  OpenQuestions questions(kernel, budget, reason);
  for (const Access *read : open) {
    UnknownReason own{.cause = UnknownCause::MaybeUnwritten,
                      .op = read->op,
                      .value = read->buffer,
                      .awaitsSolver = !budget.isFull()};
    SmallVector<Reader, 1> readers = findReaders(*read);
    if (readers.empty())
      questions.add(read->isLocated() ? own
                                      : explainUnknownBuffers(*read, *read));
    for (const Reader &reader : readers)
      if (startsUnwritten(reader.origin))
        questions.add(own, getQuery(reader, /*triesAll=*/false));
    if (reason.isFinal())
      break;
  }
  return reason;
}
