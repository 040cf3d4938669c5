//===- Bufferization.h - Brings functions on tensors to memrefs -----------===//
//
// MLIR's passes restate TOSA and the composite ops as linalg. The policy `auto`
// then fuses those into kernels, and One-Shot Bufferize does the rest:
//
//   func.func @f(%x: tensor<8xf32>) -> tensor<8xf32> {
//     %y = tosa.exp %x
//
// becomes
//
//   func.func @f(%x: memref<8xf32>) -> memref<8xf32> {
//     %y = memref.alloc() : memref<8xf32>
//     scf.forall ... {mapping = ...}               // reads %x, writes %y
//
// An argument is never written, and the caller owns the results.
//
//===----------------------------------------------------------------------===//

#ifndef LOOPMAP_CORE_COMPILE_TENSORS_BUFFERIZATION_H
#define LOOPMAP_CORE_COMPILE_TENSORS_BUFFERIZATION_H

#include "core/compile/fusion/FusedKernels.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/PatternMatch.h"

namespace mlir::tensor {
class PadOp;
} // namespace mlir::tensor

namespace loopmap {

/// Whether `op` takes or gives a tensor, or holds an op or a block that does.
bool holdsTensors(Operation *op);

/// Whether the options would make a kernel of some code on tensors in
/// `function`. `isMapped` tells the loops that become kernels as they are.
bool hasKernelOnTensors(func::FuncOp function, const PlanOptions &options,
                        function_ref<bool(Operation *)> isMapped);

/// With `Kept`, a function still takes and gives tensors.
enum class Signatures { Converted, Kept };

/// `functions` are in one module. With converted signatures, they include all
/// that call each other with tensors. A failure is the context's diagnostic.
LogicalResult bufferize(ArrayRef<func::FuncOp> functions,
                        const PlanOptions &options, Signatures signatures,
                        FusedCode &code);

/// Whether the user makes a tensor of `buffer` and then keeps no hold on it, as
/// the text that `map` writes does. It then counts as a new buffer.
bool isLeftToTensor(memref::AllocOp buffer);

/// On the allocations that `bufferize` has made, and where it frees them under
/// another name, until `placeNewBuffers`.
inline constexpr StringLiteral newBufferAttrName = "loopmap.new_buffer";

/// With `onDevice`, what only kernels use is allocated on the device, and what
/// the host or a caller uses too is allocated where both reach it.
void placeNewBuffers(func::FuncOp function, bool onDevice,
                     function_ref<bool(Operation *)> isInKernel);

/// Leaves only ops that One-Shot Bufferize knows. With `fuses`, it also brings
/// them into the forms that fuse best, and adds to `joined` the place of each
/// op that it takes out of a tiled loop, with that of the loop.
LogicalResult prepareTensorOps(func::FuncOp function, bool fuses,
                               DenseMap<Location, Location> &joined);

/// Restates TOSA ops as linalg and other ops on tensors.
LogicalResult convertTosa(func::FuncOp function);

/// Applies `patterns` and folds, but leaves the blocks of regions as they are.
void applyToFunction(func::FuncOp function, RewritePatternSet patterns);

/// These take the sizes of a result from the op's operands. An op that is still
/// asked for its size would get a kernel of its own.
void addSizePatterns(RewritePatternSet &patterns);

/// Leaves the contractions of quantized factors as plain sums of products, and
/// corrects those for the zero points.
void splitOffZeroPoints(func::FuncOp function);

/// Makes one linalg.generic of a border of one value, where bufferization would
/// make a fill and a copy.
void restatePadding(tensor::PadOp pad);

/// Whether `op` is in a parallel loop or a kernel, whose form is the user's.
bool isInParallelCode(Operation *op);

/// Allocates a result in the shape that it is returned in, so that a caller's
/// buffer can take its place.
void allocateAsReturned(func::FuncOp function);

/// Copies the tensors that One-Shot Bufferize would write to, though others
/// still need their buffers.
void copyHiddenAliases(func::FuncOp function, bool isCalled);

/// Before bufferization: a buffer that the user takes from a tensor, and passes
/// on as a memref, becomes the user's.
void markGivenBuffers(func::FuncOp function);

/// Frees each new buffer once on every path, unless it is returned.
LogicalResult freeNewBuffers(ArrayRef<func::FuncOp> functions);

/// Whether `user` does more than measure a buffer, view it, free it or pass it
/// on within its function.
bool touchesElements(Operation *user);

/// A new buffer that stays within its block.
struct Temporary {
  memref::AllocOp buffer;
  /// The first op that no longer needs it.
  Operation *end;
  /// Whether an op uses it that will be no kernel.
  bool isOnHost;
};

/// Lets each of `temporaries`, which are in the order of the program, take the
/// place of one that is no longer needed. `writeEnd` frees what is left.
void shareMemory(ArrayRef<Temporary> temporaries,
                 function_ref<void(Value, Operation *)> writeEnd);

} // namespace loopmap

#endif // LOOPMAP_CORE_COMPILE_TENSORS_BUFFERIZATION_H
