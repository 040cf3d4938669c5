//===- CopyLocator.cpp - The elements of async copies and accumulators ----===//

#include "core/analysis/facts/ByteAddress.h"
#include "core/analysis/facts/Locator.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/NVGPU/IR/NVGPUDialect.h"

using namespace loopmap;

/// Moves the access on in memory, if need be into the next rows.
bool Locator::advance(const Linear &elements) {
  auto memref = cast<MemRefType>(type);
  SmallVectorImpl<Linear> &subscripts = access.written.subscripts;
  if (subscripts.empty() || !memref.isLastDimUnitStride())
    return false;
  subscripts.back().add(elements);
  int64_t reach = vars.getRange(elements).hi;
  for (size_t dim = subscripts.size() - 1;
       dim != 0 && !type.isDynamicDim(dim) && reach >= type.getDimSize(dim);
       --dim) {
    int64_t size = type.getDimSize(dim);
    if (size == 0 ||
        !memref.areTrailingDimsContiguous(subscripts.size() - dim + 1))
      return false;
    subscripts[dim - 1].add(vars.floorDiv(subscripts[dim], size));
    subscripts[dim] = vars.mod(subscripts[dim], size);
    reach /= size;
  }
  return true;
}

bool Locator::locateRun(ValueRange start, int64_t count, Value limit) {
  setSubscripts(start);
  Linear element = addElement(count);
  if (limit)
    vars.splitCondition(model.get(limit) - 1 - element, access.conditions);
  return advance(element);
}

bool Locator::locateDenseTile() {
  auto memref = cast<MemRefType>(type);
  if (memref.areTrailingDimsContiguous(memref.getRank()))
    return spreadWhole();
  std::optional<Linear> first = getElementOffset(model, shaped);
  if (!first || !memref.hasStaticShape())
    return false;
  access.written.subscripts = {*first + addElement(memref.getNumElements())};
  access.written.isFlat = true;
  return true;
}

/// The hardware leaves out what lies outside the tensor, but a store must not
/// start before it.
bool Locator::locateBox(ValueRange coordinates, ArrayRef<int64_t> box) {
  if (coordinates.size() != box.size() || size_t(type.getRank()) != box.size())
    return false;
  for (auto [dim, size] : llvm::enumerate(box)) {
    Linear index =
        model.get(coordinates[box.size() - 1 - dim]) + addElement(size);
    access.written.subscripts.push_back(index);
    if (access.reads)
      access.conditions.push_back(index);
    access.conditions.push_back(model.getSize(shaped, dim) - 1 - index);
  }
  return true;
}

/// The lanes of a wave write side by side, from where the first points. Each
/// takes a power of two of bytes, and at least a word.
bool Locator::locateGathered(ValueRange start, int64_t bytes) {
  std::optional<int64_t> unit = getElementBytes(type);
  if (!unit || bytes % *unit != 0)
    return false;
  if (access.reads)
    return locateRun(start, bytes / *unit);
  for (Value index : start) {
    std::optional<Linear> first = model.getInFirstLane(model.get(index));
    if (!first)
      return false;
    access.written.subscripts.push_back(*first);
  }
  auto launch = dyn_cast<gpu::LaunchOp>(model.getRoot());
  if (!launch)
    return false;
  auto count = int64_t(llvm::PowerOf2Ceil(std::max<int64_t>(bytes, 4))) / *unit;
  Linear lane = vars.mod(model.getLinearThreadId(launch), model.getWarpSize());
  return advance(lane * count + addElement(count));
}

/// Of each 64 rows, a warp has 16. Of each 8 by 8 tile of those, a lane has two
/// elements in one row. MLIR numbers the warps by the thread's x alone.
bool Locator::locateAccumulator() {
  auto launch = dyn_cast<gpu::LaunchOp>(model.getRoot());
  ArrayRef<int64_t> shape =
      cast<nvgpu::WarpgroupAccumulatorType>(op->getOperand(0).getType())
          .getFragmented()
          .getShape();
  if (!launch || type.getRank() != 2 || shape.size() != 2 ||
      shape[0] % 64 != 0 || shape[1] % 8 != 0)
    return false;
  Linear thread = model.get(launch.getThreadIds().x);
  Linear row = addElement(shape[0] / 64) * 64 + vars.floorDiv(thread, 32) * 16;
  row.add(addElement(2) * 8 + vars.mod(vars.floorDiv(thread, 4), 8));
  Linear column = addElement(shape[1] / 8) * 8 + vars.mod(thread, 4) * 2;
  access.written.subscripts = {row, column + addElement(2)};
  return true;
}
