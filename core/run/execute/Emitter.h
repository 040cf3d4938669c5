//===- Emitter.h - Rewriting a function into calls of the machine ---------===//

#ifndef LOOPMAP_CORE_RUN_EXECUTE_EMITTER_H
#define LOOPMAP_CORE_RUN_EXECUTE_EMITTER_H

#include "core/run/execute/Program.h"

#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"

namespace loopmap::execute {

/// The op in the caller's module that `op` was made from, if any.
Operation *getOriginal(Operation *op);

/// The distance between elements of this type in a buffer, if it can be one.
std::optional<int64_t> getStorageBytes(Type element);
/// The same for the elements of a memref, if they are whole bytes.
std::optional<int64_t> getWholeBytes(BaseMemRefType type);

bool isInWorkgroupSpace(MemRefType type);

/// Whether `op` calls the clock or a printer of mlir-runner's library, for
/// which the machine stands in.
bool isRunnerCall(Operation *op);

/// A token is held as a number.
bool isToken(Type type);
/// Whether `op` is one of the `gpu.subgroup_mma_*` ops that can run.
bool isMatrixOp(Operation *op);
/// What holds the elements of an MMA matrix.
VectorType getMatrixStorage(gpu::MMAMatrixType type);
/// What holds a token, a matrix, a descriptor or the like. Null for other
/// types.
Type getCarrierType(Type type);
/// Whether `op` is a vendor's, and threads work together in it.
bool isVendorCollective(Operation *op);
/// The `BarrierEffects` of a barrier of a whole block. None for another op.
std::optional<int64_t> getBarrierEffects(Operation *op);
/// Whether `op` is a fence, or commits or awaits its thread's async copies.
bool ordersOwnAccesses(Operation *op);

/// A builder over a private copy of the function and all that it names.
class Emitter : public ImplicitLocOpBuilder {
public:
  /// A `Routine` and its argument.
  struct Closure {
    Value routine;
    Value captures;
  };

  Emitter(ModuleOp module, const VerifyOptions &options, bool isKernel);

  /// Goes on to build before `op`, in its name.
  void moveTo(Operation *op);

  Value index(int64_t value);
  Value toIndex(Value integer);
  /// An integer, a pointer or what stands in as one, as an index.
  Value toWord(Value value);
  Value add(Value lhs, Value rhs);
  Value multiply(Value lhs, Value rhs);
  Value getSize(Value memref, int64_t dim);
  Value getElementCount(Value memref);
  /// The distance of an element from the buffer's aligned pointer, in elements.
  Value getLinearIndex(Value memref, ValueRange indices);
  /// As an index. Missing `indices` are zeros.
  Value getElementAddress(Value memref, ValueRange indices);
  Type getPointerType();
  /// Goes on to build inside a new loop, and returns its variable.
  Value enterLoop(Value end);
  void enterIf(Value condition);

  /// Numbers the op that is being rewritten, for the machine to report.
  Value addSite(std::string text = "");
  /// The same for an op on the elements of `memref`.
  Value addSite(std::string text, Value memref);
  /// Where the memory behind a memref starts, as an index.
  Value getData(Value memref);
  /// The user's name for the buffer that `op` reads or writes.
  std::string nameBuffer(Operation *op, bool isWritten) const;
  /// The user's name for an operand of `op`.
  std::string nameOperand(Operation *op, Value operand,
                          StringRef otherwise = "a buffer") const;
  /// Gives the next call an element of a memref, or an address. `text` and
  /// `indices` describe it in messages.
  void passPlace(std::string text, Value buffer, ValueRange indices = {});
  /// A pointer to workgroup memory. `key` tells one buffer from another, and is
  /// null for the dynamic one.
  Value getWorkgroupData(const void *key, Value bytes);
  /// The `value` that another lane of the warp has.
  Value readLane(Value value, Value lane);
  /// Erases `op`. An index stands for any integer, and 0 for a missing result.
  void replace(Operation *op, ValueRange results = {});
  /// Calls the machine's function `loopmap.<name>`.
  Value call(StringRef name, ValueRange arguments, Type result = {});
  Value query(Query what, int64_t dim = 0);

  /// Stack space for a value, and access to it. These take any type that has
  /// an LLVM form.
  Value allocate(Type type);
  Value load(Type type, Value pointer);
  void store(Value value, Value pointer);
  /// Stack space that holds these values, side by side.
  Value spill(ValueRange values);
  Value castTo(Type type, Value value);

  /// Adds an empty function, whose name is `name` or is made from it.
  func::FuncOp addFunction(StringRef name, TypeRange inputs);
  Value getAddress(func::FuncOp function);
  /// Moves a region without arguments, which ends in `func.return`, into a
  /// function of its own.
  Closure outline(Region &body);

  ModuleOp module;
  const VerifyOptions &options;
  /// Whether the program is held to what only a GPU forbids.
  bool isKernel;
  LLVMTypeConverter converter;
  std::vector<Site> sites;
  /// Faults unless an index is below a size. It is added on its first use.
  func::FuncOp indexCheck;
  /// The most that an op counts on. The program's own buffers all get it, as
  /// they do in PTX.
  std::optional<uint64_t> promisedAlignment;

private:
  SymbolTable symbols;
  DenseMap<const void *, int64_t> workgroupBufferIds;
};

/// Copies a function and the symbols that it needs into `module`. Unless PTX is
/// launched, each gpu.launch_func becomes a gpu.launch. A copy's location
/// points to its original.
std::optional<Fault> copyWithCallees(func::FuncOp function, ModuleOp module,
                                     const CompileSettings &settings);
/// Tells the machine of each loop's iterations. Outside a kernel it also tests
/// divisors.
void countWork(Emitter &emitter, bool isKernel);
/// Guards each load and store with a test of its indices.
void checkMemoryAccesses(Emitter &emitter, bool isWatched);
/// Tests positions in vectors, and that what is collapsed is contiguous.
void checkUndefinedValues(Emitter &emitter);
/// Whether the hardware drops a store that leaves a memref of this type.
bool isFatBuffer(Type type);
/// These build such a test. `text` says what the access does: "reads %a".
void checkIndex(Emitter &emitter, Value index, Value size, const Twine &text);
void checkElement(Emitter &emitter, Value memref, ValueRange indices,
                  const std::string &text);
/// Of `count` neighbours, which may be none.
void checkRow(Emitter &emitter, Value memref, ValueRange indices, Value count,
              const std::string &text);
/// Tells the machine where each GPU op of the host starts and ends, and what it
/// waits for.
void markAsyncWork(Emitter &emitter);
/// Turns atomic products, which LLVM lacks, into a load and a store.
/// After the checks, no other thread can run between the two.
void expandAtomics(Emitter &emitter);
/// Turns copies and fills into loops, which can then be checked.
void expandCopies(Emitter &emitter);
/// Turns MMA ops into loops that the first lane of a whole warp runs.
void expandMatrixOps(Emitter &emitter);
/// Replaces the ops of NVIDIA's and AMD's dialects.
void expandVendorOps(Emitter &emitter);
/// Makes all pointers of the LLVM dialect generic, as a CPU's are.
void erasePointerSpaces(ModuleOp module);
/// Replaces the GPU dialect, and what else needs the machine.
void replaceGpuOps(Emitter &emitter);

} // namespace loopmap::execute

#endif // LOOPMAP_CORE_RUN_EXECUTE_EMITTER_H
