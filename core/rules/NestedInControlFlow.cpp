//===- NestedInControlFlow.cpp - The rule nested-in-control-flow ----------===//

#include "core/rules/Rule.h"

using namespace loopmap;

void loopmap::checkNestedInControlFlow(const UpstreamContext &context) {
  const UpstreamModel &model = context.upstream;
  for (const auto &loop : context.nest.loops) {
    if (!loop->parent || model.reaches(*loop) || model.getLoops().empty())
      continue;
    const Loop &parent = *loop->parent;
    bool isOtherKind = loop->kind != context.nest.getRoot().kind;
    // The pass takes no mapped scf.parallel with it, however deep. Of the loops
    // that it copies as they are, only the outermost is worth a word.
    bool stopsPass =
        loop->mapping && loop->kind == LoopKind::Parallel && !isOtherKind;
    if ((!stopsPass && !model.reaches(parent)) ||
        (isOtherKind &&
         (!loop->mapping || loop->kind == LoopKind::AffineParallel)))
      continue;

    Operation *around = loop->op->getParentOp();
    for (const Loop *outer = loop.get(); !model.reaches(*outer);
         outer = outer->parent)
      around = outer->op->getParentOp();
    Finding &finding = context.predict(
        stopsPass ? Consequence::StaysOnCpu : Consequence::Serial,
        context.unit.getNameRange(loop->op),
        formatv("{0} stands under {1}, not directly in a mapped {2}",
                context.describe(*loop), around->getName(),
                loop->op->getName()));
    context.addNote(finding, around,
                    "upstream copies this op without looking for loops in it");
  }
}
