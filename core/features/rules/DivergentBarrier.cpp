//===- DivergentBarrier.cpp - The rule divergent-barrier ------------------===//

#include "core/analysis/proof/Races.h"
#include "core/features/rules/KernelRule.h"

using namespace loopmap;

void loopmap::checkDivergentBarrier(const KernelContext &context) {
  for (const DivergentBarrier &found :
       context.analysis.getBarriers().divergent) {
    OpFinding &finding =
        context.report(Severity::Error, found.barrier, found.witness);
    if (found.cause)
      context.addNote(finding, found.cause, "the threads part here");
  }
}
