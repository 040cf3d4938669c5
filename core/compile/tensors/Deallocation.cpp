//===- Deallocation.cpp - Frees each new buffer once on every path --------===//
//
// An owner is freed after the last use of any name of its buffer, unless that
// use hands the buffer over to the next owner. One that is handed a buffer
// which is borrowed, or still needed, gets a copy:
//
//   %r = scf.for ... iter_args(%old = %start) {     // takes over %start
//     %next = scf.if %c {
//       %new = memref.alloc()
//       ...                                         // reads %old
//       memref.dealloc %old
//       scf.yield %new
//     } else {
//       scf.yield %old
//     }
//     scf.yield %next
//   }
//   ...                                             // reads %r
//   memref.dealloc %r
//
//===----------------------------------------------------------------------===//

#include "core/analysis/facts/Buffers.h"
#include "core/analysis/nest/PackedLayout.h"
#include "core/base/ir/Edges.h"
#include "core/compile/fusion/KernelBuilder.h"
#include "core/compile/tensors/Bufferization.h"
#include "core/compile/tensors/Ownership.h"
#include "core/compile/transforms/Draft.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"

using namespace loopmap;

bool loopmap::isLeftToTensor(memref::AllocOp buffer) {
  bool isTensor = false;
  for (OpOperand *use : traceUses(buffer).uses) {
    Operation *user = use->getOwner();
    if (!isa<BaseMemRefType>(use->get().getType()))
      continue;
    if (auto view = dyn_cast<bufferization::ToTensorOp>(user)) {
      if (!view.getRestrict())
        return false;
      isTensor = true;
    } else if (!user->isRegistered() || hasEffect<MemoryEffects::Free>(user) ||
               isa<CallOpInterface, func::ReturnOp, gpu::HostRegisterOp,
                   memref::ExtractAlignedPointerAsIndexOp>(user) ||
               (isa<memref::StoreOp, affine::AffineStoreOp>(user) &&
                use->getOperandNumber() == 0)) {
      return false;
    }
  }
  return isTensor;
}

void loopmap::markGivenBuffers(func::FuncOp function) {
  auto goesFurther = [](OpOperand *use) {
    Operation *user = use->getOwner();
    return !isInParallelCode(user) &&
           (user->hasTrait<OpTrait::IsTerminator>() ||
            isa<RegionBranchOpInterface>(user) ||
            (isa<CallOpInterface>(user) &&
             llvm::any_of(user->getResultTypes(),
                          llvm::IsaPred<BaseMemRefType>)));
  };
  function.walk([&](bufferization::ToBufferOp view) {
    Value buffer = view.getBuffer();
    if (llvm::none_of(traceUses(buffer).uses, goesFurther))
      return;
    ImplicitLocOpBuilder b(view.getLoc(), view->getNextNode());
    // With one operand it would be folded.
    auto mark = UnrealizedConversionCastOp::create(b, buffer.getType(),
                                                   ValueRange{buffer, buffer});
    mark->setAttr(givenAwayAttrName, b.getUnitAttr());
    buffer.replaceAllUsesExcept(mark.getResult(0), mark);
  });
}

/// Whether `op` runs just one of its regions, and that once.
static bool picksOneRegion(Operation *op) {
  return op->getNumResults() != 0 &&
         isa<scf::IfOp, scf::IndexSwitchOp, scf::ExecuteRegionOp,
             affine::AffineIfOp, memref::AllocaScopeOp>(op);
}

/// Adds the ops that must go before `branch` for `value` to be there.
static bool collectHoisted(Value value, Operation *branch,
                           SetVector<Operation *> &ops) {
  if (!branch->isAncestor(value.getParentBlock()->getParentOp()))
    return true;
  Operation *op = value.getDefiningOp();
  if (!op ||
      !(op->hasAttr(newBufferAttrName) ||
        isa<memref::DimOp, arith::ConstantOp>(op)) ||
      !llvm::all_of(op->getOperands(), [&](Value operand) {
        return collectHoisted(operand, branch, ops);
      }))
    return false;
  for (Operation *parent = op->getParentOp(); parent != branch;
       parent = parent->getParentOp())
    if (!picksOneRegion(parent))
      return false;
  // Its sizes may make sense only in its branch, so the other must get none.
  if (isa<memref::AllocOp>(op) && op->getNumOperands() != 0 &&
      (op->getParentOp() != branch || !isa<scf::IfOp>(branch)))
    return false;
  ops.insert(op);
  return true;
}

/// Whether other buffers have `size` in the dimension `dim`, as in a broadcast.
static bool isSizeOfOthers(Value size, int64_t dim) {
  if (auto larger = size.getDefiningOp<arith::MaxUIOp>())
    return isSizeOfOthers(larger.getLhs(), dim) &&
           isSizeOfOthers(larger.getRhs(), dim);
  auto measured = size.getDefiningOp<memref::DimOp>();
  return measured && measured.getConstantIndex() == dim;
}

static void moveBeforeBranch(Operation *op, Operation *branch) {
  ImplicitLocOpBuilder b(getPlace(op->getLoc()), branch);
  if (auto buffer = dyn_cast<memref::AllocOp>(op))
    for (auto [dim, size] : llvm::enumerate(buffer.getMixedSizes())) {
      if (isa<Attribute>(size) ||
          isSizeOfOthers(cast<Value>(size), int64_t(dim)))
        continue;
      std::array<Value, 2> sides{cast<Value>(size),
                                 arith::ConstantIndexOp::create(b, 0)};
      unsigned own = op->getParentRegion()->getRegionNumber();
      op->setOperand(buffer.getType().getDynamicDimIndex(dim),
                     arith::SelectOp::create(b, branch->getOperand(0),
                                             sides[own], sides[1 - own]));
    }
  op->moveBefore(branch);
}

/// Where only some branches give a new buffer, it is allocated before them, so
/// that the others need no copy.
static void hoistOutOfBranches(Operation *branch) {
  for (Value result : branch->getResults()) {
    if (!isa<MemRefType>(result.getType()) || traceUses(result).escapes)
      continue;
    SetVector<Operation *> ops;
    SmallVector<Value, 2> origins = findOrigins(result);
    if (llvm::all_of(origins,
                     [&](Value origin) {
                       return collectHoisted(origin, branch, ops);
                     }) &&
        !llvm::all_of(origins, [&](Value origin) {
          return ops.contains(origin.getDefiningOp());
        }))
      for (Operation *op : ops)
        moveBeforeBranch(op, branch);
  }
}

/// A new buffer with the type and the sizes of `like`.
static Value allocateLike(IndexBuilder &b, Value like) {
  auto type = cast<MemRefType>(like.getType());
  SmallVector<OpFoldResult> sizes = memref::getMixedSizes(b, b.getLoc(), like);
  auto allocate = [&](ArrayRef<OpFoldResult> shape) {
    auto buffer = memref::AllocOp::create(b, shape, type.getElementType(),
                                          type.getMemorySpace());
    buffer.setAlignment(widestVector);
    buffer->setAttr(newBufferAttrName, b.getUnitAttr());
    return buffer.getResult();
  };
  if (Type dense = MemRefType::get(type.getShape(), type.getElementType(),
                                   AffineMap(), type.getMemorySpace());
      memref::CastOp::areCastCompatible(dense, type) &&
      (type.getLayout().isIdentity() || type.getRank() < 2 ||
       ShapedType::isStaticShape(type.getShape().drop_front())))
    return b.createOrFold<memref::CastOp>(type, allocate(sizes));
  auto [offset, strides, elements] = packLayout(b, type, sizes);
  return memref::ReinterpretCastOp::create(
      b, type, allocate(getAsOpFoldResult(b.write(elements))), offset, sizes,
      strides);
}

static void passCopy(OpOperand &use) {
  OpBuilder at(use.getOwner());
  IndexBuilder b(at, getPlace(use.getOwner()->getLoc()));
  // A tensor, or a memref without a rank, is made again from the copy.
  Operation *view = isa<MemRefType>(use.get().getType())
                        ? nullptr
                        : use.get().getDefiningOp();
  Value source = view ? view->getOperand(0) : use.get();
  Value copy = allocateLike(b, source);
  memref::CopyOp::create(b, source, copy);
  if (view) {
    view = b.clone(*view);
    view->setOperand(0, copy);
    copy = view->getResult(0);
  }
  use.set(copy);
}

namespace {
/// Finds where each owner ends, and only then changes the code.
class Deallocator {
public:
  explicit Deallocator(ArrayRef<func::FuncOp> functions)
      : ownership(functions) {}

  LogicalResult plan(func::FuncOp function);
  void write();

private:
  void planOwner(Value owner);
  /// `owner` is alive at the start of `first`, or defined in it, and all that
  /// is left of its `uses` is in that block's region.
  void release(Value owner, Block *first, ArrayRef<OpOperand *> uses);
  /// The same for a block after which it is dead.
  void releaseIn(Value owner, Block *block, ArrayRef<OpOperand *> uses);

  Ownership ownership;
  SmallVector<OpOperand *> handOvers;
  DenseSet<OpOperand *> moves;
  /// Each with the op before which it is freed.
  SmallVector<std::pair<Value, Operation *>> ends;
  SmallVector<Temporary> temporaries;
  SmallVector<Operation *> unused;
};
} // namespace

void Deallocator::releaseIn(Value owner, Block *block,
                            ArrayRef<OpOperand *> uses) {
  Operation *last =
      owner.getParentBlock() == block ? owner.getDefiningOp() : nullptr;
  SmallVector<OpOperand *> inLast;
  for (OpOperand *use : uses) {
    Operation *place = block->findAncestorOpInBlock(*use->getOwner());
    if (!last || last->isBeforeInBlock(place)) {
      last = place;
      inLast.clear();
    }
    if (place == last)
      inLast.push_back(use);
  }
  auto handsOver = [&](OpOperand *use) { return ownership.isHandOver(*use); };
  auto *move = llvm::find_if(inLast, [&](OpOperand *use) {
    return handsOver(use) && peelFreeableViews(use->get()) == owner;
  });
  if (move != inLast.end() && picksOneRegion(last)) {
    for (Region &region : last->getRegions())
      release(owner, &region.front(),
              llvm::filter_to_vector(inLast, [&](OpOperand *use) {
                return region.isAncestor(use->getOwner()->getParentRegion());
              }));
  } else if (move != inLast.end() && llvm::all_of(inLast, [&](OpOperand *use) {
               return use->getOwner() == last && handsOver(use);
             })) {
    moves.insert(*move);
  } else if (!last || last->hasTrait<OpTrait::IsTerminator>()) {
    ends.emplace_back(owner, last ? last : &block->front());
  } else {
    ends.emplace_back(owner, last->getNextNode());
  }
}

void Deallocator::release(Value owner, Block *first,
                          ArrayRef<OpOperand *> uses) {
  DenseMap<Block *, SmallVector<OpOperand *>> usesIn;
  // The blocks at whose start it is alive, after `first`.
  SetVector<Block *> alive;
  alive.insert(first);
  for (OpOperand *use : uses) {
    Block *block = first->getParent()->findAncestorBlockInRegion(
        *use->getOwner()->getBlock());
    usesIn[block].push_back(use);
    alive.insert(block);
  }
  for (size_t next = 1; next < alive.size(); ++next)
    alive.insert_range(alive[next]->getPredecessors());
  auto needsIt = [&](Block *block) {
    return block != first && alive.contains(block);
  };
  for (Block *block : alive) {
    if (llvm::none_of(block->getSuccessors(), needsIt)) {
      releaseIn(owner, block, usesIn[block]);
      continue;
    }
    for (Block *next : block->getSuccessors())
      if (!needsIt(next) && next->getSinglePredecessor())
        releaseIn(owner, next, {});
  }
}

void Deallocator::planOwner(Value owner) {
  std::optional<SmallVector<OpOperand *>> uses = ownership.findUses(owner);
  auto allocation = owner.getDefiningOp<memref::AllocOp>();
  if (!uses)
    return;
  if (allocation && uses->empty())
    return unused.push_back(allocation);
  size_t firstEnd = ends.size();
  release(owner, owner.getParentBlock(), *uses);
  // The planner of a kernel places each buffer by itself.
  if (!allocation || isInParallelCode(allocation) ||
      ends.size() != firstEnd + 1 ||
      ends.back().second->getBlock() != allocation->getBlock())
    return;
  bool isOnHost = llvm::any_of(*uses, [](OpOperand *use) {
    return !isInParallelCode(use->getOwner()) &&
           !isa<linalg::LinalgOp, memref::CopyOp>(use->getOwner()) &&
           touchesElements(use->getOwner());
  });
  temporaries.push_back({allocation, ends.pop_back_val().second, isOnHost});
}

LogicalResult Deallocator::plan(func::FuncOp function) {
  Operation *leak = nullptr;
  function.walk<WalkOrder::PreOrder>([&](Operation *op) {
    SmallVector<Value> defined(op->getResults());
    for (Region &region : op->getRegions())
      for (Block &block : region)
        llvm::append_range(defined, block.getArguments());
    for (Value value : defined)
      if (ownership.isOwner(value))
        planOwner(value);
    for (OpOperand &use : op->getOpOperands())
      if (ownership.isHandOver(use))
        handOvers.push_back(&use);
      else if (!leak && ownership.losesTrack(use))
        leak = op;
  });
  if (leak)
    return emitError(leak->getLoc(),
                     "this passes on a tensor with no rank, whose buffer could "
                     "not be freed; cast it to a type with a rank first");
  return success();
}

void Deallocator::write() {
  for (OpOperand *use : handOvers)
    if (!moves.contains(use))
      passCopy(*use);
  auto writeEnd = [](Value buffer, Operation *before) {
    Operation *last = before->getPrevNode();
    ImplicitLocOpBuilder b(getPlace((last ? last : before)->getLoc()), before);
    auto end = memref::DeallocOp::create(b, buffer);
    if (!buffer.getDefiningOp<memref::AllocOp>() &&
        !cast<BaseMemRefType>(buffer.getType()).getMemorySpace())
      end->setAttr(newBufferAttrName, b.getUnitAttr());
  };
  for (auto [buffer, before] : ends)
    writeEnd(buffer, before);
  shareMemory(temporaries, writeEnd);
  for (Operation *op : unused)
    op->erase();
}

LogicalResult loopmap::freeNewBuffers(ArrayRef<func::FuncOp> functions) {
  // A buffer may have to be freed, or copied, on one way out of a block.
  SmallVector<Block *> edges;
  for (func::FuncOp function : functions) {
    SmallVector<Operation *> choices;
    function.walk([&](Operation *op) {
      if (op->getNumSuccessors() > 1 || picksOneRegion(op))
        choices.push_back(op);
    });
    for (Operation *op : choices)
      if (auto choice = dyn_cast<BranchOpInterface>(op))
        splitEdges(choice, edges);
      else
        hoistOutOfBranches(op);
  }
  Deallocator deallocator(functions);
  for (func::FuncOp function : functions)
    if (failed(deallocator.plan(function)))
      return failure();
  deallocator.write();
  llvm::for_each(edges, joinEdgeIfIdle);
  for (func::FuncOp function : functions)
    function.walk([](UnrealizedConversionCastOp mark) {
      if (!mark->hasAttr(givenAwayAttrName))
        return;
      mark.getResult(0).replaceAllUsesWith(mark.getOperand(0));
      mark.erase();
    });
  return success();
}
