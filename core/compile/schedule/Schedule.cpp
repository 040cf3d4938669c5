//===- Schedule.cpp - The drafts that a policy has made, and their reasons ===//

#include "core/compile/schedule/AutoSchedule.h"

using namespace loopmap;

void Schedule::addFused(FusedCode code) {
  llvm::append_range(faults, code.faults);
  DenseMap<Operation *, const FusedNest *> byCode, byRoot;
  for (const FusedNest &fused : code.nests)
    byRoot[fused.root] = &fused;
  for (const Draft &draft : drafts)
    byCode[draft.code.get()] = byRoot.lookup(draft.written);
  for (ScheduledNest &nest : nests)
    for (Operation *op = nest.root; op; op = op->getParentOp())
      if (const FusedNest *fused = byCode.lookup(op)) {
        nest.reasons.insert(nest.reasons.begin(), fused->reasons.begin(),
                            fused->reasons.end());
        nest.places = fused->places;
      }
  for (FusedNest &fused : code.nests)
    if (fused.isMapped)
      nests.push_back({.root = fused.root,
                       .reasons = std::move(fused.reasons),
                       .places = std::move(fused.places),
                       .schedule = std::move(fused.schedule),
                       .isFromShapes = true});
}

bool Schedule::hasError() const {
  return llvm::any_of(faults, std::mem_fn(&ScheduleFault::isError));
}

const ScheduledNest *Schedule::lookup(Operation *root) const {
  auto found = llvm::find_if(
      nests, [&](const ScheduledNest &nest) { return nest.root == root; });
  return found == nests.end() ? nullptr : &*found;
}

SmallVector<Operation *> Schedule::getCode() const {
  return llvm::map_to_vector(drafts, [](const Draft &draft) -> Operation * {
    return draft.code.get();
  });
}

SmallVector<Operation *> Schedule::install(ArrayRef<Operation *> scope) {
  DenseMap<Operation *, SmallVector<Operation *>> replacements;
  for (Draft &draft : std::exchange(drafts, {})) {
    Operation *written = draft.written;
    replacements[written] = std::move(draft).install();
  }
  SmallVector<Operation *> installed;
  for (Operation *op : scope)
    llvm::append_range(
        installed, replacements.lookup_or(op, SmallVector<Operation *>{op}));
  return installed;
}
