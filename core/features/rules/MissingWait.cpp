//===- MissingWait.cpp - missing-wait -------------------------------------===//

#include "core/analysis/proof/Streams.h"
#include "core/features/rules/HostRule.h"
#include "core/features/rules/SyncFaults.h"
#include "core/text/source/OpSyntax.h"

using namespace loopmap;

static Value findToken(Operation *op) {
  auto token = llvm::find_if(op->getResults(), [](Value result) {
    return isAsyncToken(result.getType());
  });
  return token == op->result_end() ? Value() : *token;
}

/// The last token before `place` in the chain that follows `token`.
static Value followToken(Value token, Operation *place) {
  while (token.hasOneUse()) {
    Operation *user = *token.user_begin();
    if (user->getBlock() != place->getBlock() ||
        !user->isBeforeInBlock(place) ||
        !isa<gpu::AsyncOpInterface, LoopLikeOpInterface>(user) ||
        !findToken(user))
      break;
    token = findToken(user);
  }
  return token;
}

/// A `gpu.wait` destroys its stream. So it stands outside the loops around the
/// fault, and the token's later users get a new stream.
static std::optional<Fix> waitForWork(const FixContext &text,
                                      const HostFault &fault) {
  Operation *work = fault.other;
  Operation *place = work->getBlock()->findAncestorOpInBlock(*fault.op);
  if (!findToken(work) || !place || !work->isBeforeInBlock(place))
    return std::nullopt;
  Value token = followToken(findToken(work), place);
  std::string name = text.unit.getName(token), fresh;
  if (name.empty())
    return std::nullopt;

  Fix fix{"Wait for " + name, false};
  SmallVector<std::string> lines = {"gpu.wait [" + name + "]"};
  auto comesLater = [&](Operation *op) {
    Operation *user = work->getBlock()->findAncestorOpInBlock(*op);
    return !user || !user->isBeforeInBlock(place);
  };
  for (TextRange use : findUses(text.unit, token, comesLater)) {
    if (fresh.empty()) {
      fresh = text.newNames.make(place, Value(), "stream");
      lines.push_back(fresh + " = gpu.wait async");
    }
    fix.edits.push_back({use, fresh});
  }
  fix.edits.push_back(insertBefore(text.unit, place, lines));
  llvm::sort(fix.edits, [](const TextEdit &a, const TextEdit &b) {
    return a.range.begin < b.range.begin;
  });
  return fix;
}

void loopmap::checkMissingWait(const HostContext &context) {
  constexpr size_t maxFixes = 64;
  for (auto [count, fault] :
       llvm::enumerate(context.getFaults(HostFault::MissingWait))) {
    Operation *work = fault.other;
    OpFinding &finding = context.report(
        fault.mayBeMended ? Severity::Warning : Severity::Error, fault.op,
        formatv("{0} while async work may still {1} it{2}",
                context.describeTouch(fault),
                fault.otherWrites ? "write" : "read",
                fault.mayBeMended ? "; no token orders the two, but only the "
                                    "stream that MLIR happens to give both"
                                  : ""));
    context.addNote(finding, work,
                    work == fault.op
                        ? "nothing waits for its run in the iteration before"
                        : "nothing waits for " + context.describeActor(work));
    if (count < maxFixes)
      finding.fixes.push_back([fault = fault](const FixContext &text) {
        return waitForWork(text, fault);
      });
  }
}

void loopmap::checkCopiesInFlight(const KernelContext &context) {
  reportSyncFaults(context, SyncFault::Kind::MissingWait);
}
