//===- PrecedingWrites.cpp - The writes that give a read its elements -----===//

#include "core/analysis/facts/Buffers.h"
#include "core/analysis/proof/Initialization.h"
#include "core/analysis/proof/Inversion.h"
#include "core/analysis/proof/Phases.h"

using namespace loopmap;

/// Whether a thread may read there what another has written.
bool InitializationProof::isShared(Value origin) const {
  return !kernel.uniformity.isOfThread(origin);
}

static const Scope *findHomeScope(IndexModel &model, Value origin) {
  return isAllocation(origin) ? &model.getScope(origin.getParentBlock())
                              : nullptr;
}

/// Those that may differ from the read's: all inside `kept`, and perhaps the
/// ids of the threads. False if another block or thread would have the element.
bool InitializationProof::collectFreeCounters(const Target &write,
                                              const Scope &kept,
                                              bool freesThreads,
                                              SmallVectorImpl<Var> &counters) {
  const Scope *home = findHomeScope(kernel.model, write.origin);
  for (const Scope *scope = write.access->scope;
       scope && scope != home && kernel.getRoot()->isAncestor(scope->getOp());
       scope = scope->parent) {
    bool isOwn = scope->depth > kept.depth;
    for (auto [dim, counter] : llvm::enumerate(scope->counters)) {
      Processor processor = kernel.getMappedProcessor(*scope, dim);
      if (vars[counter.var].range.isPoint())
        continue;
      if (isOwn && (processor.isBlock() ||
                    (processor.isInBlock() && !isShared(write.origin))))
        return false;
      if (isOwn || (freesThreads && processor.isInBlock()))
        counters.push_back(counter.var);
    }
  }
  for (const Linear &element : write.access->elements)
    for (const Linear::Term &term : element.getTerms())
      counters.push_back(term.var);
  return true;
}

/// What an opaque variable is in the run that has these `values`.
Linear InitializationProof::copyUnknown(Var var, const Scope &kept,
                                        ArrayRef<Var> counters,
                                        const DenseMap<Var, Linear> &values) {
  VarInfo info = vars[var];
  if (!kernel.getNest() && !kernel.holdsNests() && info.value &&
      info.depth <= kept.depth && !any(kernel.uniformity.get(info.value)))
    return Linear::of(var);
  SmallVector<std::pair<Var, Linear>, 0> changed;
  for (Var counter : counters)
    if (vars[counter].depth <= info.depth &&
        values.at(counter) != Linear::of(counter))
      changed.emplace_back(counter, values.at(counter));
  if (changed.empty())
    return Linear::of(var);
  for (const UnknownCopy &known : copies)
    if (known.original == var && known.counters == changed)
      return known.copy;
  copies.push_back({var, changed, Linear::of(vars.add(info))});
  return copies.back().copy;
}

/// The condition that a guessed run of `write` does not give `read` its
/// element. It is in the same iteration of `kept`. With `isPreviousTurn`, it is
/// in an earlier iteration: the last one, or whichever the guess gives.
std::optional<Linear>
InitializationProof::getMiss(const Target &write, const Reader &read,
                             const Scope &kept, bool freesThreads,
                             std::optional<bool> isPreviousTurn) {
  const Scope &shared = isPreviousTurn ? *kept.parent : kept;
  SmallVector<Var> counters;
  if (!collectFreeCounters(write, shared, freesThreads, counters))
    return std::nullopt;
  // The read may have the same counters, so the write gets others.
  DenseMap<Var, Linear> renamed;
  SmallVector<Var> unknowns;
  for (Var counter : counters) {
    unknowns.push_back(vars.add(VarInfo(vars[counter])));
    renamed[counter] = Linear::of(unknowns.back());
  }
  auto rewrite = [&](Target target, DenseMap<Var, Linear> replacements) {
    for (Linear &form :
         llvm::concat<Linear>(target.subscripts, target.conditions))
      form = vars.rewrite(form, replacements);
    if (target.byte)
      target.byte = vars.rewrite(*target.byte, replacements);
    return target;
  };
  Target other = rewrite(write, renamed);
  std::optional<SmallVector<Linear>> gaps = getGaps(other, read, unknowns);
  if (!gaps)
    return std::nullopt;
  Var turn = isPreviousTurn ? kept.counters.front().var : 0;
  if (isPreviousTurn && !renamed.contains(turn))
    return std::nullopt;
  if (isPreviousTurn == true)
    gaps->insert(gaps->begin(), renamed[turn] - Linear::of(turn) + 1);
  // A quotient that splits a counter into rows cancels in the address.
  if (other.byte && read.byte && !other.subscripts.empty() &&
      !read.subscripts.empty())
    gaps->push_back(*other.byte - *read.byte);
  DenseMap<Var, Linear> guessed =
      guessCounters(vars, unknowns, *gaps, other.conditions);

  DenseMap<Var, Linear> values;
  SmallVector<Linear> parts;
  for (auto [counter, unknown] : llvm::zip(counters, unknowns)) {
    const Linear &value = values[counter] = guessed[unknown];
    parts.push_back(value);
    if (vars[counter].range.isBounded())
      parts.push_back(-value + vars[counter].range.hi);
  }
  if (isPreviousTurn)
    parts.push_back(Linear::of(turn) - 1 - values[turn]);
  SmallVector<Linear, 0> forms = write.conditions;
  forms.append(write.subscripts);
  forms.push_back(write.byte.value_or(0));
  DenseMap<Var, Linear> replacements = values;
  for (Var var : vars.collectVars(forms))
    if (vars[var].kind == VarInfo::Kind::Opaque)
      replacements[var] = copyUnknown(var, shared, counters, values);
  other = rewrite(write, replacements);
  parts.append(other.conditions);
  if (!other.subscripts.empty() && !read.subscripts.empty()) {
    for (auto [written, wanted] : llvm::zip(other.subscripts, read.subscripts))
      parts.append({written - wanted, wanted - written});
  } else {
    Linear past = *read.byte - *other.byte;
    if (other.bytes != read.bytes)
      past.add(read.byteInElement);
    parts.append(
        {past, -past + (other.bytes == read.bytes ? 0 : other.bytes - 1)});
  }

  Linear miss = -1;
  for (const Linear &part : parts) {
    Interval truth = vars.getRange(part);
    if (truth.hi < 0)
      return std::nullopt;
    if (truth.lo < 0 && !llvm::is_contained(read.conditions, part))
      miss = vars.max(miss, negateCondition(part));
  }
  return miss;
}

static bool comesFirst(const Access &write, const Access &read,
                       const Scope &common) {
  Operation *first = common.block->findAncestorOpInBlock(*write.op),
            *second = common.block->findAncestorOpInBlock(*read.op);
  return first != second && first->isBeforeInBlock(second);
}

/// The fault is that no guess is right. With `triesAll`, there are more
/// guesses: the reader's own thread, and the earlier iterations of its loops.
FaultQuery InitializationProof::getQuery(const Reader &read, bool triesAll) {
  FaultQuery query{read.conditions};
  bool sharesMemory = isShared(read.origin);
  const Scope *home = findHomeScope(kernel.model, read.origin);
  auto add = [&](std::optional<Linear> miss) {
    if (miss && !llvm::is_contained(query.fault, *miss))
      query.fault.push_back(*miss);
    return miss == -1;
  };
  size_t firstMiss = query.fault.size();
  for (const Target &write : getWrites(read.origin)) {
    const Scope &common =
        findCommonScope(*write.access->scope, *read.access->scope);
    bool freesThreads = sharesMemory && runsInStep;
    if (comesFirst(*write.access, *read.access, common) &&
        (add(getMiss(write, read, common, freesThreads)) ||
         (triesAll && freesThreads &&
          add(getMiss(write, read, common, /*freesThreads=*/false)))))
      return {.fault = {-1}};
    for (const Scope *loop = &common;
         triesAll && loop != home &&
         kernel.getRoot()->isProperAncestor(loop->getOp());
         loop = loop->parent)
      if (loop->counters.size() == 1 && loop->counters.front().iv &&
          !isParallelLoop(loop->getOp()))
        for (bool isPreviousTurn : {true, false})
          add(getMiss(write, read, *loop, freesThreads, isPreviousTurn));
  }
  size_t firstFact = query.fault.size();
  SmallVector<Linear> facts;
  kernel.model.collectFacts(read.access->op, facts);
  addRelatedFacts(vars, facts, query.fault);
  query.reach = query.fault;
  query.reach.erase(query.reach.begin() + firstMiss,
                    query.reach.begin() + firstFact);
  return query;
}

bool InitializationProof::isCovered(const Reader &read, Budget &budget) {
  constexpr int64_t stepsPerWrite = 64;
  if (!startsUnwritten(read.origin))
    return true;
  SmallVector<Linear, 0> tried;
  for (bool triesAll : {false, true}) {
    if (!budget.spend(stepsPerWrite * int64_t(getWrites(read.origin).size())))
      return false;
    SmallVector<Linear, 0> fault = getQuery(read, triesAll).fault;
    if (llvm::is_contained(fault, -1) ||
        (fault != tried &&
         solve(vars, fault, budget).verdict == Verdict::Absent))
      return true;
    tried = std::move(fault);
  }
  return false;
}

/// That settles all the reads that follow the same writes, wherever they go.
bool InitializationProof::isWhollyWritten(const Access &read, Budget &budget) {
  Value origin = read.buffer;
  if (getBufferKind(origin) == BufferKind::Unknown ||
      !isa<MemRefType>(origin.getType()))
    return false;
  const Access *last = nullptr;
  const Scope *innermost = nullptr;
  for (const Target &write : getWrites(origin)) {
    const Scope &common = findCommonScope(*write.access->scope, *read.scope);
    if (!comesFirst(*write.access, read, common))
      continue;
    last = write.access;
    if (!innermost || common.depth > innermost->depth)
      innermost = &common;
  }
  if (!last)
    return false;
  // The order of `accesses` is that of the source, save for a launch's nests.
  auto [entry, isNew] = wholeBuffers.try_emplace({origin, last, innermost});
  if (!isNew && !kernel.holdsNests())
    return entry->second;
  Access whole = getWholeAccess(
      kernel.model, innermost->block->findAncestorOpInBlock(*read.op), origin);
  SmallVector<Reader, 1> readers = findReaders(whole);
  return entry->second =
             readers.size() == 1 &&
             solve(vars, getQuery(readers.front(), /*triesAll=*/false).fault,
                   budget)
                     .verdict == Verdict::Absent;
}

void InitializationProof::settle(Budget budget) {
  llvm::erase_if(open, [&](const Access *read) {
    if (budget.isSpent())
      return false;
    if (isWhollyWritten(*read, budget))
      return true;
    SmallVector<Reader, 1> readers = findReaders(*read);
    return !readers.empty() && llvm::all_of(readers, [&](const Reader &reader) {
      return isCovered(reader, budget);
    });
  });
}
