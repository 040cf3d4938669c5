//===- Raising.h - Lowered code, in the forms that the proofs know --------===//
//
// These rewrite the private copy of a kernel, which is only read and need not
// verify. A new op has the location of the one that it stands for.
//
//   ^head(%i: i64):
//     %go = llvm.icmp "slt" %i, %n       scf.while (%i = %first) {
//     llvm.cond_br %go, ^body, ^end        %go = arith.cmpi slt, %i, %n
//   ^body:                                 scf.condition(%go) %i
//     ...                          =>    } do {
//     %next = llvm.add %i, %step           ...
//     llvm.br ^head(%next)                 %next = arith.addi %i, %step
//                                          scf.yield %next
//                                        }
//
//===----------------------------------------------------------------------===//

#ifndef LOOPMAP_CORE_ANALYSIS_FACTS_RAISING_H
#define LOOPMAP_CORE_ANALYSIS_FACTS_RAISING_H

#include "core/base/support/LLVM.h"

#include "mlir/IR/Builders.h"

namespace loopmap {

/// Marks an assertion that stands for a branch to a trap.
inline constexpr StringLiteral trapAttrName = "loopmap.trap";

/// Marks an scf.if of which one side is taken by the threads that exit.
inline constexpr StringLiteral exitAttrName = "loopmap.exit";

/// What raising needs to know of the copy that it works on.
struct RaisedCopy {
  /// The function that holds the kernel and what its operands come from.
  Operation *holder;
  /// The nest or the launch.
  Operation *root;
  function_ref<Operation *(Operation *)> getOriginal;
  /// Is told of a value from outside `root`, and of the one that takes its
  /// place. Such a value is never erased.
  function_ref<void(Value, Value)> onReplace;
  /// Is told of such a value, and of a new one that is to go by its name.
  function_ref<void(Value, Value)> onRename;
};

/// Whether `op` itself is one that `raiseKernel` may change or explain.
bool isLoweredOp(Operation *op);

/// Turns the variables in allocas into values, and then does the following.
void raiseKernel(const RaisedCopy &copy);

/// LLVM's integer ops become those of `arith`, and calls of the device's
/// libraries the ops that they came from.
void raiseArithmetic(const RaisedCopy &copy);

/// Branches become `scf.if` and `scf.while`. A region stays as it is if it has
/// an unknown terminator or a loop with no way out.
void raiseBranches(Operation *root);

/// What follows a branch to an `nvvm.exit` moves into its other side. An exit
/// in a loop stays, as an unknown op.
void raiseExits(Operation *root);

/// An integer that a kernel with mbarriers keeps in a memref.alloca becomes a
/// value, which its loops and branches carry.
void raiseVariables(Operation *root);

/// The fields of memref descriptors are looked up.
void raiseFields(const RaisedCopy &copy);

/// Each TMA descriptor gets an `nvgpu.tma.create.descriptor`, if its box can be
/// told. Where its tensor is out of sight, a new argument stands for that.
void raiseDescriptors(const RaisedCopy &copy);

/// Whether `op` is the call that the creation of a TMA descriptor lowers to.
bool isDescriptorEncoding(Operation *op);
/// The ops that make the array of the box of such a call, and fill it.
SmallVector<Operation *> findBoxWriters(Operation *encoding);

/// Each pointer that comes from an argument, a global or an alloca becomes a
/// cast of a memref.
void raisePointers(const RaisedCopy &copy);

/// What a kernel in the LLVM dialect gets for the operands of its launch: a
/// memref comes as the fields of its descriptor, or as a bare pointer. Nothing
/// if that does not give `types`.
std::optional<SmallVector<Value>>
unpackKernelOperands(OpBuilder &builder, ValueRange operands, TypeRange types);

/// `arguments`, but with a pointer of unknown origin for each that `function`
/// takes `byval` and may write: it would write a copy of its own.
SmallVector<Value> hideCopiedArguments(OpBuilder &builder, Operation *function,
                                       ValueRange arguments);

} // namespace loopmap

#endif // LOOPMAP_CORE_ANALYSIS_FACTS_RAISING_H
