//===- FaultWords.cpp - What a replay has found, in words -----------------===//

#include "core/analysis/facts/ByteAddress.h"
#include "core/analysis/proof/Conflicts.h"
#include "core/analysis/proof/Witnesses.h"
#include "core/analysis/replay/SyncProof.h"

#include "llvm/Support/FormatVariadic.h"

using namespace loopmap;
using llvm::formatv;

std::string SyncProof::describeThread(unsigned thread, const VarRanges &pins,
                                      bool namesBlock) const {
  Valuation valuation(kernel.model.vars);
  for (auto [var, value] : pins)
    valuation.set(var, value.lo);
  for (auto [id, entry] : llvm::enumerate(program.threadIds))
    valuation.set(entry.first, program.getCoordinate(thread, id));
  for (const auto &[var, form] : program.substitutions)
    valuation.set(var, valuation.evaluate(form).lo);
  Worker worker = kernel.getWorker(
      *program.body,
      [&](const Linear &form) { return valuation.getValue(form).value_or(0); },
      names);
  if (!namesBlock && program.countBlocks() == 1)
    llvm::erase_if(worker.positions, [](const Worker::Position &position) {
      return position.level == Level::Block;
    });
  return describeWorker(worker);
}

std::string SyncProof::describeByte(const ReplayFault &fault) const {
  Value origin = program.buffers[fault.touch->buffer].origin;
  if (!origin)
    return "an element of " + names(fault.touch->access->buffer);
  auto type = cast<MemRefType>(origin.getType());
  std::optional<int64_t> unit = getElementBytes(type);
  if (!unit || !type.hasStaticShape() || type.getNumElements() == 0 ||
      !type.getLayout().isIdentity())
    return formatv("byte {0} of {1}", fault.byte, names(origin));
  Place place{origin, SmallVector<Linear, 2>(type.getRank())};
  int64_t element = fault.byte / *unit;
  for (int64_t dim = type.getRank(); dim-- > 0; element /= type.getDimSize(dim))
    place.subscripts[dim] = element % type.getDimSize(dim);
  Valuation valuation(kernel.model.vars);
  return describeElement(place, valuation, names);
}

/// `, in iteration 2 of %k when %n is 96`
std::string SyncProof::describeMoment(const ReplayFault &fault) const {
  std::string text;
  for (auto [region, turn] : llvm::zip(program.regions, fault.counters))
    if (turn >= 0 && !region.guards.empty() &&
        !names(region.counter->iv).empty())
      text +=
          formatv("{0} iteration {1} of {2}", text.empty() ? ", in" : " and",
                  turn, names(region.counter->iv));
  Solution solution;
  SmallVector<Var> inputs = findInputs();
  for (auto [var, value] : fault.ranges)
    if (llvm::is_contained(inputs, var))
      solution.point.emplace_back(var, value.lo);
  return text + describeSymbols(kernel.model, solution, names);
}

SyncFault SyncProof::describe(const ReplayFault &fault) const {
  using Kind = ReplayFault::Kind;
  SyncFault found{SyncFault::Kind::Deadlock, fault.op, "", fault.other};
  std::string who = describeThread(fault.thread, fault.ranges, true),
              other = describeThread(fault.otherThread, fault.ranges, false);
  auto getVerb = [](const BlockProgram::Touch *touch) {
    return touch->access->writes ? "write" : "read";
  };
  bool waits = llvm::any_of(program.actions, [&](const auto &action) {
    return action.sync->op == fault.op &&
           (action.sync->kind >= SyncOp::Kind::WaitParity ||
            action.sync->kind == SyncOp::Kind::Barrier);
  });
  switch (fault.kind) {
  case Kind::Race:
    found.kind = SyncFault::Kind::Race;
    found.isOfTwoStores =
        !fault.touch->access->reads && !fault.otherTouch->access->reads;
    found.witness =
        fault.otherTouch->access->isAsync()
            ? formatv("{0} {1}s {2} with no barrier after the wait for the {3} "
                      "of it by {4}",
                      who, getVerb(fault.touch), describeByte(fault),
                      getVerb(fault.otherTouch), other)
                  .str()
            : formatv("{0} {1}s {2} while {3} may still {4} it", who,
                      getVerb(fault.touch), describeByte(fault), other,
                      getVerb(fault.otherTouch))
                  .str();
    if (fault.op == fault.other && fault.thread != fault.otherThread)
      found.witness = formatv("{0} and {1} both write {2}", other, who,
                              describeByte(fault));
    if (fault.isUnawaitedStore)
      found.witness += ", as a rocdl.s.barrier waits for no store";
    break;
  case Kind::SumsInFlight:
    found.kind = SyncFault::Kind::MissingWait;
    found.witness = who + " uses sums that an mma may still add to";
    break;
  case Kind::InFlight:
    found.kind = SyncFault::Kind::MissingWait;
    found.witness = formatv(
        "{0} {1}s {2} while {3} that {4} began may still {5} it", who,
        getVerb(fault.touch), describeByte(fault),
        fault.otherTouch->access->queue == Access::Queue::Matrices ? "an mma"
                                                                   : "a copy",
        fault.thread == fault.otherThread ? "it" : other,
        getVerb(fault.otherTouch));
    break;
  case Kind::Unwritten:
    found.kind = SyncFault::Kind::Uninitialized;
    found.witness = formatv("{0} reads {1}, which nothing has written", who,
                            describeByte(fault));
    break;
  case Kind::NoInit:
    found.kind = SyncFault::Kind::Uninitialized;
    found.witness = who + " uses an mbarrier that is not initialized, or has "
                          "been overwritten or invalidated";
    break;
  case Kind::RaceWithInit:
    found.kind = SyncFault::Kind::Race;
    found.witness =
        who + " uses an mbarrier with no barrier after its initialization";
    break;
  case Kind::NoSuchMbarrier:
    found.kind = SyncFault::Kind::OutOfBounds;
    found.witness = formatv("{0} uses mbarrier {1} of a group of {2}", who,
                            fault.actual, fault.wanted);
    break;
  case Kind::WrongArrivals:
    found.other = fault.init;
    found.witness =
        waits ? formatv("{0} waits for ever, as the barrier counts {1} "
                        "arrival{2} and gets {3}",
                        who, fault.wanted, fault.wanted == 1 ? "" : "s",
                        fault.actual)
                    .str()
              : formatv("{0} or more threads arrive at an mbarrier that counts "
                        "{1}, so "
                        "a wait may pass early or miss its phase",
                        fault.actual, fault.wanted)
                    .str();
    break;
  case Kind::WrongBytes:
    found.witness = formatv("{0} bytes are announced and {1} arrive, so {2}",
                            fault.wanted, fault.actual,
                            fault.wanted > fault.actual
                                ? who + " waits for ever"
                                : "the phase ends too early or never");
    break;
  }
  found.witness += describeMoment(fault);
  return found;
}
