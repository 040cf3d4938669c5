//===- BlockProgram.cpp - What a block does to its own memory, as steps ---===//

#include "core/analysis/replay/BlockProgram.h"
#include "core/analysis/facts/Buffers.h"
#include "core/analysis/facts/ByteAddress.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace loopmap;

bool BlockProgram::isFixed(Var var) const {
  const VarInfo &info = kernel.model.vars[var];
  if (info.isDerived())
    return llvm::all_of(info.operands, [&](const Linear &operand) {
      return llvm::all_of(operand.getTerms(),
                          [&](Linear::Term term) { return isFixed(term.var); });
    });
  if (info.kind != VarInfo::Kind::Opaque)
    return info.depth <= body->depth &&
           !llvm::is_contained(llvm::make_first_range(threadIds), var);
  if (countBlocks() > 1)
    return info.depth < body->depth;
  return info.value && !any(kernel.uniformity.get(info.value)) &&
         info.depth < (kernel.getNest() ? threadDepth : body->depth + 1);
}

int64_t BlockProgram::getCoordinate(unsigned thread, unsigned id) const {
  for (auto [var, size] : ArrayRef(threadIds).take_front(id))
    thread /= size;
  return thread % threadIds[id].second;
}

void BlockProgram::classify(Operand &operand) const {
  const VarTable &vars = kernel.model.vars;
  operand = {operand.form, operand.isCondition};
  // By variable, whether it differs between threads or between elements.
  llvm::SmallDenseMap<Var, bool, 16> varies;
  auto visit = [&](auto &self, const Linear &form) -> bool {
    Linear uniform;
    bool anyVaries = false;
    for (auto [var, factor] : form.getTerms()) {
      if (!varies.contains(var)) {
        bool isThread =
                 llvm::is_contained(llvm::make_first_range(threadIds), var),
             own = isThread || elementCounters.contains(var);
        if (own) {
          (isThread ? operand.usesThread : operand.usesElement) = true;
        } else if (regionOfCounter.contains(var)) {
          operand.usesCounter = true;
        } else if (!vars[var].isDerived() ||
                   llvm::is_contained(parameters, var)) {
          operand.unknowns.push_back(var);
        } else {
          SmallVector<Linear, 3> whole;
          for (const Linear &input : vars[var].operands) {
            if (self(self, input))
              own = true;
            else if (!input.getConstant())
              whole.push_back(input);
          }
          if (own)
            operand.uniformParts.append(whole);
        }
        varies[var] = own;
      }
      if (varies[var])
        anyVaries = true;
      else
        uniform.add(Linear::of(var), factor);
    }
    if (anyVaries && uniform != 0)
      operand.uniformParts.push_back(uniform);
    return anyVaries;
  };
  if (!visit(visit, operand.form))
    operand.uniformParts = {operand.form};
}

BlockProgram::Operand BlockProgram::makeOperand(const Linear &form,
                                                bool isCondition) const {
  Operand operand{form, isCondition};
  classify(operand);
  return operand;
}

Linear BlockProgram::substitute(const Linear &form) const {
  DenseMap<Var, Linear> replacements(substitutions.begin(),
                                     substitutions.end());
  return replacements.empty() ? form
                              : kernel.model.vars.rewrite(form, replacements);
}

BlockProgram::Touch &BlockProgram::addTouch(const Access &access,
                                            unsigned buffer, const Scope &scope,
                                            const Scope &settled) {
  VarTable &vars = kernel.model.vars;
  Touch touch{.access = &access,
              .buffer = buffer,
              .scope = &scope,
              .loops = unsigned(openLoops.size())};
  if (!openLoops.empty() && !regions[openLoops.front()].guards.empty())
    touch.loop = openLoops.front();
  SmallVector<Linear, 0> conditions = access.conditions;
  for (const Scope *each = &scope; each != &settled; each = each->parent)
    conditions.append(each->conditions);
  llvm::erase_if(conditions, [&](const Linear &condition) {
    return vars.getRange(condition).lo >= 0;
  });
  for (const Linear &element : access.elements)
    for (const Linear::Term &term : element.getTerms()) {
      touch.elements.push_back(term.var);
      elementCounters.insert(term.var);
    }

  Value origin = buffers[buffer].origin;
  SmallVector<ByteAddress, 1> addresses;
  if (origin && access.isLocated())
    addresses = getByteAddresses(kernel.model, access.resolved);
  const auto *address = llvm::find_if(addresses, [&](const ByteAddress &each) {
    return isSameBuffer(each.origin, origin);
  });
  if (address != addresses.end()) {
    if (addresses.size() > 1)
      conditions.push_back(address->condition);
    // Elements that lie side by side make one run.
    Linear offset = address->offset;
    touch.length =
        *getElementBytes(cast<ShapedType>(access.resolved.memref.getType()));
    auto lengthens = [&](Var var) {
      return offset.getFactor(var) == touch.length &&
             vars[var].range.hi < maxBufferBytes &&
             !llvm::is_contained(vars.collectVars(conditions), var) &&
             !llvm::is_contained(vars.collectVars(offset.substitute(var, 0)),
                                 var);
    };
    for (Var *var; (var = llvm::find_if(touch.elements, lengthens)) !=
                   touch.elements.end();) {
      offset = offset.substitute(*var, 0);
      touch.length *= vars[*var].range.hi + 1;
      touch.elements.erase(var);
    }
    touch.offset = {offset};
  }
  for (const Linear &condition : conditions)
    touch.guards.push_back({condition, /*isCondition=*/true});
  steps.push_back({Step::Kind::Touch, unsigned(touches.size()), access.op});
  return touches.emplace_back(std::move(touch));
}

/// Bytes that both sides of a branch write are written, whichever is taken.
/// Their touches begin at `first`.
void BlockProgram::addCommonWrites(size_t first, const Scope &taken,
                                   const Scope &passed, const Scope &settled) {
  auto isPlainWrite = [](const Touch &touch, const Scope &side) {
    const Access &access = *touch.access;
    return touch.scope == &side && access.writes && access.isExact &&
           access.conditions.empty() && touch.offset &&
           touch.elements.empty() &&
           getBufferKind(access.buffer) != BufferKind::Unknown;
  };
  for (size_t number = first, end = touches.size(); number != end; ++number) {
    Touch own = touches[number];
    if (isPlainWrite(own, taken) &&
        llvm::any_of(ArrayRef(touches).slice(first, end - first),
                     [&](const Touch &other) {
                       return isPlainWrite(other, passed) &&
                              other.buffer == own.buffer &&
                              other.length == own.length &&
                              other.access->maker == own.access->maker &&
                              other.offset->form == own.offset->form;
                     }))
      addTouch(*own.access, own.buffer, *taken.parent, settled).onlyFills =
          true;
  }
}

unsigned BlockProgram::open(Region region) {
  unsigned number = regions.size();
  if (region.isLoop) {
    steps.push_back({Step::Kind::Start, number, region.op});
    openLoops.push_back(number);
  }
  if (region.counter)
    regionOfCounter[region.counter->var] = number;
  region.test = steps.size();
  steps.push_back({Step::Kind::Test, number, region.op});
  regions.push_back(std::move(region));
  return number;
}

unsigned BlockProgram::openBranch(Operation *op, const Linear &condition) {
  Region region{op};
  SmallVector<Linear> parts;
  kernel.model.vars.splitCondition(condition, parts);
  for (const Linear &part : parts)
    region.guards.push_back({part, /*isCondition=*/true});
  return open(std::move(region));
}

void BlockProgram::close(unsigned region) {
  if (regions[region].isLoop) {
    steps.push_back({Step::Kind::Repeat, region, regions[region].op});
    openLoops.pop_back();
  }
  regions[region].end = steps.size();
}

/// `settled` is the innermost scope whose conditions a step has tested.
void BlockProgram::addRegions(Operation *op, const Scope &settled,
                              bool isUniform) {
  const VarTable &vars = kernel.model.vars;
  SmallVector<const Scope *, 2> scopes;
  for (mlir::Region &region : op->getRegions())
    for (Block &block : region)
      if (busy.contains(&block))
        scopes.push_back(&kernel.model.getScope(&block));
  if (llvm::any_of(scopes, [](const Scope *scope) {
        return scope->counters.size() > 1 ||
               (!scope->counters.empty() && !scope->counters.front().iv);
      })) {
    // Twice is enough for each of its ops to follow each other one.
    if (acting.contains(op) && !obstacle)
      obstacle = {UnknownCause::UnknownTurns, op};
    unsigned region = open({.op = op, .isLoop = true, .last = 1});
    for (const Scope *scope : scopes)
      addBlock(*scope->block, settled, /*isUniform=*/false);
    return close(region);
  }

  size_t firstTouch = touches.size();
  for (const Scope *scope : scopes) {
    bool acts = acting.contains(scope->block);
    Region region{.op = op,
                  .isLoop = !scope->counters.empty(),
                  .isUniform =
                      acts && isUniform && !kernel.uniformity.mayDivert(op)};
    if (region.isLoop) {
      constexpr int64_t maxPlainTurns = 1024;
      region.counter = &scope->counters.front();
      region.last = vars[region.counter->var].range.hi;
      // A size of the block may be its step.
      Linear room = substitute(region.counter->exists);
      if (int64_t step = -room.getFactor(region.counter->var);
          step > 0 && !substitutions.empty())
        if (int64_t most =
                vars.getRange(room.substitute(region.counter->var, 0)).hi;
            most < Interval::infinity)
          region.last =
              std::min(region.last, std::max<int64_t>(most, 0) / step);
      region.isBlurred = !acts && region.last >= maxPlainTurns;
      if (region.isBlurred)
        region.last = 2;
    } else if (!acts) {
      addBlock(*scope->block, settled, /*isUniform=*/false);
      continue;
    }
    if (acts)
      for (const Linear &condition : scope->conditions)
        region.guards.push_back({condition, /*isCondition=*/true});
    // A loop that always runs to its last iteration has places for barriers
    // too.
    bool isWhole =
        isUniform && !region.isBlurred &&
        llvm::all_of(scope->conditions, [&](const Linear &condition) {
          return vars.getRange(condition).lo >= 0;
        });
    unsigned number = open(region);
    addBlock(*scope->block, acts ? *scope : settled,
             region.isUniform || isWhole);
    close(number);
  }
  if (isa<scf::IfOp>(op) && scopes.size() == 2 && !acting.contains(op))
    addCommonWrites(firstTouch, *scopes[0], *scopes[1], settled);
}

/// `block` is the one that a multicast goes to.
void BlockProgram::addOp(Operation *op, const Scope &settled,
                         std::optional<unsigned> block) {
  for (const Access *access : accessesOfOp.lookup(op))
    for (unsigned buffer : buffersOfAccess.at(access))
      if (!buffers[buffer].isTooLarge && block != countBlocks())
        addTouch(*access, buffer, *access->scope, settled).block = block;
  for (const SyncOp *sync : syncsOfOp.lookup(op)) {
    steps.push_back({Step::Kind::Act, unsigned(actions.size()), op});
    actions.push_back({sync,
                       {sync->index},
                       {sync->count},
                       {sync->bytes},
                       {sync->isOdd, /*isCondition=*/true},
                       {block ? *block : sync->block.value_or(-1)}});
  }
}

/// One copy for each bit of its mask. The last stands for all the blocks that
/// the cluster does not have.
void BlockProgram::addMulticast(const SyncOp &sync, const Scope &settled) {
  VarTable &vars = kernel.model.vars;
  for (int64_t block : llvm::seq_inclusive<int64_t>(0, countBlocks())) {
    Linear bits = vars.floorDiv(*sync.multicast, int64_t(1) << block);
    unsigned region = openBranch(
        sync.op, (block == countBlocks() ? bits : vars.mod(bits, 2)) - 1);
    addOp(sync.op, settled, block);
    close(region);
  }
}

void BlockProgram::addBlock(Block &block, const Scope &settled,
                            bool isUniform) {
  for (Operation &op : block) {
    if (!busy.contains(&op))
      continue;
    if (isUniform)
      steps.push_back({Step::Kind::Place, 0, &op});
    auto syncs = syncsOfOp.lookup(&op);
    std::optional<unsigned> predicated;
    if (!syncs.empty() && syncs.front()->condition != 0)
      predicated = openBranch(&op, syncs.front()->condition);
    if (!syncs.empty() && syncs.front()->multicast)
      addMulticast(*syncs.front(), settled);
    else
      addOp(&op, settled, std::nullopt);
    if (predicated)
      close(*predicated);
    addRegions(&op, settled, isUniform);
  }
}

void BlockProgram::forEachOperand(function_ref<void(Operand &)> visit,
                                  const Region *within) {
  for (const Step &step :
       within ? ArrayRef(steps).slice(within->test, within->end - within->test)
              : ArrayRef(steps)) {
    if (step.kind == Step::Kind::Test) {
      llvm::for_each(regions[step.index].guards, visit);
    } else if (step.kind == Step::Kind::Touch) {
      Touch &touch = touches[step.index];
      if (touch.offset)
        visit(*touch.offset);
      llvm::for_each(touch.guards, visit);
    } else if (step.kind == Step::Kind::Act) {
      Action &action = actions[step.index];
      for (Operand *operand : {&action.index, &action.count, &action.bytes,
                               &action.isOdd, &action.block})
        visit(*operand);
    }
  }
}

BlockProgram::BlockProgram(Kernel &kernel, int64_t maxTurns,
                           const SymbolValues &sizes)
    : kernel(kernel), substitutions(sizes.begin(), sizes.end()) {
  findGlobalRivals();
  SmallVector<Operation *> ops;
  if (!addBuffers(ops))
    return;
  size_t firstAction = ops.size();
  bool hasGathers = llvm::any_of(kernel.accesses, [](const Access &access) {
    return access.queue == Access::Queue::Gathers;
  });
  tracksStores = llvm::any_of(kernel.syncOps, [](const SyncOp &sync) {
    return sync.release == SyncOp::Release::AwaitedStores;
  });
  for (const SyncOp &sync : kernel.syncOps) {
    bool awaitsStores = sync.kind == SyncOp::Kind::WaitStores;
    if ((sync.queue == Access::Queue::Gathers && !hasGathers) ||
        (awaitsStores && !tracksStores))
      continue;
    // A wait that leaves some accesses may cover any of the stores.
    hasOtherOrder |= awaitsStores && sync.count != 0;
    syncsOfOp[sync.op].push_back(&sync);
    ops.push_back(sync.op);
  }
  // An op reads before it writes.
  for (auto &[op, accesses] : accessesOfOp)
    llvm::stable_sort(accesses, [](const Access *a, const Access *b) {
      return a->writes < b->writes;
    });
  if (ops.empty() || !findThreads(ops))
    return;

  for (auto [number, first] : llvm::enumerate(ops))
    for (Operation *op = first; op != body->getOp(); op = op->getParentOp()) {
      busy.insert_range(std::array<const void *, 2>{op, op->getBlock()});
      if (number >= firstAction)
        acting.insert_range(std::array<const void *, 2>{op, op->getBlock()});
    }
  // A transfer of known size may be what some of the guessed bytes are for.
  auto hasTransfer = [&](bool guesses) {
    return llvm::any_of(kernel.syncOps, [&](const SyncOp &sync) {
      return sync.kind == SyncOp::Kind::Transfer &&
             sync.guessesBytes == guesses;
    });
  };
  hasOtherOrder |= hasTransfer(true) && hasTransfer(false);
  auto isAction = [&](Operation *op) {
    return syncsOfOp.contains(op) ||
           (op->getName().getStringRef().starts_with("nvvm.cluster.arrive") &&
            syncsOfOp.contains(op->getNextNode()));
  };
  hasOtherOrder |= kernel.mayLock() ||
                   !llvm::all_of(kernel.barriers, isAction) ||
                   !llvm::all_of(kernel.partialBarriers, isAction);
  settleBuffers(ops.front());

  addBlock(*body->block, *body, /*isUniform=*/true);
  if (obstacle)
    return;
  if (!substitutions.empty())
    forEachOperand(
        [&](Operand &operand) { operand.form = substitute(operand.form); });
  findLaps();
  splitResidues();
  findPeriods(maxTurns);
  if (!findRoles())
    obstacle = {UnknownCause::UnknownTurns, ops.back()};
}
