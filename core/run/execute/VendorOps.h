//===- VendorOps.h - NVIDIA's and AMD's ops, as calls of the machine ------===//

#ifndef LOOPMAP_CORE_RUN_EXECUTE_VENDOROPS_H
#define LOOPMAP_CORE_RUN_EXECUTE_VENDOROPS_H

#include "core/run/execute/Emitter.h"
#include "core/run/ptx/ScalarType.h"

namespace loopmap::execute {

// Each of these builds before `op`, replaces it, and returns true. Or it leaves
// an op that it does not know, or a form of it that cannot run.

/// Async copies and TMA.
bool expandCopyOp(Emitter &emitter, Operation *op);
/// mbarriers, named and cluster barriers, fences and exits.
bool expandBarrierOp(Emitter &emitter, Operation *op);
/// `ldmatrix`, `mma.sync` and the ops of a warpgroup.
bool expandFragmentOp(Emitter &emitter, Operation *op);
/// Buffer accesses, gathers and their waits.
bool expandAmdOp(Emitter &emitter, Operation *op);
/// `mfma`, `wmma` and `dpp`.
bool expandWaveOp(Emitter &emitter, Operation *op);
/// Ids, shuffles and pointers, as lowered code has them.
bool expandLoweredOp(Emitter &emitter, Operation *op);
/// `gpu.warp_execute_on_lane_0`
bool expandWarpRegion(Emitter &emitter, Operation *op);
/// Inline PTX that `onlyComputes`.
bool expandAssembly(Emitter &emitter, Operation *op);

/// Whether `op` is PTX that works on nothing but its operands.
bool onlyComputes(LLVM::InlineAsmOp op);
/// Whether `op` is the call that the creation of a TMA descriptor lowers to.
bool encodesTensorMap(Operation *op);

/// None for a type that no tensor core here takes. Integers are signed unless
/// they say otherwise.
std::optional<ptx::ScalarType> getNumberFormat(Type type);

/// Replaces `op` with a product of its warp, whose shape `detail` gives. The
/// result takes the place of `sums`. A sparse one has its metadata and its
/// selector.
void replaceWithProduct(Emitter &emitter, Operation *op, std::any detail,
                        ValueRange lhs, ValueRange rhs, ValueRange sums,
                        Value metadata = {}, Value selector = {});

/// Passes an mbarrier to the next call: one of a group, or a pointer.
void passMBarrier(Emitter &emitter, Operation *op, const Twine &verb,
                  Value barrier, Value id = {});

} // namespace loopmap::execute

#endif // LOOPMAP_CORE_RUN_EXECUTE_VENDOROPS_H
