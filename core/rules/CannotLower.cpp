//===- CannotLower.cpp - The rule cannot-lower ----------------------------===//

#include "core/rules/Rule.h"

using namespace loopmap;

void loopmap::checkCannotLower(const NestContext &context) {
  if (context.options.lowering != Lowering::Loopmap)
    return;
  for (const Obstacle &obstacle : context.plan.obstacles) {
    if (obstacle.isRace)
      continue;
    Finding &finding =
        context.report(Severity::Error, context.unit.getNameRange(obstacle.op),
                       obstacle.message);
    if (obstacle.noteOp)
      context.addNote(finding, obstacle.noteOp, obstacle.note);
  }
}
