//===- ThreadsForTiles.h - Shares a block's tile among its threads --------===//
//
// The loop keeps its blocks, and the planner puts barriers between its ops:
//
//   scf.forall (%b) {                      scf.parallel (%b) {
//     linalg.add ... outs(%tile)     =>      scf.parallel (%d0, %d1) { ... }
//   } {mapping = [#gpu.block<x>]}                {thread_y, thread_x}
//                                          } {block_x}
//
//===----------------------------------------------------------------------===//

#ifndef LOOPMAP_CORE_COMPILE_SCHEDULE_THREADSFORTILES_H
#define LOOPMAP_CORE_COMPILE_SCHEDULE_THREADSFORTILES_H

#include "core/compile/transforms/Draft.h"

namespace loopmap {

class ProgramFacts;

/// `draft` holds an scf.forall that leaves its threads open. Gives the loop
/// that then stands for it, or null if nothing in it can run in parallel.
Operation *giveThreadsToTiles(Draft &draft, const PlanOptions &options,
                              ProgramFacts &program, Reasons &reasons);

} // namespace loopmap

#endif // LOOPMAP_CORE_COMPILE_SCHEDULE_THREADSFORTILES_H
