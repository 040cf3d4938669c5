//===- WaveOps.cpp - AMD's matrix cores, and moves between lanes ----------===//

#include "core/run/execute/MatrixCores.h"
#include "core/run/execute/VendorOps.h"

#include "mlir/Dialect/AMDGPU/IR/AMDGPUDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace loopmap;
using namespace loopmap::execute;

//===----------------------------------------------------------------------===//
// Matrix cores
//===----------------------------------------------------------------------===//

static int64_t countBits(Type type) {
  auto vector = dyn_cast<VectorType>(type);
  return (vector ? vector.getNumElements() : 1) *
         getElementTypeOrSelf(type).getIntOrFloatBitWidth();
}

/// Returns whether the types are known.
template <typename Op>
static bool describeProduct(Op op, WaveProduct &product) {
  auto getFactor = [](Type type) {
    // A lone integer holds bytes.
    return isa<IntegerType>(type) ? ptx::ScalarType{ptx::ScalarType::Signed, 8}
                                  : getNumberFormat(type);
  };
  auto a = getFactor(op.getSourceA().getType());
  auto b = getFactor(op.getSourceB().getType());
  auto sums = getNumberFormat(op.getDestC().getType());
  if (!a || !b || !sums || a->bits != b->bits)
    return false;
  product = {{op.getM(), op.getN(), op.getK(), *a, *b, *sums, *sums}};
  return product.m == product.n && countBits(op.getSourceA().getType()) ==
                                       countBits(op.getSourceB().getType());
}

static std::optional<WaveProduct> describeMfma(amdgpu::MFMAOp op,
                                               int64_t lanes) {
  WaveProduct product;
  if (lanes != 64 || !describeProduct(op, product))
    return std::nullopt;
  product.blocks = op.getBlocks();
  int64_t rows = int64_t(product.m) * product.blocks;
  // The 4x4x4 of f64 has a layout of its own.
  if (rows > lanes || op.getCbsz() > 4 ||
      (product.d.bits == 64 && product.m == 4) ||
      countBits(op.getSourceA().getType()) * lanes !=
          rows * product.k * product.a.bits ||
      countBits(op.getType()) * lanes != rows * product.n * product.d.bits)
    return std::nullopt;
  if (op.getReducePrecision() && product.a.bits == 32)
    product.a.kind = product.b.kind = ptx::ScalarType::TensorFloat;
  product.broadcastBits = op.getCbsz();
  product.broadcastBlock = op.getAbid();
  product.permutation = unsigned(op.getBlgp());
  product.negatesProduct = op.getNegateA() != op.getNegateB();
  product.negatesSum = op.getNegateC();
  return product;
}

/// In the form of RDNA3, where each lane holds a whole row.
static std::optional<WaveProduct> describeWmma(amdgpu::WMMAOp op,
                                               int64_t lanes) {
  WaveProduct product;
  if (!describeProduct(op, product) || product.k != 16 ||
      countBits(op.getSourceA().getType()) != 16 * product.a.bits ||
      countBits(op.getType()) * lanes != 16 * 16 * 32)
    return std::nullopt;
  product.isWmma = true;
  if (op.getUnsignedA() && !product.a.isFloat() &&
      !getElementTypeOrSelf(op.getSourceA()).isSignedInteger())
    product.a.kind = ptx::ScalarType::Unsigned;
  if (op.getUnsignedB() && !product.b.isFloat() &&
      !getElementTypeOrSelf(op.getSourceB()).isSignedInteger())
    product.b.kind = ptx::ScalarType::Unsigned;
  product.saturates = op.getClamp();
  product.half = product.d.bits == 16 ? op.getSubwordOffset() : 0;
  return product;
}

static bool expandWaveProduct(Emitter &emitter, Operation *op,
                              std::optional<WaveProduct> product) {
  if (product)
    replaceWithProduct(emitter, op, *product, op->getOperand(0),
                       op->getOperand(1), op->getOperand(2));
  return product.has_value();
}

//===----------------------------------------------------------------------===//
// Data that lanes pass on
//===----------------------------------------------------------------------===//

/// The lane that `lane` reads, or -1 if there is none.
static int64_t findDppSource(amdgpu::DPPOp op, int64_t lane, int64_t lanes) {
  constexpr int64_t rowLanes = 16;
  int64_t inRow = lane % rowLanes, first = lane - inRow;
  auto shift = dyn_cast_if_present<IntegerAttr>(op.getPermArgumentAttr());
  int64_t by = shift ? shift.getInt() : 0;
  using enum amdgpu::DPPPerm;
  switch (op.getKind()) {
  case quad_perm:
    return lane / 4 * 4 +
           cast<IntegerAttr>(
               cast<ArrayAttr>(op.getPermArgumentAttr())[lane % 4])
               .getInt();
  case row_shl:
    return inRow + by < rowLanes ? lane + by : -1;
  case row_shr:
    return inRow >= by ? lane - by : -1;
  case row_ror:
    return first + ((inRow - by) & (rowLanes - 1));
  case wave_shl:
    return lane + 1 < lanes ? lane + 1 : -1;
  case wave_shr:
    return lane - 1;
  case wave_ror:
    return (lane + lanes - 1) % lanes;
  case wave_rol:
    return (lane + 1) % lanes;
  case row_mirror:
    return lane ^ (rowLanes - 1);
  case row_half_mirror:
    return lane ^ (rowLanes / 2 - 1);
  case row_bcast_15:
    return first - 1;
  case row_bcast_31:
    return lane >= 2 * rowLanes ? 2 * rowLanes - 1 : -1;
  }
  llvm_unreachable("unknown permutation");
}

/// A lane that the masks leave out keeps the old value. So does one with no
/// source, unless `bound_ctrl` gives it zero.
static bool expandDpp(Emitter &emitter, amdgpu::DPPOp op, int64_t lanes) {
  enum : int32_t { KeepsOld = -1, GetsZero = -2 };
  TypedAttr zero = emitter.getZeroAttr(op.getType());
  if (!zero)
    return false;
  SmallVector<int32_t> sources;
  for (int64_t lane : llvm::seq(lanes)) {
    int64_t source = findDppSource(op, lane, lanes);
    if (source < 0 && op.getBoundCtrl())
      source = GetsZero;
    bool isWritten =
        op.getRowMask() >> lane / 16 & op.getBankMask() >> lane / 4 % 4 & 1;
    sources.push_back(isWritten ? int32_t(source) : KeepsOld);
  }
  Value table =
      arith::ConstantOp::create(emitter, emitter.getI32VectorAttr(sources));
  Value lane = emitter.query(Query::OwnLane);
  Value source = arith::IndexCastOp::create(
      emitter, emitter.getIndexType(),
      vector::ExtractOp::create(emitter, table, OpFoldResult(lane)));
  auto pick = [&](arith::CmpIPredicate predicate, int64_t number, Value taken,
                  Value passed) -> Value {
    return arith::SelectOp::create(emitter,
                                   arith::CmpIOp::create(emitter, predicate,
                                                         source,
                                                         emitter.index(number)),
                                   taken, passed);
  };
  using enum arith::CmpIPredicate;
  Value read = emitter.readLane(op.getSrc(), pick(sge, 0, source, lane));
  emitter.replace(op, pick(sge, 0, read,
                           pick(eq, KeepsOld, op.getOld(),
                                arith::ConstantOp::create(emitter, zero))));
  return true;
}

bool execute::expandWaveOp(Emitter &emitter, Operation *op) {
  int64_t lanes = emitter.options.target->warpSize;
  if (auto dpp = dyn_cast<amdgpu::DPPOp>(op))
    return expandDpp(emitter, dpp, lanes);
  if (auto mfma = dyn_cast<amdgpu::MFMAOp>(op))
    return expandWaveProduct(emitter, op, describeMfma(mfma, lanes));
  auto wmma = dyn_cast<amdgpu::WMMAOp>(op);
  return wmma && expandWaveProduct(emitter, op, describeWmma(wmma, lanes));
}
