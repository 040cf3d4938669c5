//===- Edges.h - Blocks on the edges between blocks -----------------------===//

#ifndef LOOPMAP_CORE_BASE_IR_EDGES_H
#define LOOPMAP_CORE_BASE_IR_EDGES_H

#include "core/base/support/LLVM.h"

#include "mlir/Interfaces/ControlFlowInterfaces.h"

namespace loopmap {

/// Gives each way out of `choice` a block of its own, which only branches on.
void splitEdges(BranchOpInterface choice, SmallVectorImpl<Block *> &added);

/// Takes out such a block again, if it has got nothing else to do.
void joinEdgeIfIdle(Block *added);

/// Splits the edges of each branch in `root` that passes tensors and names a
/// block twice. One-Shot Bufferize would rewrite only one of them.
void splitRepeatedEdges(Operation *root);

} // namespace loopmap

#endif // LOOPMAP_CORE_BASE_IR_EDGES_H
