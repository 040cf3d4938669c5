//===- Clusters.cpp - A block's place in its cluster, as linear forms -----===//

#include "core/analysis/facts/GpuOps.h"
#include "core/analysis/facts/IndexModel.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"

using namespace loopmap;

std::optional<Dim3> IndexModel::getClusterSize() {
  constexpr int64_t maxBlocks = 16;
  auto launch = dyn_cast<gpu::LaunchOp>(root);
  if (!launch)
    return std::nullopt;
  Dim3 size = {};
  if (auto given = launch.getClusterSizeOperandValues()) {
    for (auto [blocks, value] :
         llvm::zip(size, std::array{given->x, given->y, given->z}))
      blocks = get(value).getConstant().value_or(0);
  } else if (auto stated =
                 root->getAttrOfType<DenseI64ArrayAttr>(clusterSizeAttrName)) {
    llvm::copy(stated.asArrayRef().take_front(size.size()), size.begin());
  }
  if (llvm::any_of(size, [&](int64_t n) { return n < 1 || n > maxBlocks; }) ||
      llvm::product_of(size) > maxBlocks)
    return std::nullopt;
  return size;
}

/// `value` is an argument of the launch, or is read from a register.
std::optional<Linear> IndexModel::modelCluster(Value value) {
  std::optional<Dim3> size = getClusterSize();
  if (!size)
    return std::nullopt;
  auto launch = cast<gpu::LaunchOp>(root);
  auto getBlockId = [&](unsigned dim) {
    return get(launch.getBody().getArgument(dim));
  };
  auto getPlace = [&](unsigned dim) {
    return vars.mod(getBlockId(dim), (*size)[dim]);
  };
  auto getClusterId = [&](unsigned dim) {
    return vars.floorDiv(getBlockId(dim), (*size)[dim]);
  };
  Operation *op = value.getDefiningOp();
  if (!op) {
    if (!launch.hasClusterSize())
      return std::nullopt;
    gpu::KernelDim3 ids = *launch.getClusterIds(),
                    sizes = *launch.getClusterSize();
    for (auto [dim, id, count] :
         llvm::enumerate(std::array{ids.x, ids.y, ids.z},
                         std::array{sizes.x, sizes.y, sizes.z}))
      if (value == id || value == count)
        return value == id ? getClusterId(dim) : (*size)[dim];
    return std::nullopt;
  }
  StringRef name = op->getName().getStringRef();
  name.consume_front("nvvm.read.ptx.sreg.");
  if (name == "cluster.ctarank")
    return (getPlace(2) * (*size)[1] + getPlace(1)) * (*size)[0] + getPlace(0);
  if (name == "cluster.nctarank")
    return llvm::product_of(*size);
  unsigned dim = getRegisterDim(op);
  if (name == "gpu.cluster_block_id" || name.starts_with("cluster.ctaid."))
    return getPlace(dim);
  if (name == "gpu.cluster_id" || name.starts_with("clusterid."))
    return getClusterId(dim);
  if (name == "gpu.cluster_dim_blocks" || name.starts_with("cluster.nctaid."))
    return (*size)[dim];
  return std::nullopt;
}
