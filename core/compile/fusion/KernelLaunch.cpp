//===- KernelLaunch.cpp - The loops over the blocks and threads of a kernel
//===//

#include "core/analysis/nest/Mapping.h"
#include "core/compile/fusion/KernelBuilder.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"

using namespace loopmap;

/// How many blocks share a dynamic dimension for which the grid has no axis.
static constexpr int64_t blocksOfLoopedDim = 8;

/// The numbers of the `sizes` that get a fixed share of the last axis of the
/// grid, as the proofs follow a division only by a constant.
static SmallVector<size_t> findSharingAxes(ArrayRef<Value> sizes) {
  constexpr size_t gridAxes = 3;
  SmallVector<size_t> sharing;
  auto isStatic = [](Value size) { return matchPattern(size, m_Constant()); };
  if (llvm::all_of(sizes, isStatic))
    return sharing;
  for (bool wantsStatic : {true, false})
    for (size_t axis : llvm::reverse(llvm::seq(sizes.size())))
      if (sizes.size() - sharing.size() > gridAxes &&
          isStatic(sizes[axis]) == wantsStatic)
        sharing.push_back(axis);
  return sharing;
}

Operation *
KernelBuilder::writeLaunch(ArrayRef<Value> grid, ArrayRef<unsigned> outer,
                           int64_t threads,
                           function_ref<void(ValueRange, Value, Point)> body) {
  Values counts(grid);
  for (unsigned dim : llvm::reverse(outer))
    counts.push_back(getExtent(dim));
  SmallVector<size_t> sharing = findSharingAxes(counts), own;
  auto getShare = [&](size_t axis) {
    return std::max<int64_t>(
        getConstantIntValue(counts[axis]).value_or(blocksOfLoopedDim), 1);
  };
  Values sizes;
  for (auto [axis, count] : llvm::enumerate(counts))
    if (!llvm::is_contained(sharing, axis)) {
      own.push_back(axis);
      sizes.push_back(count);
    }
  for (size_t axis : sharing)
    sizes.back() =
        mul(sizes.back(),
            getConstantIntValue(counts[axis]) == 0 ? 0 : getShare(axis));
  auto first =
      sizes.size() > 3 ? gpu::MappingId::LinearDim0 : gpu::MappingId::DimX;
  SmallVector<Attribute> mapping;
  for (size_t dim = 0; dim < sizes.size(); ++dim)
    mapping.push_back(getAttr<gpu::GPUBlockMappingAttr>(
        gpu::MappingId(llvm::to_underlying(first) + dim)));

  auto blocks = scf::ForallOp::create(*this, getAsOpFoldResult(sizes),
                                      ValueRange(), getArrayAttr(mapping));
  blocks->setAttr(distinctAttrName, getUnitAttr());
  InsertionGuard guard(*this);
  setInsertionPointToStart(blocks.getBody());
  Values ids(counts.size());
  for (auto [axis, id] : llvm::zip(own, blocks.getInductionVars()))
    ids[axis] = id;
  for (size_t axis : sharing) {
    Value &last = ids[own.back()];
    ids[axis] = rem(last, getShare(axis));
    last = div(last, getShare(axis));
    if (matchPattern(counts[axis], m_Constant()))
      continue;
    auto rest = scf::ForOp::create(*this, ids[axis], counts[axis],
                                   index(blocksOfLoopedDim));
    ids[axis] = rest.getInductionVar();
    setInsertionPointToStart(rest.getBody());
  }
  threadLoop = scf::ForallOp::create(
      *this, ArrayRef<OpFoldResult>{getIndexAttr(threads)}, ValueRange(),
      getArrayAttr(getAttr<gpu::GPUThreadMappingAttr>(gpu::MappingId::DimX)));
  alignedBuffers.clear();
  setInsertionPointToStart(threadLoop.getBody());
  Point point(fused.dims.size());
  for (auto [dim, id] : llvm::zip(outer, llvm::reverse(ids)))
    point[dim] = name(id, "d" + Twine(dim));
  body(ArrayRef(ids).take_front(grid.size()),
       name(threadLoop.getInductionVar(0), "thread"), std::move(point));
  return blocks;
}
