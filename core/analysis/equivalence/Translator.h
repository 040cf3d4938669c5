//===- Translator.h - Writes the instructions of a function ---------------===//

#ifndef LOOPMAP_CORE_ANALYSIS_EQUIVALENCE_TRANSLATOR_H
#define LOOPMAP_CORE_ANALYSIS_EQUIVALENCE_TRANSLATOR_H

#include "core/analysis/equivalence/Program.h"
#include "core/analysis/equivalence/Terms.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace loopmap::equivalence {

/// Each `translate...` returns whether it knows the op in that form.
class Translator {
public:
  Translator(OperatorTable &operators, const ProofOptions &options,
             MLIRContext *context)
      : operators(operators), options(options), builder(context),
        folder(operators) {}

  Program run(func::FuncOp function);

private:
  // Translation.cpp: values and control flow.
  Registers allocate(size_t count);
  Registers allocate(Type type);
  Registers get(Value value) const { return values.at(value); }
  Register getOne(Value value) const { return values.at(value).front(); }
  Registers get(ValueRange range) const;
  Register getIndex(OpFoldResult index);
  void bind(ValueRange range, ArrayRef<Register> registers);
  Register constant(TypedAttr value);
  Register index(int64_t value) {
    return constant(builder.getIndexAttr(value));
  }
  size_t emit(Code code, ArrayRef<Register> in = {},
              ArrayRef<Register> out = {}, int64_t number = 0);
  void stop(const Twine &obstacle);
  Register compute(Operator op, ArrayRef<Register> operands);
  Register compute(Meaning meaning, Type type, Register a, Register b,
                   Liberties liberties = 0);
  /// On indices.
  Register compute(Meaning meaning, Register a, Register b) {
    return compute(meaning, builder.getIndexType(), a, b);
  }
  Register compare(arith::CmpIPredicate predicate, Register a, Register b);
  Register select(Type type, Register condition, Register a, Register b);
  Register multiplyAdd(Type type, ArrayRef<Register> operands,
                       Liberties liberties);
  void emitIf(Register condition, function_ref<void()> whenTrue,
              function_ref<void()> whenFalse = nullptr);
  /// Gives the results.
  Registers
  emitFor(LoopKind kind, Register lower, Register upper, Register step,
          ArrayRef<Register> first,
          function_ref<Registers(Register, ArrayRef<Register>)> writeBody);
  Registers translateBlock(Block &block);
  Registers translateRegion(Region &region, ArrayRef<Register> arguments);
  void translateOp(Operation *op);
  bool translateElementwise(Operation *op);
  bool translateControl(Operation *op);
  bool translateParallel(Operation *op);
  Registers combine(Region &combiner, ArrayRef<Register> operands);

  // MemoryTranslation.cpp
  Registers makeView(MemRefType type, Register buffer,
                     ArrayRef<Register> sizes);
  Registers emitAllocation(Value memref, ValueRange dynamicSizes);
  Instruction &emitAccess(Code code, Value memref, ArrayRef<Register> indices,
                          unsigned lane = 0);
  Register load(Value memref, ArrayRef<Register> indices, unsigned lane = 0);
  void store(Register value, Value memref, ArrayRef<Register> indices,
             unsigned lane = 0, Code code = Code::Store);
  /// `indices`, with the last moved on by `steps`.
  Registers advance(ArrayRef<Register> indices, int64_t steps);
  void assertInsideSource(OffsetSizeAndStrideOpInterface slice);
  bool translateView(Operation *op);
  bool translateReshape(Operation *op);
  bool translateMemory(Operation *op);

  // VectorTranslation.cpp
  static std::optional<Meaning> getMeaning(vector::CombiningKind kind,
                                           Type type);
  Register widen(Register value, Type from, Type to, bool isUnsigned = false);
  Register testPosition(ArrayRef<OpFoldResult> position, ArrayRef<int64_t> at);
  bool translateDynamicMove(Operation *op, Value whole,
                            ArrayRef<OpFoldResult> position);
  bool translateLaneMove(Operation *op);
  bool translateContraction(vector::ContractionOp op);
  bool translateVectorAccess(Operation *op, Value memref, ValueRange indices,
                             Value stored, Value mask, Value padding);
  bool translateVector(Operation *op);

  // GpuTranslation.cpp
  void emitThreads(ArrayRef<Register> sizes,
                   function_ref<void(ArrayRef<Register>)> writeBody);
  void emitLaunch(ArrayRef<Register> sizes, ArrayRef<BlockArgument> shared,
                  ArrayRef<BlockArgument> own, function_ref<void()> writeBody);
  Register getLinearThreadId();
  bool translateId(Operation *op);
  bool translateWarpMatrix(Operation *op);
  bool translateNvgpu(Operation *op);
  bool translateGpu(Operation *op);

  OperatorTable &operators;
  const ProofOptions &options;
  Builder builder;
  /// Folds operations on constants.
  TermTable folder;
  Program program;
  DenseMap<Value, Registers> values;
  DenseMap<Attribute, Register> constants;
  DenseMap<Register, TermId> knownValues;
  Operation *current = nullptr;
  SmallVector<Operation *> callStack;
  /// What the ops of the combiner that is being translated may do.
  Liberties combinerLiberties = 0;
  /// In a launch: the ids of the block and the thread, then their counts.
  Registers launchValues;
  bool isInThreads = false;
};

} // namespace loopmap::equivalence

#endif // LOOPMAP_CORE_ANALYSIS_EQUIVALENCE_TRANSLATOR_H
