//===- UnsharedAccesses.cpp - The bounds of tensors, and shapes that agree ===//
//
// A tensor or a vector is a value, so its elements have bounds and no races. An
// op whose operands must agree in shape walks each as far as another says.
//
//===----------------------------------------------------------------------===//

#include "core/analysis/facts/Buffers.h"
#include "core/analysis/facts/Locator.h"
#include "core/analysis/facts/Sizes.h"
#include "core/base/ir/DeclaredOps.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/Interfaces/IndexingMapOpInterface.h"

using namespace loopmap;

namespace {
struct UnsharedCollector {
  IndexModel &model;
  Operation *op;
  std::vector<Access> &accesses;

  void collect();
  bool collectTensorOp();
  void add(Value shaped, bool writes, function_ref<bool(Access &)> locate);
  void addOwnElements(Value tensor, bool writes);
  void addCover(Value shaped, ArrayRef<Linear> sizes, bool writes,
                bool isExact);
  void addRequirement(Value tensor, const Linear &condition);
  void addAgreement(Value first, Value other, bool writesOther);
  void addLoops(ArrayRef<Linear> loops);
  void addSlice(const DeclaredSlice &slice);
  void addPosition(Value vector, ArrayRef<OpFoldResult> position, bool writes);
  void addLanePosition(Value matrix, ValueRange position, bool writes);
  void collectPositions();
};
} // namespace

static bool hasRankedShape(Value value) {
  return isa<MemRefType, RankedTensorType>(value.getType());
}

static Linear evaluateAt(VarTable &vars, AffineExpr expr,
                         ArrayRef<Linear> dims) {
  if (auto constant = dyn_cast<AffineConstantExpr>(expr))
    return constant.getValue();
  if (auto dim = dyn_cast<AffineDimExpr>(expr))
    return dims[dim.getPosition()];
  // The maps of linalg have no symbols.
  auto binary = cast<AffineBinaryOpExpr>(expr);
  Linear a = evaluateAt(vars, binary.getLHS(), dims);
  Linear b = evaluateAt(vars, binary.getRHS(), dims);
  switch (expr.getKind()) {
  case AffineExprKind::Add:
    return a + b;
  case AffineExprKind::Mul:
    return vars.multiply(a, b);
  case AffineExprKind::Mod:
    return vars.mod(a, b);
  case AffineExprKind::FloorDiv:
    return vars.floorDiv(a, b);
  default:
    return vars.ceilDiv(a, b);
  }
}

/// The access is to `shaped` itself: whether a view lies within its source is
/// for the op's ordinary access to say.
void UnsharedCollector::add(Value shaped, bool writes,
                            function_ref<bool(Access &)> locate) {
  Access access{.op = op,
                .scope = &model.getScope(op->getBlock()),
                .reads = !writes,
                .writes = writes,
                .buffer = shaped};
  if (hasRankedShape(shaped) && locate(access))
    access.resolved = access.written;
  else
    access.written = {};
  accesses.push_back(std::move(access));
}

void UnsharedCollector::addOwnElements(Value tensor, bool writes) {
  add(tensor, writes,
      [&](Access &access) { return Locator(model, access, tensor).locate(); });
}

/// `shaped` must be at least as large as `sizes`.
void UnsharedCollector::addCover(Value shaped, ArrayRef<Linear> sizes,
                                 bool writes, bool isExact) {
  if (hasRankedShape(shaped) && ArrayRef(getSizes(model, shaped)) == sizes)
    return;
  add(shaped, writes, [&](Access &access) {
    access.isExact = isExact;
    return Locator(model, access, shaped).spreadOver(sizes);
  });
}

/// What the op does to `tensor` is undefined unless `condition` holds.
void UnsharedCollector::addRequirement(Value tensor, const Linear &condition) {
  if (model.vars.getRange(condition).lo >= 0)
    return;
  add(tensor, /*writes=*/false, [&](Access &access) {
    // The subscripts are negative just where it is broken.
    access.isExact = false;
    access.conditions.push_back(negateCondition(condition));
    access.written.memref = tensor;
    access.written.subscripts.assign(
        cast<ShapedType>(tensor.getType()).getRank(), condition);
    return true;
  });
}

/// MLIR's lowerings take the sizes from `first`. So they overrun a smaller
/// `other`, and what they do with a larger one is only undefined.
void UnsharedCollector::addAgreement(Value first, Value other,
                                     bool writesOther) {
  if (!hasRankedShape(first) || !hasRankedShape(other))
    return add(other, writesOther, [](Access &) { return false; });
  addCover(other, getSizes(model, first), writesOther, /*isExact=*/true);
  addCover(first, getSizes(model, other), /*writes=*/false, /*isExact=*/false);
}

void UnsharedCollector::addLoops(ArrayRef<Linear> loops) {
  SmallVector<AffineMap> maps =
      cast<IndexingMapOpInterface>(op).getIndexingMapsArray();
  // By loop, the operand and the dimension that it has its size from.
  SmallVector<std::pair<Value, unsigned>> sources(loops.size());
  for (auto [use, indexing] : llvm::zip(op->getOpOperands(), maps)) {
    Value operand = use.get();
    AffineMap map = indexing;
    bool agrees = true;
    for (auto [dim, subscript] : llvm::enumerate(map.getResults())) {
      auto loop = dyn_cast<AffineDimExpr>(subscript);
      Linear size = model.getSize(operand, dim);
      agrees &= loop && size == loops[loop.getPosition()];
      if (!loop)
        continue;
      auto &[source, sourceDim] = sources[loop.getPosition()];
      if (!source) {
        source = operand;
        sourceDim = dim;
      }
      SmallVector<Linear> sizes = getSizes(model, source);
      sizes[sourceDim] = size;
      addCover(source, sizes, /*writes=*/false, /*isExact=*/false);
    }
    if (agrees)
      continue;
    bool writes = cast<DestinationStyleOpInterface>(op).isDpsInit(&use);
    add(operand, writes, [&](Access &access) {
      Locator locator(model, access, operand);
      for (const Linear &size : loops)
        locator.addElement(size);
      for (AffineExpr subscript : map.getResults())
        access.written.subscripts.push_back(
            evaluateAt(model.vars, subscript, access.elements));
      return true;
    });
  }
}

/// No size is negative, and the tensor is as large as its slice.
void UnsharedCollector::addSlice(const DeclaredSlice &slice) {
  SmallVector<Linear> sizes;
  for (OpFoldResult size : slice.tensorSizes)
    addRequirement(slice.buffer, sizes.emplace_back(model.get(size)));
  addCover(slice.tensor, sizes, /*writes=*/false, /*isExact=*/true);
  for (auto [size, own] : llvm::zip(sizes, getSizes(model, slice.tensor)))
    addRequirement(slice.tensor, size - own);
}

static bool mayDropStores(Type type) {
  auto memref = dyn_cast<MemRefType>(type);
  Attribute space = memref ? memref.getMemorySpace() : Attribute();
  return space && space.getDialect().getNamespace() == "amdgpu";
}

/// Whether what `op` gives is sure to count. It is only poison that a position
/// outside a vector gives, and code may drop that again.
static bool isSurelyUsed(Operation *op) {
  constexpr size_t maxOps = 64;
  llvm::SmallSetVector<Operation *, 8> reached;
  reached.insert(op);
  for (size_t next = 0; next < std::min(reached.size(), maxOps); ++next)
    for (Operation *user : reached[next]->getUsers()) {
      if (user->getBlock() != op->getBlock() || user->getNumRegions() != 0 ||
          llvm::any_of(user->getOperandTypes(), mayDropStores))
        continue;
      if (isa<memref::StoreOp, memref::AtomicRMWOp, vector::StoreOp,
              affine::AffineStoreOp, LLVM::StoreOp>(user))
        return true;
      if (auto write = dyn_cast<vector::TransferWriteOp>(user);
          write && !write.getMask())
        return true;
      if (user->hasTrait<OpTrait::Elementwise>() && !isa<arith::SelectOp>(user))
        reached.insert(user);
    }
  return false;
}

void UnsharedCollector::addPosition(Value vector,
                                    ArrayRef<OpFoldResult> position,
                                    bool writes) {
  auto type = cast<VectorType>(vector.getType());
  Access access{.op = op,
                .scope = &model.getScope(op->getBlock()),
                .reads = !writes,
                .writes = writes,
                .buffer = vector,
                .written = {vector, SmallVector<Linear, 2>(type.getRank())}};
  bool isInside = true;
  for (auto [index, subscript, size] :
       llvm::zip(position, access.written.subscripts, type.getShape())) {
    // The verifier has seen a number, and -1 asks for poison.
    if (isa<Value>(index))
      subscript = model.get(index);
    // LLVM reads a position as unsigned.
    if (auto value = dyn_cast<Value>(index))
      if (auto word = dyn_cast<IntegerType>(value.getType());
          word && word.getWidth() < 32)
        subscript = model.vars.mod(subscript, int64_t(1) << word.getWidth());
    Interval range = model.vars.getRange(subscript);
    isInside &= range.lo >= 0 && range.hi < size;
  }
  if (isInside)
    return;
  access.isExact = !type.isScalable() && isSurelyUsed(op);
  access.resolved = access.written;
  accesses.push_back(std::move(access));
}

/// The target says how many elements of a matrix a lane holds. That is at least
/// its share in the widest subgroup.
void UnsharedCollector::addLanePosition(Value matrix, ValueRange position,
                                        bool writes) {
  constexpr int64_t maxLanes = 64;
  int64_t share = llvm::divideCeil(
      ShapedType::getNumElements(
          cast<gpu::MMAMatrixType>(matrix.getType()).getShape()),
      maxLanes);
  if (position.size() == 1)
    if (Interval range = model.vars.getRange(model.get(position.front()));
        range.lo >= 0 && range.hi < share)
      return;
  add(matrix, writes, [](Access &) { return false; });
}

void UnsharedCollector::collectPositions() {
  if (auto extract = dyn_cast<vector::ExtractOp>(op))
    addPosition(extract.getSource(), extract.getMixedPosition(), false);
  else if (auto insert = dyn_cast<vector::InsertOp>(op))
    addPosition(insert.getDest(), insert.getMixedPosition(), true);
  else if (auto extract = dyn_cast<LLVM::ExtractElementOp>(op))
    addPosition(extract.getVector(), {Value(extract.getPosition())}, false);
  else if (auto insert = dyn_cast<LLVM::InsertElementOp>(op))
    addPosition(insert.getVector(), {Value(insert.getPosition())}, true);
  else if (auto extract = dyn_cast<gpu::SubgroupMmaExtractThreadLocalOp>(op))
    addLanePosition(extract.getMatrix(), extract.getIndices(), false);
  else if (auto insert = dyn_cast<gpu::SubgroupMmaInsertThreadLocalOp>(op))
    addLanePosition(insert.getMatrix(), insert.getIndices(), true);
}

/// Whether nothing of `op` can be a subscript, or a size that may be wrong.
static bool leavesNothingToCheck(Operation *op) {
  auto isHarmless = [](Type type) {
    auto shaped = dyn_cast<ShapedType>(type);
    return (!shaped || shaped.hasStaticShape()) &&
           isa<FloatType>(shaped ? shaped.getElementType() : type);
  };
  return llvm::all_of(op->getOperandTypes(), isHarmless) &&
         llvm::all_of(op->getResultTypes(), isHarmless);
}

/// Returns false if it is not known what `op` asks of its tensors.
bool UnsharedCollector::collectTensorOp() {
  if (std::optional<DeclaredOp> declared = findDeclaration(op))
    return declared->kind == DeclaredOp::Kind::Identity ||
           leavesNothingToCheck(op);
  if (isa<tensor::ExtractSliceOp, tensor::InsertSliceOp,
          tensor::ParallelInsertSliceOp>(op))
    for (Value size : cast<OffsetSizeAndStrideOpInterface>(op).getSizes())
      addRequirement(op->getOperand(0), model.get(size));
  if (isa<tensor::ExtractOp, tensor::ExtractSliceOp, vector::TransferReadOp,
          vector::GatherOp, vector::ScatterOp>(op)) {
    addOwnElements(op->getOperand(0), isa<vector::ScatterOp>(op));
  } else if (isa<tensor::InsertOp, vector::TransferWriteOp>(op)) {
    addOwnElements(op->getOperand(1), /*writes=*/true);
  } else if (isa<tensor::InsertSliceOp, tensor::ParallelInsertSliceOp>(op)) {
    addOwnElements(op->getOperand(1), /*writes=*/true);
    auto insertion = dyn_cast<tensor::InsertSliceOp>(op);
    llvm::SmallBitVector dropped =
        insertion ? insertion.getDroppedDims()
                  : cast<tensor::ParallelInsertSliceOp>(op).getDroppedDims();
    SmallVector<Linear> sizes;
    for (auto [dim, size] : llvm::enumerate(
             cast<OffsetSizeAndStrideOpInterface>(op).getMixedSizes()))
      if (!dropped[dim])
        sizes.push_back(model.get(size));
    Value source = op->getOperand(0);
    addCover(source, sizes, /*writes=*/false, /*isExact=*/true);
    for (auto [size, own] : llvm::zip(sizes, getSizes(model, source)))
      addRequirement(source, size - own);
  } else if (auto reshape = dyn_cast<tensor::ExpandShapeOp>(op)) {
    SmallVector<Linear> sizes;
    for (const ReassociationIndices &group :
         reshape.getReassociationIndices()) {
      Linear &size = sizes.emplace_back(1);
      for (int64_t dim : group)
        size = model.vars.multiply(size, model.getSize(reshape, dim));
    }
    addCover(reshape.getSrc(), sizes, /*writes=*/false, /*isExact=*/true);
  } else if (isa<tensor::CastOp>(op)) {
    // Like a cast of a memref, it touches nothing by itself.
    if (hasRankedShape(op->getResult(0)))
      addCover(op->getOperand(0), getSizes(model, op->getResult(0)),
               /*writes=*/false, /*isExact=*/false);
  } else if (auto concat = dyn_cast<tensor::ConcatOp>(op)) {
    Linear room = model.getSize(concat, concat.getDim());
    for (Value part : concat.getInputs()) {
      SmallVector<Linear> sizes = getSizes(model, concat);
      sizes[concat.getDim()] = model.getSize(part, concat.getDim());
      addCover(part, sizes, /*writes=*/false, /*isExact=*/false);
      room.add(sizes[concat.getDim()], -1);
    }
    addRequirement(concat, room);
  } else if (auto pad = dyn_cast<tensor::PadOp>(op)) {
    for (auto [dim, low, high] :
         llvm::enumerate(pad.getMixedLowPad(), pad.getMixedHighPad())) {
      Linear before = model.get(low), after = model.get(high);
      for (const Linear &condition : {before, after,
                                      model.getSize(pad, dim) - before - after -
                                          model.getSize(pad.getSource(), dim)})
        addRequirement(pad.getSource(), condition);
    }
  } else if (op->hasTrait<OpTrait::Elementwise>()) {
    // A select with one condition for all picks a whole tensor.
    if (isa<TensorType>(op->getOperand(0).getType()))
      for (Value other : op->getOperands().drop_front())
        addAgreement(op->getOperand(0), other, /*writesOther=*/false);
  } else {
    auto isStatic = [](Type type) {
      auto shaped = dyn_cast<ShapedType>(type);
      return !shaped || shaped.hasStaticShape();
    };
    StringRef name = op->getName().getStringRef();
    // The verifier has compared the static shapes of these.
    if (isa<tensor::ReshapeOp>(op) || name == "linalg.pack" ||
        name == "linalg.unpack")
      return llvm::all_of(op->getOperandTypes(), isStatic) &&
             llvm::all_of(op->getResultTypes(), isStatic) &&
             llvm::none_of(op->getOperandTypes(), llvm::IsaPred<IndexType>);
    return isa<tensor::DimOp, tensor::RankOp, tensor::CollapseShapeOp,
               tensor::BitcastOp>(op) ||
           llvm::is_contained({"scf", "affine", "cf", "bufferization"},
                              op->getName().getDialectNamespace()) ||
           op->hasTrait<OpTrait::IsTerminator>();
  }
  return true;
}

void UnsharedCollector::collect() {
  if (std::optional<SmallVector<Linear>> loops = getLoopSizes(model, op))
    return addLoops(*loops);
  if (std::optional<DeclaredSlice> slice = findDeclaredSlice(op))
    return addSlice(*slice);
  StringRef name = op->getName().getStringRef();
  if (isa<memref::CopyOp>(op) || name == "linalg.softmax" ||
      name == "bufferization.materialize_in_destination")
    return addAgreement(op->getOperand(0), op->getOperand(1),
                        /*writesOther=*/true);
  auto tensor = llvm::find_if(op->getOperands(), [](Value operand) {
    return isa<TensorType>(operand.getType());
  });
  if (tensor != op->operand_end() && !collectTensorOp())
    add(*tensor, /*writes=*/false, [](Access &) { return false; });
}

static bool isMemrefCopy(Operation *op) {
  return (isa<memref::CopyOp>(op) ||
          op->getName().getStringRef() == "linalg.copy") &&
         llvm::all_of(op->getOperandTypes(), llvm::IsaPred<MemRefType>);
}

void loopmap::collectUnsharedAccesses(IndexModel &model, Operation *op,
                                      std::vector<Access> &accesses) {
  if (llvm::any_of(op->getOperandTypes(),
                   llvm::IsaPred<BaseMemRefType, TensorType>))
    UnsharedCollector{model, op, accesses}.collect();
  UnsharedCollector{model, op, accesses}.collectPositions();
  // A copy onto itself races with nothing, and so is left out of the others.
  if (isMemrefCopy(op) && getUnderlyingBuffer(op->getOperand(0)) ==
                              getUnderlyingBuffer(op->getOperand(1))) {
    accesses.push_back(getWholeAccess(model, op, op->getOperand(0)));
    accesses.back().reads = true;
  }
}
