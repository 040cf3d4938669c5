//===- WarpgroupProducts.cpp - What a wgmma reads, and who uses its sums --===//
//
// A descriptor of `nvvm.wgmma.mma_async` is an integer. It has the start of the
// matrix, two strides and a swizzle, in fields that the PTX ISA gives.
//
//===----------------------------------------------------------------------===//

#include "core/analysis/facts/Addresses.h"
#include "core/analysis/facts/ByteAddress.h"
#include "core/analysis/facts/SyncReader.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/NVGPU/IR/NVGPUDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/SetVector.h"

#include <array>

using namespace loopmap;

static constexpr int64_t chunkBytes = 16, linesInGroup = 8;
/// Each product is 32 bytes deep.
static constexpr int64_t depthBits = 256;
static constexpr uint64_t fieldMask = 0x3fff;

namespace {
struct MatrixDescriptor {
  Value address;
  /// The matrix starts so many chunks after `address`.
  Linear chunks;
  /// All bits but those of its start.
  uint64_t fields = 0;
};
} // namespace

/// The forms of the model stop short of the top bits, which give the swizzle.
static std::optional<uint64_t> foldWord(Value value, unsigned effort = 16) {
  if (APInt number; matchPattern(value, m_ConstantInt(&number)))
    return number.tryZExtValue();
  Operation *op = value.getDefiningOp();
  if (effort == 0 || !value.getType().isInteger(64) ||
      !isa_and_present<arith::OrIOp, arith::AddIOp, arith::ShLIOp>(op))
    return std::nullopt;
  std::optional<uint64_t> b = foldWord(op->getOperand(1), effort / 4);
  std::optional<uint64_t> a =
      b ? foldWord(op->getOperand(0), effort - 1) : std::nullopt;
  if (!a || (isa<arith::ShLIOp>(op) && *b >= 64))
    return std::nullopt;
  return isa<arith::OrIOp>(op)    ? *a | *b
         : isa<arith::AddIOp>(op) ? *a + *b
                                  : *a << *b;
}

/// The other operand, if `value` comes from an `Op` with `number` on its right.
template <typename Op>
static Value skipOpWith(Value value, uint64_t number) {
  auto op = value ? value.getDefiningOp<Op>() : nullptr;
  return op && foldWord(op.getRhs()) == number ? op.getLhs() : Value();
}

/// The address of which `value` is bits 4 to 17, or null.
static Value matchAddressField(Value value) {
  Value address =
      skipOpWith<arith::ShLIOp>(skipOpWith<arith::ShRUIOp>(value, 50), 46);
  if (Value shifted = skipOpWith<arith::AndIOp>(value, fieldMask))
    value = shifted;
  if (!address)
    address = skipOpWith<arith::ShRUIOp>(value, 4);
  if (Value whole = skipOpWith<arith::AndIOp>(address, fieldMask << 4 | 0xf))
    address = whole;
  if (!address)
    return {};
  if (auto wider = address.getDefiningOp<arith::ExtUIOp>())
    address = wider.getIn();
  if (auto number = address.getDefiningOp<LLVM::PtrToIntOp>())
    address = number.getArg();
  return findAddressedMemref(address) ? address : Value();
}

static std::optional<MatrixDescriptor>
decodeDescriptor(IndexModel &model, Value value, unsigned effort = 64) {
  if (Value address = matchAddressField(value))
    return MatrixDescriptor{address};
  Operation *op = value.getDefiningOp();
  if (!op || effort == 0)
    return std::nullopt;
  if (isa<arith::ExtUIOp>(op) || skipOpWith<arith::ShLIOp>(value, 0))
    return decodeDescriptor(model, op->getOperand(0), effort - 1);
  if (!isa<arith::OrIOp, arith::AddIOp>(op))
    return std::nullopt;
  for (unsigned side : {0, 1}) {
    // Only chains to the left are long.
    std::optional<MatrixDescriptor> found = decodeDescriptor(
        model, op->getOperand(side), side == 0 ? effort - 1 : effort / 8);
    if (!found)
      continue;
    Value other = op->getOperand(1 - side);
    std::optional<uint64_t> word = foldWord(other);
    if (isa<arith::OrIOp>(op)) {
      if (!word || (*word & fieldMask) != 0)
        return std::nullopt;
      found->fields |= *word;
    } else if (word && !llvm::isInt<15>(int64_t(*word))) {
      found->fields += *word & ~fieldMask;
      found->chunks.add(int64_t(*word & fieldMask));
    } else {
      // A step into the other fields leaves all workgroup memory, which the
      // proof of bounds finds.
      found->chunks.add(model.get(other));
    }
    return found;
  }
  return std::nullopt;
}

/// Memory holds groups of 8 lines, each as long as the swizzle. A line runs
/// along the depth, or across it if the matrix is transposed.
bool SyncReader::addFactor(Value descriptor, bool isTransposed, int64_t rows,
                           int64_t depth, int64_t elementBits) {
  constexpr int64_t patternStep = 128;
  VarTable &vars = model.vars;
  std::optional<MatrixDescriptor> matrix = decodeDescriptor(model, descriptor);
  std::optional<ByteAddress> base =
      matrix ? getByteAddress(model, matrix->address) : std::nullopt;
  // A base offset shifts the swizzle's pattern.
  if (!base || (matrix->fields >> 49 & 7) != 0)
    return false;
  auto leading = int64_t(matrix->fields >> 16 & fieldMask),
       stride = int64_t(matrix->fields >> 32 & fieldMask);
  unsigned mode = matrix->fields >> 62;
  int64_t inLine = mode == 0 ? 1 : 16 >> mode;
  if (isTransposed && mode == 0)
    std::swap(leading, stride);
  int64_t lines = isTransposed ? depth : rows;
  int64_t chunks = (isTransposed ? rows : depth) * elementBits / 8 / chunkBytes;
  if (chunks == 0 || lines % linesInGroup != 0)
    return false;

  auto locate = [&](Locator &locator) {
    Linear chunk = vars.floorDiv(base->offset, chunkBytes) + matrix->chunks;
    chunk.add(locator.addElement(lines / linesInGroup), stride);
    chunk.add(locator.addElement(linesInGroup), inLine);
    Linear along = locator.addElement(chunks);
    chunk.add(vars.floorDiv(along, inLine) * leading + vars.mod(along, inLine));
    // The swizzle only moves chunks within a line.
    Linear row =
        vars.mod(vars.floorDiv(chunk, patternStep / chunkBytes), inLine);
    std::optional<Linear> moved =
        inLine == 1 ? chunk : vars.flipLowBits(chunk, row);
    return moved &&
           locator.setBytes(matrix->address, *moved * chunkBytes - base->offset,
                            chunkBytes);
  };
  if (!addAccess(matrix->address, /*writes=*/false, Queue::Matrices, locate))
    return false;
  accesses.back().maker = Access::Maker::Warp;
  return true;
}

/// Whether the last of the products that MLIR makes of `mma` reads within the
/// tile of `made`. MLIR's steps and strides suit only some shapes.
static bool staysInTile(nvgpu::WarpgroupMmaOp mma,
                        nvgpu::WarpgroupGenerateDescriptorOp made, bool isLhs) {
  constexpr int64_t rowsInBand = 64;
  MemRefType lhs = mma.getDescriptorA().getType().getTensor();
  MemRefType rhs = mma.getDescriptorB().getType().getTensor();
  MemRefType tile = made.getTensor().getType();
  nvgpu::TensorMapDescriptorType map = made.getTensorMap().getType();
  if (!llvm::all_of(std::array{lhs, rhs, tile, map.getTensor()},
                    [](MemRefType type) {
                      return type.hasStaticShape() && type.getRank() != 0 &&
                             type.getElementType().isIntOrFloat();
                    }))
    return false;
  int64_t bits = lhs.getElementTypeBitWidth(), depth = depthBits / bits;
  int64_t lastDepth = lhs.getDimSize(1) - depth;
  int64_t start = isLhs ? lastDepth + (lhs.getDimSize(0) / rowsInBand - 1) *
                                          lhs.getDimSize(1) * lhs.getDimSize(1)
                        : lastDepth * rhs.getDimSize(0);
  int64_t rows = isLhs ? rowsInBand : rhs.getDimSize(1);
  bool isTransposed =
      (isLhs ? mma.getTransposeA() : mma.getTransposeB()).value_or(false);

  int64_t inLine = int64_t(1) << unsigned(map.getSwizzle());
  int64_t width = inLine == 1 ? 1 : inLine * chunkBytes;
  int64_t leading = map.getTensor().getDimSize(0) * width / chunkBytes;
  int64_t stride = linesInGroup * width / chunkBytes;
  if (isTransposed && inLine == 1)
    std::swap(leading, stride);
  auto countChunks = [&](int64_t elements) {
    return elements * bits / 8 / chunkBytes;
  };
  int64_t along = countChunks(isTransposed ? rows : depth) - 1;
  int64_t last = countChunks(start) +
                 ((isTransposed ? depth : rows) / linesInGroup - 1) * stride +
                 (linesInGroup - 1) * inLine + along / inLine * leading +
                 along % inLine;
  return ((last | (inLine - 1)) + 1) * chunkBytes * 8 <=
         tile.getNumElements() * tile.getElementTypeBitWidth();
}

bool SyncReader::readWarpgroupProduct() {
  if (auto mma = dyn_cast<NVVM::WgmmaMmaAsyncOp>(op)) {
    NVVM::MMAShapeAttr shape = mma.getShape();
    int64_t depth = shape.getK();
    return depth > 0 &&
           addFactor(mma.getDescriptorA(),
                     mma.getLayoutA() == NVVM::MMALayout::col, shape.getM(),
                     depth, depthBits / depth) &&
           addFactor(mma.getDescriptorB(),
                     mma.getLayoutB() == NVVM::MMALayout::row, shape.getN(),
                     depth, depthBits / depth);
  }
  auto mma = cast<nvgpu::WarpgroupMmaOp>(op);
  for (bool isLhs : {true, false}) {
    auto made = (isLhs ? mma.getDescriptorA() : mma.getDescriptorB())
                    .getDefiningOp<nvgpu::WarpgroupGenerateDescriptorOp>();
    if (!made || !staysInTile(mma, made, isLhs) ||
        !addTile(made.getTensor(), /*writes=*/false, Queue::Matrices))
      return false;
    accesses.back().maker = Access::Maker::Warp;
  }
  return addCommit(Queue::Matrices) &&
         addWait(Queue::Matrices, int64_t(mma.getWaitGroup()));
}

/// The values that `use` becomes with no work on the sums. Nothing if it needs
/// them.
static std::optional<SmallVector<Value>> findForwarded(OpOperand &use) {
  Operation *user = use.getOwner();
  // Products on one accumulator run in order.
  if (isa<nvgpu::WarpgroupMmaOp, NVVM::WgmmaMmaAsyncOp>(user))
    return SmallVector<Value>();
  if (isa<LLVM::ExtractValueOp, LLVM::InsertValueOp, LLVM::ExtractElementOp,
          LLVM::InsertElementOp, LLVM::BitcastOp, vector::ExtractOp,
          vector::InsertOp, vector::FromElementsOp, vector::BitCastOp,
          UnrealizedConversionCastOp>(user))
    return SmallVector<Value>(user->getResults());
  auto branch = dyn_cast<RegionBranchOpInterface>(
      user->hasTrait<OpTrait::IsTerminator>() ? user->getParentOp() : user);
  if (!branch)
    return std::nullopt;
  RegionBranchSuccessorMapping targets;
  branch.getSuccessorOperandInputMapping(targets);
  return SmallVector<Value>(targets.lookup(&use));
}

void loopmap::collectProductUses(Operation *product,
                                 std::vector<SyncOp> &syncOps) {
  if (!isa<nvgpu::WarpgroupMmaOp, NVVM::WgmmaMmaAsyncOp>(product))
    return;
  llvm::SmallSetVector<Value, 8> sums;
  sums.insert(product->getResult(0));
  // By block, and by whether it stands before the product.
  llvm::MapVector<std::pair<Block *, unsigned>, Operation *> firstUses;
  bool isCarried = false;
  for (size_t next = 0; next != sums.size(); ++next) {
    Value value = sums[next];
    isCarried |= isa<BlockArgument>(value) &&
                 value.getParentBlock()->getParentOp()->isAncestor(product);
    for (OpOperand &use : value.getUses()) {
      if (std::optional<SmallVector<Value>> forwarded = findForwarded(use)) {
        sums.insert_range(*forwarded);
        continue;
      }
      Operation *user = use.getOwner();
      Operation *holder = user->getBlock()->findAncestorOpInBlock(*product);
      Operation *&first = firstUses[{user->getBlock(),
                                     holder && user->isBeforeInBlock(holder)}];
      if (!first || user->isBeforeInBlock(first))
        first = user;
    }
  }
  for (Operation *user : llvm::make_second_range(firstUses)) {
    auto loop = product->getParentOfType<LoopLikeOpInterface>();
    syncOps.push_back(
        {.kind = SyncOp::Kind::UseProduct,
         .op = user,
         .arrival = product,
         .mayUseEarlierRun = isCarried && loop && loop->isAncestor(user)});
  }
}
