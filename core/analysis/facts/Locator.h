//===- Locator.h - Which elements an op touches ---------------------------===//
//
// Private to the files that collect accesses.
//
//===----------------------------------------------------------------------===//

#ifndef LOOPMAP_CORE_ANALYSIS_FACTS_LOCATOR_H
#define LOOPMAP_CORE_ANALYSIS_FACTS_LOCATOR_H

#include "core/analysis/facts/Accesses.h"

#include "mlir/IR/BuiltinTypes.h"

namespace loopmap {

/// Fills in where one access goes, in the memref or tensor that its op names.
/// Each function that gives a `bool` says whether it could.
class Locator {
public:
  /// `shaped` must be ranked before any function is called.
  Locator(IndexModel &model, Access &access, Value shaped)
      : model(model), vars(model.vars), access(access), op(access.op),
        shaped(shaped), type(cast<ShapedType>(shaped.getType())) {
    access.written.memref = shaped;
  }

  bool locate();
  bool spreadWhole();
  /// From the first element, as far as `sizes`.
  bool spreadOver(ArrayRef<Linear> sizes);
  /// A position among `size`, which is added to the elements.
  Linear addElement(const Linear &size);
  /// The access is to `count` bytes, from `offset` bytes after `pointer`.
  bool setBytes(Value pointer, const Linear &offset, const Linear &count);

  // In CopyLocator.cpp.
  /// `count` elements that lie side by side, but no more than `limit`.
  bool locateRun(ValueRange start, int64_t count, Value limit = {});
  /// What TMA copies of a tensor. The first coordinate is the innermost.
  bool locateBox(ValueRange coordinates, ArrayRef<int64_t> box);
  /// As many elements as the memref has, side by side from its first.
  bool locateDenseTile();
  /// The `bytes` that a lane reads or writes in an amdgpu.gather_to_lds.
  bool locateGathered(ValueRange start, int64_t bytes);

private:
  bool advance(const Linear &elements);
  bool locateAccumulator();
  bool setSubscripts(ValueRange indices);
  bool setSubscripts(AffineMap map, ValueRange operands);
  void spread(unsigned dim, const Linear &size);
  bool spreadVector(Type valueType);
  void applyMask(Value mask, ArrayRef<Linear> lane);
  SmallVector<Linear> addLanes(Type type);
  bool locateTransfer();
  bool locateSlice();
  bool locateGather(ValueRange start, Value indices, Value mask);
  bool locateCompressed(ValueRange start, Value mask);

  // In GpuLocator.cpp.
  bool locateOnGpu();
  bool flatten();
  bool locateThroughPointer();
  bool locateWarpMatrix();
  bool locateWarpMatrixThroughPointer();
  bool locateMatrixRow();
  bool locateRawBuffer();

  // In XeLocator.cpp.
  bool locateOnXe();
  bool locateTile(ArrayRef<OpFoldResult> offsets);
  bool locateScattered(Value offsets, Value mask, Type valueType);
  bool locateSharedTile(ArrayRef<OpFoldResult> offsets, Type valueType);
  bool locateBlock();

  IndexModel &model;
  VarTable &vars;
  Access &access;
  Operation *op;
  Value shaped;
  ShapedType type;
};

/// Whether the byte offset of `element` in a buffer of AMD's may wrap around in
/// its 32 bits. As elsewhere, that is not assumed of unknown values.
bool mayWrapInBuffer(const VarTable &vars, const Linear &element,
                     ShapedType type);

/// Restates a located access behind its views, or forgets where it goes.
void resolveAccess(IndexModel &model, Access &access, bool isLocated);

/// Whether `code` has xegpu's layouts of subgroups, and so is written for a
/// block as a whole.
bool isWrittenForBlock(Operation *code);

} // namespace loopmap

#endif // LOOPMAP_CORE_ANALYSIS_FACTS_LOCATOR_H
