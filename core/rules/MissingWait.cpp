//===- MissingWait.cpp - missing-wait -------------------------------------===//

#include "core/proof/Streams.h"
#include "core/rules/HostRule.h"

using namespace loopmap;

void loopmap::checkMissingWait(const HostContext &context) {
  for (const HostFault &fault : context.getFaults(HostFault::MissingWait)) {
    Operation *work = fault.other;
    Finding &finding = context.report(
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

    auto token = llvm::find_if(work->getResults(), [](Value result) {
      return isAsyncToken(result.getType());
    });
    Operation *place = work->getBlock()->findAncestorOpInBlock(*fault.op);
    if (token == work->result_end() || !place ||
        !work->isBeforeInBlock(place) || context.names(*token).empty())
      continue;
    // A wait in a loop would run again, on a stream that the first destroyed.
    finding.fixes.push_back(
        {"Wait for " + context.names(*token),
         false,
         {insertBefore(context.unit, place,
                       {"gpu.wait [" + context.names(*token) + "]"})}});
  }
}
