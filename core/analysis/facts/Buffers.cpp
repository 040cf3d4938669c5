//===- Buffers.cpp - Where memrefs come from, and where they go -----------===//

#include "core/analysis/facts/Buffers.h"
#include "core/analysis/facts/Arguments.h"
#include "core/analysis/facts/GpuOps.h"
#include "core/analysis/facts/ProgramFacts.h"
#include "core/analysis/nest/LoopNest.h"
#include "core/base/ir/DeclaredOps.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/NVGPU/IR/NVGPUDialect.h"
#include "mlir/IR/Dominance.h"
#include "mlir/IR/Matchers.h"

using namespace loopmap;

BufferKind loopmap::getBufferKind(Value buffer) {
  if (Operation *op = buffer.getDefiningOp()) {
    if (isa<memref::AllocOp, memref::AllocaOp, gpu::AllocOp>(op))
      return BufferKind::Allocation;
    if (isa<memref::GetGlobalOp>(op))
      return BufferKind::Global;
    return isa<gpu::DynamicSharedMemoryOp>(op) ? BufferKind::DynamicShared
                                               : BufferKind::Unknown;
  }
  Block *block = buffer.getParentBlock();
  if (!block->isEntryBlock())
    return BufferKind::Unknown;
  if (auto launch = dyn_cast<gpu::LaunchOp>(block->getParentOp()))
    return llvm::is_contained(launch.getPrivateAttributions(), buffer)
               ? BufferKind::PrivateAttribution
               : BufferKind::WorkgroupAttribution;
  return isa<func::FuncOp, FunctionOpInterface>(block->getParentOp())
             ? BufferKind::Argument
             : BufferKind::Unknown;
}

bool loopmap::isAllocation(Value buffer) {
  return isa_and_nonnull<memref::AllocOp, memref::AllocaOp>(
      buffer.getDefiningOp());
}

Value loopmap::getViewSource(Value view) {
  Operation *op = view.getDefiningOp();
  if (auto viewLike = dyn_cast_if_present<ViewLikeOpInterface>(op))
    return viewLike.getViewSource();
  if (std::optional<DeclaredOp> declared = findDeclaration(op)) {
    if (!isa<BaseMemRefType>(view.getType()))
      return {};
    bool isView = declared->kind == DeclaredOp::Kind::Pure &&
                  declared->numbers.size() == 1 &&
                  uint64_t(declared->numbers[0]) < op->getNumOperands();
    return isView ? op->getOperand(declared->numbers[0])
                  : getIdentitySource(view);
  }
  return isa_and_present<memref::TransposeOp>(op) ? op->getOperand(0) : Value();
}

Value loopmap::getUnderlyingBuffer(Value view) {
  // In a graph region, a view may be one of itself.
  SmallPtrSet<Value, 8> seen;
  while (Value source = getViewSource(view)) {
    if (!seen.insert(view).second)
      break;
    view = source;
  }
  return view;
}

SmallVector<Value> loopmap::getIncoming(Value value) {
  Operation *op = value.getDefiningOp();
  if (auto select = dyn_cast_if_present<arith::SelectOp>(op))
    return {select.getTrueValue(), select.getFalseValue()};
  Block *block = value.getParentBlock();
  SmallVector<Value> incoming;
  if (!op && !block->isEntryBlock()) {
    for (BlockOperand &edge : block->getUses()) {
      auto branch = dyn_cast<BranchOpInterface>(edge.getOwner());
      Value passed =
          branch ? branch.getSuccessorOperands(
                       edge.getOperandNumber())[cast<BlockArgument>(value)
                                                    .getArgNumber()]
                 : Value();
      if (!passed)
        return {};
      incoming.push_back(passed);
    }
    return incoming;
  }
  auto branch =
      dyn_cast<RegionBranchOpInterface>(op ? op : block->getParentOp());
  // Other dialects may wrap or unwrap what they hand on.
  if (!branch || !llvm::is_contained({"scf", "affine", "memref"},
                                     branch->getName().getDialectNamespace()))
    return {};
  RegionBranchInverseSuccessorMapping sources;
  branch.getSuccessorInputOperandMapping(sources);
  for (OpOperand *source : sources.lookup(value))
    incoming.push_back(source->get());
  return incoming;
}

SmallVector<Value, 2> loopmap::findOrigins(Value memref) {
  Value buffer = getUnderlyingBuffer(memref);
  if (getBufferKind(buffer) != BufferKind::Unknown)
    return {buffer};
  SmallVector<Value, 2> origins;
  llvm::SmallSetVector<Value, 8> reached;
  reached.insert(buffer);
  for (size_t next = 0; next < reached.size(); ++next) {
    SmallVector<Value> incoming = getIncoming(reached[next]);
    if (incoming.empty())
      origins.push_back(reached[next]);
    else
      reached.insert_range(llvm::map_range(incoming, getUnderlyingBuffer));
  }
  if (origins.empty())
    origins.push_back(buffer);
  return origins;
}

bool loopmap::isWorkgroupBuffer(Value memref) {
  return isWorkgroupMemory(memref.getType()) ||
         llvm::all_of(findOrigins(memref), [](Value origin) {
           return isWorkgroupMemory(origin.getType()) ||
                  getBufferKind(origin) == BufferKind::WorkgroupAttribution;
         });
}

bool loopmap::isDeclaredBuffer(Value buffer) {
  return isDeclaredAs(buffer.getDefiningOp(), DeclaredOp::Kind::Buffer);
}

static bool areEqualOperands(Value a, Value b) {
  Attribute x, y;
  return a == b || (matchPattern(a, m_Constant(&x)) &&
                    matchPattern(b, m_Constant(&y)) && x == y);
}

static bool areEqualDeclaredBuffers(Value a, Value b) {
  Operation *x = a.getDefiningOp(), *y = b.getDefiningOp();
  return x->getName() == y->getName() && a.getType() == b.getType() &&
         findDeclaration(x)->text == findDeclaration(y)->text &&
         llvm::equal(x->getOperands(), y->getOperands(), areEqualOperands);
}

static bool areOriginsTakenApart(Value a, Value b) {
  if (!isDeclaredBuffer(a))
    std::swap(a, b);
  if (!isDeclaredBuffer(a))
    return !mayAlias(a, b, ArgumentAliasing::None);
  if (!isDeclaredBuffer(b))
    return getBufferKind(b) != BufferKind::Unknown;
  Operation *x = a.getDefiningOp(), *y = b.getDefiningOp();
  auto [form, name] = findDeclaration(x)->name.split('\n');
  auto [otherForm, otherName] = findDeclaration(y)->name.split('\n');
  return x->getName() != y->getName() ||
         (form == otherForm && name != otherName);
}

bool loopmap::areDeclaredApart(Value a, Value b) {
  if (!a || !b)
    return false;
  SmallVector<Value, 2> others = findOrigins(b);
  for (Value origin : findOrigins(a))
    for (Value other : others)
      if (!areOriginsTakenApart(origin, other))
        return false;
  return true;
}

bool loopmap::isSameBuffer(Value a, Value b) {
  if (a == b)
    return true;
  if (isDeclaredBuffer(a) && isDeclaredBuffer(b))
    return areEqualDeclaredBuffers(a, b);
  BufferKind kind = getBufferKind(a);
  if (kind != getBufferKind(b))
    return false;
  return kind == BufferKind::DynamicShared ||
         (kind == BufferKind::Global &&
          a.getDefiningOp<memref::GetGlobalOp>().getName() ==
              b.getDefiningOp<memref::GetGlobalOp>().getName());
}

static bool mayOriginsAlias(Value a, Value b, ArgumentAliasing arguments) {
  if (isSameBuffer(a, b))
    return true;
  BufferKind first = getBufferKind(a), second = getBufferKind(b);
  if (first > second) {
    std::swap(a, b);
    std::swap(first, second);
  }
  if (second == BufferKind::Unknown) {
    if (first < BufferKind::Allocation || first >= BufferKind::DynamicShared)
      return true;
    // Memory that is made here gets elsewhere only through its uses.
    BufferUses uses = traceUses(a);
    return uses.escapes || uses.isHandedOver;
  }
  if (first != BufferKind::Argument || second > BufferKind::Global)
    return false;
  // A caller may pass a global, or one buffer twice.
  return (arguments == ArgumentAliasing::Possible &&
          isWorkgroupMemory(a.getType()) == isWorkgroupMemory(b.getType())) ||
         getOverlap(a, b) > Overlap::AssumedApart;
}

/// Whether the host allocates `buffer` when `other` already has its memory.
static bool isAllocatedAfter(Value buffer, Value other) {
  Operation *op = buffer.getDefiningOp();
  if (!isa_and_present<memref::AllocOp, gpu::AllocOp>(op) ||
      getBufferKind(other) != BufferKind::Unknown || getOutermostLoop(op) ||
      isDeviceCode(op) || !op->getParentOfType<func::FuncOp>())
    return false;
  return DominanceInfo().properlyDominates(other, op);
}

bool loopmap::mayAlias(Value a, Value b, ArgumentAliasing arguments) {
  if (!a || !b || a == b)
    return true;
  // A tensor stands here only as what the iterations of a loop fill.
  if (isa<TensorType>(a.getType()) || isa<TensorType>(b.getType()))
    return false;
  if (Value x = getUnderlyingBuffer(a), y = getUnderlyingBuffer(b);
      isAllocatedAfter(x, y) || isAllocatedAfter(y, x))
    return false;
  SmallVector<Value, 2> others = findOrigins(b);
  for (Value origin : findOrigins(a))
    for (Value other : others)
      if (mayOriginsAlias(origin, other, arguments))
        return true;
  return false;
}

/// The values that the op of `use` hands it on as, by a view or a branch.
static SmallVector<Value> findHandedOn(OpOperand &use) {
  Operation *user = use.getOwner();
  SmallVector<Value> found(user->getResults());
  for (Block *successor : user->getSuccessors())
    llvm::append_range(found, successor->getArguments());
  Operation *holder = user;
  if (user->hasTrait<OpTrait::IsTerminator>()) {
    holder = user->getParentOp();
    llvm::append_range(found, holder->getResults());
  }
  for (Region &region : holder->getRegions())
    if (!region.empty())
      llvm::append_range(found, region.getArguments());
  llvm::erase_if(found, [&](Value value) {
    return !isa<BaseMemRefType>(value.getType()) ||
           (getViewSource(value) != use.get() &&
            !llvm::is_contained(getIncoming(value), use.get()));
  });
  return found;
}

bool loopmap::keepsNothing(Operation *op) {
  if (isa<memref::ExtractAlignedPointerAsIndexOp>(op) ||
      llvm::any_of(op->getResultTypes(), llvm::IsaPred<BaseMemRefType>))
    return false;
  return isGpuOpName(op->getName().getStringRef())
             ? getGpuOp(op).crew < GpuOp::ConvergenceScope::Host
             : llvm::is_contained({"affine", "linalg", "memref", "vector"},
                                  op->getName().getDialectNamespace());
}

BufferUses loopmap::traceUses(Value buffer) {
  BufferUses found;
  Region *home = buffer.getParentRegion();
  llvm::SmallSetVector<Value, 8> aliases;
  aliases.insert(buffer);
  for (size_t next = 0; next < aliases.size(); ++next) {
    for (OpOperand &use : Value(aliases[next]).getUses()) {
      Operation *user = use.getOwner();
      found.uses.push_back(&use);
      SmallVector<Value> handedOn = findHandedOn(use);
      aliases.insert_range(handedOn);
      bool isStored = isa<memref::StoreOp, affine::AffineStoreOp>(user) &&
                      use.getOperandNumber() == 0;
      found.escapes |= isStored || isa<memref::ReallocOp>(user) ||
                       (user->hasTrait<OpTrait::IsTerminator>() &&
                        user->getParentRegion() == home);
      found.isHandedOver |= handedOn.empty() && !keepsNothing(user);
    }
  }
  found.aliases = aliases.takeVector();
  return found;
}

/// What `use` may come back as, where `traceUses` does not follow it.
static SmallVector<Value> findBeyond(OpOperand &use, ProgramFacts &program) {
  Operation *op = use.getOwner();
  SmallVector<Value> found(op->getResults());
  auto callee =
      isa<gpu::LaunchFuncOp>(op)
          ? nullptr
          : dyn_cast_or_null<FunctionOpInterface>(program.resolve(op));
  if (callee && use.getOperandNumber() < callee.getArguments().size())
    return {callee.getArgument(use.getOperandNumber())};
  if (!op->hasTrait<OpTrait::ReturnLike>() ||
      !isa<FunctionOpInterface>(op->getParentOp()))
    return findHandedOn(use).empty() ? found : SmallVector<Value>();
  Operation *function = op->getParentOp();
  program.getSight()->walk([&](CallOpInterface caller) {
    if (program.resolve(caller) == function)
      llvm::append_range(found, caller->getResults());
  });
  return found;
}

SetVector<Value> loopmap::findDerivedMemrefs(ArrayRef<Value> buffers,
                                             ProgramFacts &program) {
  SetVector<Value> found;
  SmallVector<Value> pending(buffers);
  while (!pending.empty()) {
    Value next = pending.pop_back_val();
    if (!isa<BaseMemRefType>(next.getType()) || found.contains(next))
      continue;
    BufferUses traced = traceUses(next);
    found.insert_range(traced.aliases);
    for (OpOperand *use : traced.uses)
      llvm::append_range(pending, findBeyond(*use, program));
  }
  return found;
}

static int64_t getAlignmentCountedOn(Operation *user) {
  if (auto assumption = dyn_cast<memref::AssumeAlignmentOp>(user))
    return assumption.getAlignment();
  if (auto access = dyn_cast<AlignmentAttrOpInterface>(user))
    return access.getMaybeAlign().valueOrOne().value();
  // A narrower atomic works on the word around it.
  if (isa<memref::AtomicRMWOp, memref::GenericAtomicRMWOp>(user))
    return 4;
  // A pointer may serve the widest access of a thread.
  if (isa<memref::ExtractAlignedPointerAsIndexOp>(user))
    return 16;
  // A swizzle goes by addresses, and repeats after 8 of its rows.
  for (Type type : user->getOperandTypes())
    if (auto map = dyn_cast<nvgpu::TensorMapDescriptorType>(type))
      return int64_t(128) << unsigned(map.getSwizzle());
  return getGpuOp(user).alignment;
}

int64_t loopmap::getNeededAlignment(ArrayRef<Value> buffers,
                                    ProgramFacts &program) {
  int64_t needed = 1;
  for (Value view : findDerivedMemrefs(buffers, program)) {
    needed = std::max(needed, getAlignmentInBytes(view.getType()));
    for (Operation *user : view.getUsers())
      needed = std::max(needed, getAlignmentCountedOn(user));
  }
  return needed;
}

int64_t loopmap::getNeededAlignment(ArrayRef<Value> buffers) {
  if (buffers.empty())
    return 1;
  Operation *top = Value(buffers.front()).getParentBlock()->getParentOp();
  while (top->getParentOp())
    top = top->getParentOp();
  ProgramFacts program(top);
  return getNeededAlignment(buffers, program);
}

int64_t loopmap::getKnownAlignment(Value memref) {
  auto type = dyn_cast<MemRefType>(memref.getType());
  Operation *op = memref.getDefiningOp();
  // In a graph region, a view may be one of itself.
  for (SmallPtrSet<Operation *, 4> seen;
       isa_and_present<memref::CastOp, memref::ExpandShapeOp,
                       memref::CollapseShapeOp>(op) &&
       seen.insert(op).second;
       op = memref.getDefiningOp())
    memref = op->getOperand(0);
  if (!op || !type || !type.getLayout().isIdentity())
    return 1;
  // CUDA and HIP both promise this much.
  if (isa<gpu::AllocOp>(op))
    return 256;
  if (memref::GlobalOp global = findGlobal(memref))
    return int64_t(global.getAlignment().value_or(1));
  auto stated = op->getAttrOfType<IntegerAttr>("alignment");
  return stated && (isAllocation(memref) || isa<memref::AssumeAlignmentOp>(op))
             ? stated.getInt()
             : 1;
}

int64_t loopmap::countParameterBytes(ValueRange captured) {
  int64_t bytes = 0;
  for (Value value : captured) {
    if (Operation *op = value.getDefiningOp();
        op && (matchPattern(op, m_Constant()) ||
               (isa<memref::GetGlobalOp>(op) && !needsHostsGlobal(op))))
      continue;
    constexpr int64_t word = 8;
    Type type = value.getType();
    // Two pointers and an offset, then a size and a stride for each dimension.
    if (auto memref = dyn_cast<MemRefType>(type))
      bytes = llvm::alignTo(bytes, word) + word * (3 + 2 * memref.getRank());
    else
      bytes = llvm::alignTo(bytes, getAlignmentInBytes(type)) +
              std::min<int64_t>(getSizeInBytes(type).value_or(word), INT32_MAX);
  }
  return bytes;
}

memref::GlobalOp loopmap::findGlobal(Value buffer) {
  auto use = buffer.getDefiningOp<memref::GetGlobalOp>();
  return use ? SymbolTable::lookupNearestSymbolFrom<memref::GlobalOp>(
                   use, use.getNameAttr())
             : nullptr;
}

bool loopmap::needsHostsGlobal(Operation *op) {
  auto use = dyn_cast<memref::GetGlobalOp>(op);
  if (!use || isWorkgroupMemory(use.getType()))
    return false;
  memref::GlobalOp global = findGlobal(use);
  return !global || !global.getConstant();
}

StringRef loopmap::getAddressedHostGlobal(Operation *op) {
  auto address = dyn_cast<LLVM::AddressOfOp>(op);
  if (!address || getSpace(address.getType()) == Space::Workgroup)
    return {};
  auto global = SymbolTable::lookupNearestSymbolFrom<LLVM::GlobalOp>(
      op, address.getGlobalNameAttr());
  return global && !global.getConstant() ? global.getSymName() : StringRef();
}
