//===- Transfers.cpp - When a function's buffers go to the device, and come back
//===//

#include "core/compile/host/Transfers.h"
#include "core/analysis/facts/Arguments.h"
#include "core/analysis/facts/Buffers.h"
#include "core/analysis/facts/MemoryTypes.h"

#include "mlir/Dialect/LLVMIR/LLVMTypes.h"
#include "mlir/Dialect/NVGPU/IR/NVGPUDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace loopmap;

/// The block of the region of `value` in which `launch` stands, or null.
static Block *findHome(Value value, Operation *launch) {
  Operation *holder = value.getParentRegion()->findAncestorOpInRegion(*launch);
  return holder ? holder->getBlock() : nullptr;
}

bool loopmap::isFromOtherBlock(Value value, Operation *launch) {
  Block *home = findHome(value, launch);
  return home && home != value.getParentBlock();
}

/// The op that defines `value`, or has it as the argument of a region.
static Operation *getCarrier(Value value) {
  Operation *op = value.getDefiningOp();
  return op ? op : value.getParentBlock()->getParentOp();
}

/// What `memref` is made from, if `redirectLaunches` can make it again.
static SmallVector<Value> getRepeatableSources(Value memref) {
  if (Value source = getViewSource(memref))
    return {source};
  return isa<arith::SelectOp, scf::IfOp, scf::ForOp, affine::AffineForOp>(
             getCarrier(memref))
             ? getIncoming(memref)
             : SmallVector<Value>();
}

/// Whether `buffer` may be gone by the time of `launch`, which then takes
/// another.
static bool mayBeFreedBefore(Value buffer, Operation *launch) {
  return llvm::any_of(traceUses(buffer).uses, [&](OpOperand *use) {
    Operation *user = use->getOwner();
    if (!isa<memref::DeallocOp>(user))
      return false;
    Operation *holder = user->getBlock()->findAncestorOpInBlock(*launch);
    return user->getBlock() != buffer.getParentBlock() || !holder ||
           user->isBeforeInBlock(holder);
  });
}

/// The values that the host hands on as `memref`, if the same can be done with
/// copies of them. Empty if `memref` must be copied itself.
static SmallVector<Value> getCopyableSources(Value memref, Operation *launch) {
  SmallVector<Value> sources = getRepeatableSources(memref);
  if (sources.empty() || getViewSource(memref))
    return sources;
  if (isFromOtherBlock(memref, launch))
    return {};
  // A copy that is made in a loop or a branch does not outlast its block. And
  // a buffer of unknown origin may be another of those that are offered.
  Operation *carrier = getCarrier(memref);
  llvm::SmallSetVector<Value, 8> reached(llvm::from_range, sources);
  for (size_t next = 0; next < reached.size(); ++next) {
    Value value = reached[next];
    SmallVector<Value> earlier;
    if (getViewSource(value) || !isFromOtherBlock(value, launch))
      earlier = getRepeatableSources(value);
    if (earlier.empty() &&
        (getBufferKind(value) == BufferKind::Unknown ||
         mayBeFreedBefore(value, launch) ||
         carrier->isAncestor(value.getParentBlock()->getParentOp())))
      return {};
    reached.insert_range(earlier);
  }
  return sources;
}

/// Whether the op of `use` counts on strides or an offset that the type of its
/// operand leaves open.
static bool countsOnLayout(OpOperand *use) {
  Operation *op = use->getOwner();
  if (auto cast = dyn_cast<memref::CastOp>(op)) {
    auto from = dyn_cast<MemRefType>(cast.getSource().getType()),
         to = dyn_cast<MemRefType>(cast.getType());
    return !from || !to || from.getLayout() != to.getLayout();
  }
  if (isa<memref::CollapseShapeOp, gpu::LaunchFuncOp, vector::GatherOp,
          vector::ScatterOp>(op))
    return true;
  return isDeviceCode(op) && (isa<memref::ExtractStridedMetadataOp>(op) ||
                              isGpuOpName(op->getName().getStringRef()) ||
                              !(onlyHandsOn(*use) || keepsNothing(op)));
}

/// Whether the host's code may come to hold the buffer under a name that `uses`
/// do not show, as after a call that returns it.
static bool mayBeKept(const BufferUses &uses) {
  return uses.escapes || llvm::any_of(uses.uses, [](OpOperand *use) {
           Operation *user = use->getOwner();
           return !isLaunchOp(user) && !isDeviceCode(user) &&
                  !onlyHandsOn(*use) && !keepsNothing(user);
         });
}

bool loopmap::isOnDevice(Value buffer) {
  if (buffer.getDefiningOp<gpu::AllocOp>() ||
      isWorkgroupMemory(buffer.getType()))
    return true;
  if (getBufferKind(buffer) != BufferKind::Argument)
    return false;
  auto argument = cast<BlockArgument>(buffer);
  auto has = [&](StringRef name) {
    return cast<FunctionOpInterface>(argument.getOwner()->getParentOp())
        .getArgAttr(argument.getArgNumber(), name);
  };
  return has(onDeviceAttrName) ||
         (getSpace(buffer.getType()) == Space::Global && !has(onHostAttrName));
}

/// The arguments that a caller in sight lets overlap another, or a global.
static DenseSet<Value> findSharedArguments(func::FuncOp function) {
  DenseSet<Value> shared;
  if (!hasArgumentMarks(function))
    return shared;
  SmallVector<Value> inputs(function.getArguments());
  function.walk([&](memref::GetGlobalOp use) { inputs.push_back(use); });
  for (Value argument : function.getArguments())
    if (llvm::any_of(inputs, [&](Value other) {
          return getOverlap(argument, other) > Overlap::AssumedApart;
        }))
      shared.insert(argument);
  return shared;
}

namespace {
/// What an op, with all that it holds, does to one buffer.
struct Touches {
  MemoryUse kernel, host;
  /// Whether a launch takes it, if only to measure it.
  bool isTaken = false;
};

/// A use of memory by the host, or by a launch that takes it.
struct Contact {
  Operation *op;
  /// Null for any buffer.
  Value buffer;
  MemoryUse use;
};

/// Spares a buffer the alias test against the uses of all others.
class Contacts {
public:
  explicit Contacts(const DenseSet<Value> &shared) : shared(shared) {}

  void add(const Contact &contact) {
    for (Value origin : findKnownOrigins(contact.buffer))
      byOrigin[origin].push_back(contact);
  }
  void forEachNear(Value buffer, function_ref<void(const Contact &)> visit) {
    SmallVector<Value, 2> origins = findKnownOrigins(buffer);
    if (llvm::is_contained(origins, Value()))
      origins = llvm::to_vector<2>(llvm::make_first_range(byOrigin));
    else
      origins.emplace_back();
    for (Value origin : origins)
      llvm::for_each(byOrigin[origin], visit);
  }

private:
  /// Null stands for an origin that may be another one too.
  SmallVector<Value, 2> findKnownOrigins(Value memref) const {
    if (!memref)
      return {Value()};
    return llvm::map_to_vector<2>(findOrigins(memref), [&](Value origin) {
      return getBufferKind(origin) <= BufferKind::Allocation &&
                     !shared.contains(origin)
                 ? origin
                 : Value();
    });
  }

  const DenseSet<Value> &shared;
  llvm::MapVector<Value, SmallVector<Contact, 0>> byOrigin;
};

/// Which of a buffer's two copies are up to date.
struct Validity {
  bool host, device;
};

class TransferPlanner {
public:
  TransferPlanner(func::FuncOp function, UseFinder &finder)
      : function(function), finder(finder),
        sharedArguments(findSharedArguments(function)) {}

  TransferPlan run();

private:
  void addLaunch(Operation *launch);
  void checkAddresses(Operation *launch);
  void markTouches(const Mirror &mirror, bool isHidden);
  void walk(Mirror &mirror, Block &block, Validity &valid);
  void planMirror(Mirror &mirror);
  void planChecks(Operation *launch);
  void refuse(Operation *op, const Twine &message) {
    plan.obstacles.push_back({op, message.str()});
  }

  func::FuncOp function;
  UseFinder &finder;
  TransferPlan plan;
  /// For each launch, the host's buffers that it takes.
  DenseMap<Operation *, llvm::SmallMapVector<Value, MemoryUse, 4>> taken;
  /// The number of the mirror of each buffer in each block.
  llvm::MapVector<std::pair<Value, Block *>, size_t> homes;
  std::vector<BufferEffect> hostEffects;
  DenseSet<Value> sharedArguments;
  Contacts byHost{sharedArguments}, byLaunches{sharedArguments};
  /// Of the buffer in hand. Ops that leave it alone have no entry.
  DenseMap<Operation *, Touches> touches;
  DenseMap<Block *, SmallVector<Operation *>> touchedIn;
};
} // namespace

/// Adds what keeps `buffer` from being copied for `launch`.
static void checkCopyable(Value buffer, Operation *launch,
                          SmallVectorImpl<Obstacle> &obstacles) {
  auto refuse = [&](Operation *op, const Twine &message) {
    obstacles.push_back({op, message.str()});
  };
  auto type = dyn_cast<MemRefType>(buffer.getType());
  if (!type || !type.isStrided() ||
      isa<BaseMemRefType, LLVM::LLVMPointerType>(type.getElementType()))
    return refuse(
        launch, llvm::formatv(
                    "it takes a {0}, whose memory cannot be copied by its type",
                    buffer.getType()));
  if (isLaunchOp(launch) && cast<gpu::AsyncOpInterface>(launch).getAsyncToken())
    refuse(launch, "it is async, and takes a buffer of the host's, whose "
                   "copies could not be "
                   "ordered with it; allocate that with gpu.alloc");
  if (type.getLayout().isIdentity())
    return;
  if (llvm::any_of(type.getStridesAndOffset().first, [](int64_t stride) {
        return ShapedType::isStatic(stride) && stride < 0;
      }))
    refuse(
        launch,
        llvm::formatv(
            "it takes a {0}, whose negative stride a copy cannot have", type));
  for (OpOperand *use : traceUses(buffer).uses)
    if (isa<memref::ReinterpretCastOp>(use->getOwner()) ||
        (isa<memref::ExtractStridedMetadataOp>(use->getOwner()) &&
         !use->getOwner()->getResult(0).use_empty()))
      refuse(use->getOwner(),
             "this may reach past the elements of a strided buffer, and only "
             "those are copied to the device");
}

/// The host's buffers that are copied for `launch` to have `memref`.
static SmallVector<Value> findCopiedBuffers(Value memref, Operation *launch) {
  SmallVector<Value> buffers;
  llvm::SmallSetVector<Value, 4> reached;
  reached.insert(memref);
  for (size_t next = 0; next < reached.size(); ++next) {
    SmallVector<Value> sources = getCopyableSources(reached[next], launch);
    reached.insert_range(sources);
    if (sources.empty() &&
        !llvm::all_of(findOrigins(reached[next]), isOnDevice))
      buffers.push_back(reached[next]);
  }
  return buffers;
}

std::string loopmap::findCopyObstacle(Operation *code) {
  SetVector<Value> taken(llvm::from_range, code->getOperands());
  taken.insert_range(findLaunchOperands(code));
  SmallVector<Obstacle, 0> obstacles;
  for (Value value : taken)
    if (isa<BaseMemRefType>(value.getType()))
      for (Value buffer : findCopiedBuffers(value, code))
        checkCopyable(buffer, code, obstacles);
  return obstacles.empty() ? "" : obstacles.front().message;
}

/// An address that goes as a number would still be the host's.
void TransferPlanner::checkAddresses(Operation *launch) {
  SetVector<Value> reached(llvm::from_range, findLaunchOperands(launch));
  for (size_t next = 0; next < reached.size(); ++next) {
    Value value = reached[next];
    Operation *op = value.getDefiningOp();
    if (isa<BaseMemRefType>(value.getType()))
      continue;
    if (auto address =
            dyn_cast_or_null<memref::ExtractAlignedPointerAsIndexOp>(op)) {
      if (!llvm::all_of(findOrigins(address.getSource()), isOnDevice))
        return refuse(op, "a kernel gets this address, and not that of a copy; "
                          "pass the memref");
    } else if (isa<nvgpu::TensorMapDescriptorType>(value.getType())) {
      auto create = dyn_cast_if_present<nvgpu::TmaCreateDescriptorOp>(op);
      if (!create || !llvm::all_of(findOrigins(create.getTensor()), isOnDevice))
        return refuse(
            launch, "it takes a TMA descriptor whose tensor cannot be copied; "
                    "make that with gpu.alloc, or use gpu.launch");
    } else if (op && op->getNumOperands() != 0 && isMemoryEffectFree(op)) {
      reached.insert_range(op->getOperands());
    } else if (isa<LLVM::LLVMPointerType>(value.getType())) {
      return refuse(
          launch,
          "it takes a pointer, whose memory cannot be copied; pass a memref");
    }
  }
}

void TransferPlanner::addLaunch(Operation *launch) {
  checkAddresses(launch);
  auto &buffers = taken[launch];
  // A select may offer a constant to a store that never gets it.
  for (auto [memref, use] : finder.findLaunchUses(launch))
    for (Value buffer : findCopiedBuffers(memref, launch))
      buffers[buffer].add(
          use.writes && llvm::all_of(findOrigins(buffer), isConstantGlobal)
              ? MemoryUse{.reads = true}
              : use);
  if (!buffers.empty())
    plan.launches.push_back(launch);
  for (auto [buffer, use] : buffers) {
    byLaunches.add({launch, buffer, use});
    checkCopyable(buffer, launch, plan.obstacles);
  }
}

/// Code that may touch anything still cannot find a buffer that `isHidden`.
void TransferPlanner::markTouches(const Mirror &mirror, bool isHidden) {
  touches.clear();
  touchedIn.clear();
  auto mark = [&](Operation *op, function_ref<void(Touches &)> change) {
    for (; op != function; op = op->getParentOp()) {
      auto [entry, isNew] = touches.try_emplace(op);
      if (isNew)
        touchedIn[op->getBlock()].push_back(op);
      change(entry->second);
    }
  };
  auto markAsHosts = [&](const Contact &contact) {
    if (contact.buffer
            ? mayAlias(contact.buffer, mirror.buffer, ArgumentAliasing::None)
            : !isHidden)
      mark(contact.op, [&](Touches &each) { each.host.add(contact.use); });
  };
  byHost.forEachNear(mirror.buffer, markAsHosts);
  byLaunches.forEachNear(mirror.buffer, [&](const Contact &contact) {
    // Another name for the same memory has a copy of its own, by way of the
    // host.
    if (contact.buffer != mirror.buffer)
      return markAsHosts(contact);
    mark(contact.op, [&](Touches &each) {
      each.kernel.add(contact.use);
      each.isTaken = true;
    });
  });
  for (SmallVector<Operation *> &ops : llvm::make_second_range(touchedIn))
    llvm::sort(ops, std::mem_fn(&Operation::isBeforeInBlock));
}

void TransferPlanner::walk(Mirror &mirror, Block &block, Validity &valid) {
  SmallVector<Operation *> touched = touchedIn.lookup(&block);
  for (Operation &op : llvm::make_pointee_range(touched)) {
    auto [kernel, host, isTaken] = touches.at(&op);
    auto need = [&](bool &isValid, bool isUpload) {
      if (std::exchange(isValid, true))
        return false;
      mirror.transfers.push_back({&op, isUpload});
      return true;
    };
    if (isa<memref::DeallocOp>(op) && op.getOperand(0) == mirror.buffer &&
        &block == mirror.home) {
      valid.host = true;
      return;
    }
    // Where both work on it within one op, one copy is kept valid throughout.
    bool isShared = kernel.any() && host.any() && !isLaunchOp(&op) &&
                    (kernel.writes || host.writes);
    bool downloads = (isShared ? host.writes : host.any()) &&
                     need(valid.host, /*isUpload=*/false);
    if (isShared ? !host.writes : kernel.any())
      need(valid.device, /*isUpload=*/true);
    if (&block == mirror.home && (isTaken || downloads))
      mirror.end = op.getNextNode() ? op.getNextNode() : &op;
    if (isShared)
      for (Region &region : op.getRegions())
        for (Block &inner : region) {
          Validity within{host.writes, !host.writes};
          walk(mirror, inner, within);
          if (host.writes && !within.host)
            mirror.transfers.push_back({&inner.back(), /*isUpload=*/false});
        }
    if (host.writes && !(isLaunchOp(&op) && kernel.writes))
      valid.device = false;
    else if (kernel.writes)
      valid.host = false;
  }
}

void TransferPlanner::planMirror(Mirror &mirror) {
  Value buffer = mirror.buffer;
  BufferUses uses = traceUses(buffer);
  bool isHidden = isAllocation(buffer) && !mayBeKept(uses);
  markTouches(mirror, isHidden);
  bool isTemporary = isHidden && buffer.getParentRegion()->hasOneBlock();
  mirror.keepsLayout = llvm::any_of(uses.uses, countsOnLayout);
  mirror.isDeviceOnly =
      isTemporary &&
      cast<MemRefType>(buffer.getType()).getLayout().isIdentity() &&
      llvm::all_of(touches, [&](const auto &entry) {
        auto &[op, each] = entry;
        return !each.host.any() ||
               (isa<memref::DeallocOp>(op) && op->getOperand(0) == buffer &&
                op->getBlock() == mirror.home);
      });
  auto argument = dyn_cast<BlockArgument>(buffer);
  bool isFresh =
      buffer.getParentBlock() == mirror.home &&
      (isAllocation(buffer) ||
       (getBufferKind(buffer) == BufferKind::Argument &&
        function.getArgAttr(argument.getArgNumber(), outputAttrName)));
  // What comes before its definition, a copy cannot miss.
  if (Operation *definition = buffer.getDefiningOp();
      definition && definition->getBlock() == mirror.home)
    llvm::erase_if(touchedIn[mirror.home], [&](Operation *op) {
      return !definition->isBeforeInBlock(op);
    });
  Validity valid{true, isFresh};
  walk(mirror, *mirror.home, valid);
  if (!valid.host && !isTemporary) {
    mirror.end = &mirror.home->back();
    mirror.transfers.push_back({mirror.end, /*isUpload=*/false});
  }
}

void TransferPlanner::planChecks(Operation *launch) {
  auto getMirror = [&](Value buffer) {
    return homes.lookup({buffer, findHome(buffer, launch)});
  };
  auto &buffers = taken[launch];
  for (auto [index, first] : llvm::enumerate(buffers))
    for (auto [other, use] : llvm::drop_begin(buffers, index + 1)) {
      if (!(first.second.writes || use.writes) ||
          !mayAlias(first.first, other, ArgumentAliasing::None))
        continue;
      plan.checks.push_back({launch, getMirror(first.first), getMirror(other)});
      // Either may use the other's copy, as long as its own block runs.
      for (size_t number : {plan.checks.back().a, plan.checks.back().b})
        plan.mirrors[number].end = &plan.mirrors[number].home->back();
    }
}

TransferPlan TransferPlanner::run() {
  function.getBody().walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (!isLaunchOp(op)) {
      llvm::append_range(hostEffects, getOwnEffects(op).effects);
      return WalkResult::advance();
    }
    addLaunch(op);
    return WalkResult::skip();
  });
  for (const BufferEffect &effect : hostEffects)
    byHost.add({effect.op, effect.buffer, {!effect.writes, effect.writes}});
  for (Operation *launch : plan.launches) {
    for (Operation *op = launch->getParentOp(); op != function;
         op = op->getParentOp())
      if (!llvm::is_contained({"scf", "affine", "memref"},
                              op->getName().getDialectNamespace()))
        refuse(launch,
               llvm::formatv(
                   "it stands in {0}, and it is not known when that runs it",
                   op->getName()));
    for (Value buffer : llvm::make_first_range(taken[launch]))
      homes.try_emplace({buffer, findHome(buffer, launch)}, homes.size());
  }
  if (!plan.obstacles.empty())
    return std::move(plan);
  for (auto [buffer, home] : llvm::make_first_range(homes))
    planMirror(plan.mirrors.emplace_back(Mirror{buffer, home}));
  for (Operation *launch : plan.launches)
    planChecks(launch);
  return std::move(plan);
}

TransferPlan loopmap::planTransfers(func::FuncOp function, UseFinder &uses) {
  return TransferPlanner(function, uses).run();
}
