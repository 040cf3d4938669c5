//===- BlockMemory.cpp - The buffers that a replay follows ----------------===//

#include "core/analysis/facts/Buffers.h"
#include "core/analysis/proof/Conflicts.h"
#include "core/analysis/replay/BlockProgram.h"

#include "llvm/ADT/SetVector.h"

using namespace loopmap;

/// Whether two runs of one block may touch one element through `a` and `b`.
static bool mayMeetInBlock(Kernel &kernel, const Access &a, const Access &b) {
  IndexModel &model = kernel.model;
  unsigned depth = model.getScope(kernel.getRoot()->getBlock()).depth;
  BufferRelation relation = relateBuffers(model, a, b, depth);
  if (relation != BufferRelation::Comparable)
    return relation == BufferRelation::Unknown;
  SmallVector<Var> blocks, others;
  for (const Scope *scope = a.scope; scope->depth > depth;
       scope = scope->parent)
    for (auto [dim, counter] : llvm::enumerate(scope->counters))
      (kernel.getProcessor(*scope, dim).isBlock() ? blocks : others)
          .push_back(counter.var);
  TwoRuns runs(model, depth, blocks);
  runs.requireMeeting(a, b);
  if (&a == &b) {
    Linear isLater = -1;
    for (Var var : others)
      isLater = model.vars.max(isLater, runs.getChange(Linear::of(var)) - 1);
    runs.require(isLater);
  }
  Budget budget;
  return runs.solve(budget).verdict != Verdict::Absent;
}

/// The proof of races takes an async access to global memory to happen at its
/// op. That is right if it has ended before any rival begins.
void BlockProgram::findGlobalRivals() {
  for (const Access &async : kernel.accesses)
    if (async.isAsync() && !async.isWorkgroup())
      for (const Access &other : kernel.accesses)
        if ((async.writes || other.writes) && other.buffer &&
            !other.isWorkgroup() && mayMeetInBlock(kernel, async, other))
          globalRivals.insert({&async, &other});
}

static bool isMadeIn(const Kernel &kernel, Value origin) {
  return getBufferKind(origin) == BufferKind::Allocation &&
         kernel.getRoot()->isAncestor(origin.getDefiningOp());
}

/// `origin` is null for all of global memory.
unsigned BlockProgram::addBuffer(const Access &access, Value origin,
                                 Buffer::Kind kind) {
  auto *buffer = llvm::find_if(buffers, [&](const Buffer &known) {
    return known.origin == origin ||
           (origin && known.origin && isSameBuffer(known.origin, origin));
  });
  if (buffer == buffers.end()) {
    buffers.push_back({origin, kind, 1});
    buffer = &buffers.back();
  }
  if (!origin)
    return buffer - buffers.begin();
  // An empty global stands for dynamic workgroup memory.
  int64_t bytes = getSizeInBytes(origin.getType()).value_or(0);
  buffer->bytes = bytes == 0 ? maxBufferBytes : std::min(bytes, maxBufferBytes);
  BufferKind source = getBufferKind(origin);
  bool isOwn = isMadeIn(kernel, origin);
  if (source == BufferKind::Unknown && !obstacle)
    obstacle = {UnknownCause::UnknownMemory, access.op, access.buffer};
  if (kind == Buffer::Kind::Workgroup && isOwn && !kernel.getNest() &&
      !obstacle)
    obstacle = {UnknownCause::SharedByWhom, access.op, origin};
  return buffer - buffers.begin();
}

/// Also lists the ops that touch them.
bool BlockProgram::addBuffers(SmallVectorImpl<Operation *> &ops) {
  DenseSet<const Access *> rivals;
  llvm::SmallSetVector<Value, 8> others;
  for (auto [async, other] : globalRivals)
    rivals.insert_range(std::array{async, other});
  for (const Access &access : kernel.accesses) {
    if (!access.buffer && !obstacle)
      obstacle = explainUnknownBuffers(access, access);
    if (!access.buffer || !isa<BaseMemRefType>(access.buffer.getType()) ||
        isa<memref::DeallocOp>(access.op))
      continue;
    SmallVector<Value, 2> origins = findOrigins(access.buffer);
    Buffer::Kind kind = Buffer::Kind::Global;
    if (access.isWorkgroup())
      kind = Buffer::Kind::Workgroup;
    else if (llvm::all_of(origins, [&](Value origin) {
               return isMadeIn(kernel, origin) ||
                      getBufferKind(origin) == BufferKind::PrivateAttribution;
             }))
      kind = Buffer::Kind::Private;
    if (kind == Buffer::Kind::Global) {
      others.insert(access.buffer);
      if (!rivals.contains(&access))
        continue;
      origins = {Value()};
    }
    auto &numbers = buffersOfAccess[&access];
    for (Value origin : origins)
      if (unsigned number = addBuffer(access, origin, kind);
          !llvm::is_contained(numbers, number))
        numbers.push_back(number);
    accessesOfOp[access.op].push_back(&access);
    ops.push_back(access.op);
  }
  // Each byte of the block's memory must have only one name.
  for (const Buffer &buffer : buffers) {
    if (!buffer.origin)
      continue;
    for (Value other : others)
      if (!obstacle && mayAlias(buffer.origin, other, ArgumentAliasing::None))
        obstacle = {UnknownCause::MayOverlap, ops.front(), buffer.origin,
                    other};
    others.insert(buffer.origin);
  }
  return !obstacle;
}

void BlockProgram::settleBuffers(Operation *firstOp) {
  for (Buffer &buffer : buffers) {
    constexpr int64_t maxPrivateBytes = 1 << 20;
    buffer.isTooLarge = buffer.kind == Buffer::Kind::Private &&
                        (buffer.bytes == maxBufferBytes ||
                         buffer.bytes * threads > maxPrivateBytes);
    if (buffer.kind == Buffer::Kind::Global || !isAllocation(buffer.origin))
      continue;
    const Scope &home = kernel.model.getScope(buffer.origin.getParentBlock());
    for (const Scope *scope = &home; scope->depth > body->depth;
         scope = scope->parent)
      buffer.isRenewed |= !scope->counters.empty();
    // One that is made outside the loop over threads is not a thread's own.
    if (buffer.kind == Buffer::Kind::Private && !body->holds(home))
      buffer.kind = Buffer::Kind::Workgroup;
    else if (buffer.kind == Buffer::Kind::Workgroup && body->holds(home))
      obstacle = {UnknownCause::SharedByWhom, firstOp, buffer.origin};
  }
}

bool BlockProgram::follows(const Access &read) const {
  auto found = buffersOfAccess.find(&read);
  return !obstacle && found != buffersOfAccess.end() &&
         llvm::all_of(found->second, [&](unsigned number) {
           const Buffer &buffer = buffers[number];
           return buffer.origin && !buffer.isRenewed && !buffer.isTooLarge;
         });
}
