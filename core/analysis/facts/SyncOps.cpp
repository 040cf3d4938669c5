//===- SyncOps.cpp - Ops that order accesses, or make them in the background =//

#include "core/analysis/facts/SyncOps.h"
#include "core/analysis/facts/Addresses.h"
#include "core/analysis/facts/Buffers.h"
#include "core/analysis/facts/ByteAddress.h"
#include "core/analysis/facts/GpuOps.h"
#include "core/analysis/facts/SyncReader.h"
#include "core/base/target/Vendor.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/NVGPU/IR/NVGPUDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"

using namespace loopmap;

SyncOp &SyncReader::add(Kind kind) {
  syncOps.push_back({.kind = kind, .op = op, .condition = condition});
  return syncOps.back();
}

bool SyncReader::addCommit(Queue queue) {
  add(Kind::Commit).queue = queue;
  return true;
}

bool SyncReader::addWait(Queue queue, int64_t groups) {
  SyncOp &wait = add(Kind::WaitGroups);
  wait.queue = queue;
  wait.count = groups;
  return groups >= 0;
}

void SyncReader::setPredicate(Value predicate) {
  if (predicate)
    condition = model.getCondition(predicate);
}

/// `barriers` is one of nvgpu's groups, or else a pointer.
SyncOp *SyncReader::addOnMbarrier(Kind kind, Value barriers, Value index) {
  std::optional<Linear> block;
  Value pointer = barriers;
  while (auto cast = pointer.getDefiningOp<LLVM::AddrSpaceCastOp>())
    pointer = cast.getArg();
  if (auto remote = pointer.getDefiningOp<NVVM::MapaOp>()) {
    if (kind != Kind::Arrive || !model.getClusterSize())
      return nullptr;
    block = model.get(Value(remote.getB()));
    barriers = remote.getA();
  }
  std::optional<ByteAddress> address;
  if (barriers.getDefiningOp<nvgpu::MBarrierCreateOp>())
    address = {barriers, model.get(index)};
  else if (Value memref = index ? Value() : findAddressedMemref(barriers);
           memref && isWorkgroupBuffer(memref))
    address = getByteAddress(model, barriers);
  if (!address)
    return nullptr;
  SyncOp &sync = add(kind);
  sync.block = block;
  sync.memory = address->origin;
  sync.index = address->offset;
  return &sync;
}

bool SyncReader::addArrival(Value barriers, Value index, const Linear &count,
                            const Linear &bytes) {
  SyncOp *sync = addOnMbarrier(Kind::Arrive, barriers, index);
  if (sync)
    std::tie(sync->count, sync->bytes) = std::pair(count, bytes);
  return sync;
}

bool SyncReader::addInit(Value barriers, Value index, Value count) {
  SyncOp *sync = addOnMbarrier(Kind::Init, barriers, index);
  if (sync)
    sync->count = model.get(count);
  return sync;
}

bool SyncReader::addTransfer(Value barriers, Value index, const Linear &bytes) {
  SyncOp *sync = addOnMbarrier(Kind::Transfer, barriers, index);
  if (sync)
    sync->bytes = bytes;
  return sync;
}

bool SyncReader::addAccess(Value address, bool writes, Queue queue,
                           function_ref<bool(Locator &)> locate) {
  Value memref = findAddressedMemref(address);
  if (!memref || !isa<MemRefType>(memref.getType()))
    return false;
  accesses.push_back({.op = op,
                      .scope = &model.getScope(op->getBlock()),
                      .reads = !writes,
                      .writes = writes,
                      .buffer = getUnderlyingBuffer(memref),
                      .queue = queue});
  Access &access = accesses.back();
  Locator locator(model, access, memref);
  resolveAccess(model, access, locate(locator));
  if (condition != 0)
    model.vars.splitCondition(condition, access.conditions);
  return true;
}

bool SyncReader::addBytes(Value pointer, bool writes, Queue queue,
                          const Linear &count) {
  return addAccess(pointer, writes, queue, [&](Locator &locator) {
    return locator.setBytes(pointer, 0, count);
  });
}

/// The hardware gets only the address of a tile, and ignores its strides.
bool SyncReader::addTile(Value tile, bool writes, Queue queue) {
  return addAccess(tile, writes, queue,
                   [](Locator &locator) { return locator.locateDenseTile(); });
}

bool SyncReader::readAmd(StringRef name) {
  auto getCount = [&](StringRef attribute) {
    auto count = op->getAttrOfType<IntegerAttr>(attribute);
    return count ? count.getInt() : -1;
  };
  auto addStoreWait = [&](int64_t count) {
    if (count >= 0)
      add(Kind::WaitStores).count = count;
    return true;
  };
  if (name == "amdgpu.memory_counter_wait")
    return addStoreWait(getCount("ds")) &&
           (getCount("load") < 0 || addWait(Queue::Gathers, getCount("load")));
  if (name == "rocdl.s.wait.dscnt")
    return addStoreWait(getCount("count"));
  if (name == "rocdl.s.wait.loadcnt")
    return addWait(Queue::Gathers, getCount("count"));
  // On gfx9, which alone has gathers, vmcnt is in bits 0 to 3, 14 and 15, and
  // lgkmcnt in bits 8 to 11. On gfx11, lgkmcnt is in bits 4 to 9. With all bits
  // set, it waits for nothing.
  if (int64_t bits = getCount("bitfield"); name == "rocdl.s.waitcnt") {
    if (model.getTarget().name.starts_with("gfx11"))
      return addStoreWait(bits >> 4 & 0x3f);
    int64_t stores = bits >> 8 & 0xf;
    return addStoreWait(stores == 0xf ? -1 : stores) &&
           addWait(Queue::Gathers, (bits & 0xf) | (bits >> 10 & 0x30));
  }
  if (name != "amdgpu.gather_to_lds")
    return name == "rocdl.s.wait.storecnt" || name == "rocdl.s.wait.expcnt";

  size_t rank = cast<MemRefType>(op->getOperand(0).getType()).getRank();
  ValueRange source = op->getOperands().take_front(rank + 1),
             target = op->getOperands().drop_front(rank + 1);
  std::optional<int64_t> bytes =
      getStoredBytes(op->getAttrOfType<TypeAttr>("transferType").getValue());
  return bytes &&
         addAccess(source.front(), /*writes=*/false, Queue::Gathers,
                   [&](Locator &locator) {
                     return locator.locateGathered(source.drop_front(), *bytes);
                   }) &&
         addAccess(target.front(), /*writes=*/true, Queue::Gathers,
                   [&](Locator &locator) {
                     return locator.locateGathered(target.drop_front(), *bytes);
                   }) &&
         addCommit(Queue::Gathers);
}

/// Whether `again` holds exactly where the test that gave `done` has failed.
static bool isNegationOf(Value again, Value done) {
  Operation *op = again.getDefiningOp();
  if (!op || op->getNumOperands() != 2 || op->getOperand(0) != done)
    return false;
  auto test = dyn_cast<arith::CmpIOp>(op);
  return test ? test.getPredicate() == arith::CmpIPredicate::eq &&
                    matchPattern(test.getRhs(), m_Zero())
              : isa<arith::XOrIOp>(op) &&
                    matchPattern(op->getOperand(1), m_One());
}

bool SyncReader::readSpin(scf::WhileOp loop) {
  Operation *test = nullptr;
  for (Block *block : {loop.getBeforeBody(), loop.getAfterBody()})
    for (Operation &inner : block->without_terminator())
      if (!isMemoryEffectFree(&inner) && !isa<NVVM::NanosleepOp>(inner) &&
          std::exchange(test, &inner))
        return false;
  if (!isa_and_present<nvgpu::MBarrierTestWaitOp, NVVM::MBarrierTestWaitOp,
                       NVVM::MBarrierTryWaitOp>(test) ||
      !isNegationOf(loop.getConditionOp().getCondition(), test->getResult(0)))
    return false;
  if (auto relaxed = test->getAttrOfType<BoolAttr>("relaxed");
      relaxed && relaxed.getValue())
    return false;
  Value state = test->getOperand(1);
  bool isParity = state.getType().isInteger(32);
  SyncOp *sync = addOnMbarrier(
      isParity ? Kind::WaitParity : Kind::WaitArrival, test->getOperand(0),
      isa<nvgpu::MBarrierTestWaitOp>(test) ? test->getOperand(2) : Value());
  if (!sync)
    return false;
  if (isParity)
    sync->isOdd = model.vars.mod(model.get(state), 2) - 1;
  else
    sync->arrival = state.getDefiningOp();
  return isParity || sync->arrival;
}

bool SyncReader::read() {
  if (auto loop = dyn_cast<scf::WhileOp>(op))
    return readSpin(loop);
  if (auto fence = dyn_cast<LLVM::FenceOp>(op);
      fence && fence.getOrdering() >= LLVM::AtomicOrdering::release &&
      llvm::is_contained({"", "workgroup", "agent"},
                         fence.getSyncscope().value_or(""))) {
    add(Kind::WaitStores);
    return true;
  }
  StringRef name = op->getName().getStringRef();
  if (!isGpuOpName(name) || !op->isRegistered())
    return false;
  // Waves may meet at different ones of these, to run out of step.
  if (name == "rocdl.s.barrier") {
    SyncOp &barrier = add(Kind::Barrier);
    barrier.meetsOtherOps = true;
    barrier.release = SyncOp::Release::AwaitedStores;
    return true;
  }
  if (isa<NVVM::ClusterWaitOp>(op))
    return readClusterWait();
  if (getGpuOp(op).isBarrier || isWorkgroupBarrier(op)) {
    // The fence before AMD's barrier waits for the loads into LDS.
    addWait(Queue::Gathers, 0);
    add(Kind::Barrier);
    return true;
  }
  if (isa<nvgpu::WarpgroupMmaOp, NVVM::WgmmaMmaAsyncOp>(op))
    return readWarpgroupProduct();
  if (getTmaDescriptor(op) || isa<NVVM::CpAsyncBulkGlobalToSharedClusterOp,
                                  NVVM::CpAsyncBulkSharedCTAToGlobalOp>(op))
    return readBulkCopy();
  if (name.starts_with("nvgpu."))
    return readNvgpu();
  return name.starts_with("nvvm.") ? readNvvm() : readAmd(name);
}

bool loopmap::collectSyncOps(IndexModel &model, Operation *op,
                             std::vector<SyncOp> &syncOps,
                             std::vector<Access> &accesses) {
  SyncReader reader(model, op);
  if (!reader.read())
    return false;
  llvm::append_range(syncOps, reader.syncOps);
  llvm::append_range(accesses, reader.accesses);
  return true;
}

/// A swizzle goes by addresses, and repeats after 8 of its rows. A box with
/// fewer may be one piece of such a pattern.
static int64_t getTileAlignment(Value descriptor) {
  constexpr int64_t least = 128;
  if (auto cast = descriptor.getDefiningOp<UnrealizedConversionCastOp>();
      cast && cast->getNumOperands() == 1)
    descriptor = cast->getOperand(0);
  auto type = dyn_cast<nvgpu::TensorMapDescriptorType>(descriptor.getType());
  if (!type)
    return least;
  return std::max(least, int64_t(llvm::MinAlign(
                             least << unsigned(type.getSwizzle()),
                             getSizeInBytes(type.getTensor()).value_or(1))));
}

int64_t loopmap::getRequiredAlignment(const Access &access,
                                      const Target &target) {
  Operation *op = access.op;
  if (auto stated = dyn_cast<AlignmentAttrOpInterface>(op))
    return int64_t(stated.getMaybeAlign().valueOrOne().value());
  if (isa<LLVM::LoadOp, LLVM::StoreOp>(op)) {
    Type data = (access.reads ? op->getResult(0) : op->getOperand(0)).getType();
    if (auto stated = op->getAttrOfType<IntegerAttr>("alignment"))
      return stated.getInt();
    return getElementTypeOrSelf(data).isIntOrFloat() ? getAlignmentInBytes(data)
                                                     : 1;
  }
  if (isa<LLVM::AtomicRMWOp, LLVM::AtomicCmpXchgOp>(op))
    return getAlignmentInBytes(op->getOperand(1).getType());
  if (auto copy = dyn_cast<nvgpu::DeviceAsyncCopyOp>(op))
    return copy.getDstElements().getSExtValue() *
           copy.getDst().getType().getElementTypeBitWidth() / 8;
  if (auto copy = dyn_cast<NVVM::CpAsyncOp>(op))
    return copy.getSize();
  if (OpOperand *descriptor = getTmaDescriptor(op))
    return access.isWorkgroup() ? getTileAlignment(descriptor->get()) : 16;
  if (isa<NVVM::MBarrierInitOp>(op))
    return 8;
  bool isRow =
      isa<nvgpu::LdMatrixOp, NVVM::LdMatrixOp, NVVM::StMatrixOp,
          nvgpu::WarpgroupMmaOp, NVVM::WMMALoadOp, NVVM::WMMAStoreOp,
          NVVM::CpAsyncBulkGlobalToSharedClusterOp,
          NVVM::CpAsyncBulkSharedCTAToGlobalOp>(op) ||
      (isa<gpu::SubgroupMmaLoadMatrixOp, gpu::SubgroupMmaStoreMatrixOp>(op) &&
       getVendor(target).runsOnCuda);
  return isRow ? 16 : 1;
}
