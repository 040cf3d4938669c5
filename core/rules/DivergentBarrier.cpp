//===- DivergentBarrier.cpp - The rule divergent-barrier ------------------===//

#include "core/proof/Races.h"
#include "core/rules/KernelRule.h"

using namespace loopmap;

void loopmap::checkDivergentBarrier(const KernelContext &context) {
  for (const DivergentBarrier &found :
       findDivergentBarriers(context.kernel, context.names)) {
    Finding &finding =
        context.report(Severity::Error,
                       context.unit.getNameRange(found.barrier), found.witness);
    context.addNote(finding, found.cause, "the threads part here");
  }
}
