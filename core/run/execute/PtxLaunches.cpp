//===- PtxLaunches.cpp - Launches that run as PTX -------------------------===//

#include "core/run/execute/PtxLaunches.h"

#include "core/run/execute/MachineState.h"
#include "core/run/ptx/Launch.h"

#include "mlir/Conversion/LLVMCommon/MemRefBuilder.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/Support/FormatVariadic.h"

#include <cstring>

using namespace loopmap;
using namespace loopmap::execute;
using llvm::formatv;

bool execute::asksForAlignment(ModuleOp module) {
  auto mayBeArgument = [](Type type) {
    auto memref = dyn_cast<MemRefType>(type);
    return memref ? !isInWorkgroupSpace(memref)
                  : isa<LLVM::LLVMPointerType, UnrankedMemRefType>(type);
  };
  WalkResult walk = module.walk([&](Operation *op) {
    StringRef name = op->getName().getStringRef();
    bool asks = isa<memref::AssumeAlignmentOp, memref::ViewOp,
                    memref::ExtractAlignedPointerAsIndexOp>(op) ||
                op->hasAttr("alignment") || isMatrixOp(op) ||
                name == "vector.type_cast" || name.starts_with("nv") ||
                name.starts_with("llvm.");
    if (asks && llvm::any_of(op->getOperandTypes(), mayBeArgument))
      return WalkResult::interrupt();
    if (auto function = dyn_cast<FunctionOpInterface>(op))
      for (unsigned index : llvm::seq(function.getNumArguments()))
        if (function.getArgAttr(index, LLVM::LLVMDialect::getAlignAttrName()))
          return WalkResult::interrupt();
    return WalkResult::advance();
  });
  return walk.wasInterrupted();
}

bool execute::hasOnlyCountedLoops(ModuleOp module) {
  WalkResult walk = module.walk([](Operation *op) {
    bool isOpen = op->hasSuccessors() || op->hasAttr("unsignedCmp") ||
                  isa<scf::WhileOp, memref::CopyOp, LLVM::InlineAsmOp,
                      LLVM::MemcpyOp, LLVM::MemmoveOp, LLVM::MemsetOp>(op);
    return isOpen ? WalkResult::interrupt() : WalkResult::advance();
  });
  return !walk.wasInterrupted();
}

//===----------------------------------------------------------------------===//
// The calls
//===----------------------------------------------------------------------===//

static void replaceKernelCall(Emitter &emitter, gpu::LaunchFuncOp launch) {
  emitter.moveTo(launch);
  auto pass = [&](Value value) {
    Value slot = emitter.allocate(value.getType());
    emitter.store(value, slot);
    uint64_t bytes = DataLayout().getTypeSize(value.getType());
    emitter.call("ptx_parameter", {slot, emitter.index(int64_t(bytes))});
  };
  for (Value operand : launch.getKernelOperands()) {
    Value converted = emitter.castTo(
        emitter.converter.convertType(operand.getType()), operand);
    SmallVector<Value> parts;
    if (auto memref = dyn_cast<MemRefType>(operand.getType()))
      MemRefDescriptor::unpack(emitter, launch.getLoc(), converted, memref,
                               parts);
    else
      parts.push_back(converted);
    llvm::for_each(parts, pass);
  }
  SmallVector<Value> arguments{emitter.addSite(launch.getKernelName().str())};
  llvm::append_range(arguments, launch->getOperands().slice(
                                    launch.getAsyncDependencies().size(), 6));
  Value dynamicBytes = launch.getDynamicSharedMemorySize();
  arguments.push_back(dynamicBytes ? emitter.toIndex(dynamicBytes)
                                   : emitter.index(0));
  for (Value size : {launch.getClusterSizeX(), launch.getClusterSizeY(),
                     launch.getClusterSizeZ()})
    arguments.push_back(size ? size : emitter.index(1));
  emitter.call("ptx_launch", arguments);
  if (Value token = launch.getAsyncToken())
    token.replaceAllUsesWith(emitter.castTo(token.getType(), emitter.index(0)));
  launch.erase();
}

void execute::replaceKernelCalls(Emitter &emitter) {
  emitter.module.walk([&](Operation *op) {
    if (auto launch = dyn_cast<gpu::LaunchFuncOp>(op))
      return replaceKernelCall(emitter, launch);
    // The machine learns of all other buffers when they are allocated.
    auto global = dyn_cast<memref::GetGlobalOp>(op);
    if (!global)
      return;
    emitter.moveTo(op);
    emitter.setInsertionPointAfter(op);
    MemRefType type = global.getType();
    int64_t bytes = type.getNumElements() *
                    getStorageBytes(type.getElementType()).value_or(0);
    emitter.call("allocated",
                 {emitter.getData(global), emitter.index(bytes),
                  emitter.index(int64_t(Allocations::Reach::Both))});
  });
}

//===----------------------------------------------------------------------===//
// The machine's side
//===----------------------------------------------------------------------===//

/// None for a fault of the kernel.
static std::optional<SkippedPtx> explainSkip(const ptx::Fault &fault) {
  using Kind = ptx::Fault::Kind;
  if (fault.kind == Kind::TooLarge)
    return {{SkippedPtx::TooLarge, fault.message}};
  if (fault.kind == Kind::Unsupported)
    return {{SkippedPtx::Unsupported,
             "the interpreter does not know " + fault.message}};
  if (fault.kind == Kind::InvalidText)
    return {{SkippedPtx::Unsupported,
             "the interpreter cannot read it: " + fault.message}};
  return std::nullopt;
}

bool PtxRun::load(StringRef text) {
  auto parsed = ptx::parseModule(text, memory);
  if (auto *fault = std::get_if<ptx::Fault>(&parsed))
    skipped = explainSkip(*fault);
  else
    module = std::get<ptx::Module>(std::move(parsed));
  return !skipped;
}

static VerifyVerdict getVerdictOfFault(ptx::Fault::Kind kind) {
  switch (kind) {
  case ptx::Fault::Kind::IllegalAddress:
    return VerifyVerdict::OutOfBounds;
  case ptx::Fault::Kind::MisalignedAddress:
    return VerifyVerdict::MisalignedAccess;
  case ptx::Fault::Kind::StaleRead:
    return VerifyVerdict::DataRace;
  case ptx::Fault::Kind::Divergence:
    return VerifyVerdict::DivergentBarrier;
  case ptx::Fault::Kind::Deadlock:
    return VerifyVerdict::Deadlock;
  case ptx::Fault::Kind::Uninitialized:
    return VerifyVerdict::UninitializedRead;
  case ptx::Fault::Kind::Trap:
    return VerifyVerdict::Crash;
  default:
    return VerifyVerdict::CannotRun;
  }
}

/// A block that takes most of the steps is endless if the launch had far too
/// little work for that. Otherwise nothing is known of the PTX.
[[noreturn]] static void raiseUnfinished(int64_t site, const PtxRun &run,
                                         const ptx::Fault &fault) {
  // LLVM writes loops of its own, as for a wide division.
  constexpr uint64_t mostHiddenTurns = 256;
  uint64_t instructions = 0;
  for (const ptx::Function &function : run.module.functions)
    instructions += function.code.size();
  if (run.work && *run.work < run.steps / 2 / mostHiddenTurns / instructions)
    raiseFault(VerifyVerdict::Deadlock, site,
               formatv("{0} after {1:e1} instructions, though the launch had "
                       "only {2} threads and iterations",
                       fault.message, double(run.steps), *run.work));
  raiseFault(VerifyVerdict::CannotRun, site,
             formatv("{0} after {1:e1} instructions; the launch shows no "
                     "fault, so take smaller sizes, a longer --timeout or "
                     "--no-ptx",
                     fault.message, double(run.steps)));
}

static void onPtxParameter(const char *value, int64_t bytes) {
  machine->kernelParameters.emplace_back(value, bytes);
}

/// Lays out the parameters. Returns false if the kernel takes others.
static bool packParameters(ptx::Launch &launch) {
  std::vector<std::string> given = std::exchange(machine->kernelParameters, {});
  if (given.size() != launch.kernel->parameters.size())
    return false;
  launch.parameters.resize(launch.kernel->parameterBytes);
  for (auto [value, place] : llvm::zip(given, launch.kernel->parameters))
    value.copy(launch.parameters.data() + place.first, place.second);
  return true;
}

/// Lends the kernel each live buffer that a parameter points into, or
/// describes.
static SmallVector<uint64_t> lendBuffers(const ptx::Launch &launch,
                                         ptx::Memory &memory) {
  SmallVector<uint64_t> lent;
  for (auto [offset, bytes] : launch.kernel->parameters) {
    char *pointer = nullptr;
    if (bytes == sizeof pointer)
      std::memcpy(static_cast<void *>(&pointer), &launch.parameters[offset],
                  bytes);
    if (machine->tensorMaps.contains(pointer)) {
      lent.push_back(memory.borrow(pointer, sizeof(ptx::TensorMap)));
      pointer = llvm::bit_cast<char *>(
          reinterpret_cast<const ptx::TensorMap *>(pointer)->address);
    }
    if (const Allocations::Buffer *buffer = machine->allocations.find(pointer);
        buffer && !buffer->freedBy)
      lent.push_back(
          memory.borrow(const_cast<char *>(buffer->data), buffer->bytes));
  }
  return lent;
}

static void onPtxLaunch(int64_t site, int64_t gridX, int64_t gridY,
                        int64_t gridZ, int64_t blockX, int64_t blockY,
                        int64_t blockZ, int64_t dynamicSharedBytes,
                        int64_t clusterX, int64_t clusterY, int64_t clusterZ) {
  PtxRun &run = *machine->settings.ptx;
  const std::string &name = machine->sites[site].text;
  ptx::Launch launch{&run.module,
                     run.module.findKernel(name),
                     {unsigned(gridX), unsigned(gridY), unsigned(gridZ)},
                     {unsigned(blockX), unsigned(blockY), unsigned(blockZ)},
                     size_t(dynamicSharedBytes)};
  launch.cluster = {unsigned(clusterX), unsigned(clusterY), unsigned(clusterZ)};
  launch.longClusterSteps = run.steps / 2;
  launch.onPrint = [](std::string_view format) {
    ++machine->record.prints[std::string(format)];
  };
  if (!launch.kernel || !packParameters(launch)) {
    run.skipped = {SkippedPtx::Unsupported,
                   "it has no kernel " + name +
                       " with the launch's parameters"};
    raiseFault(VerifyVerdict::CannotRun, site, "");
  }
  beginLaunch(site, {gridX, gridY, gridZ}, {blockX, blockY, blockZ},
              int64_t(launch.kernel->sharedBytes), dynamicSharedBytes);
  if (size_t threads = blockX * blockY * blockZ;
      threads > launch.kernel->maxThreads)
    raiseFault(VerifyVerdict::IllegalLaunch, site,
               formatv("a block has {0} threads, and {1} allows {2}", threads,
                       name, launch.kernel->maxThreads));

  SmallVector<uint64_t> lent = lendBuffers(launch, run.memory);
  std::optional<ptx::Fault> fault =
      ptx::runLaunch(launch, run.memory, run.stepsLeft);
  for (uint64_t address : lent)
    run.memory.release(address);
  if (!fault)
    return;
  if (fault->kind == ptx::Fault::Kind::Unfinished)
    raiseUnfinished(site, run, *fault);
  run.skipped = explainSkip(*fault);
  raiseFault(getVerdictOfFault(fault->kind), site, fault->message);
}

Functions execute::getPtxFunctions() {
  return {provide("loopmap.ptx_parameter", onPtxParameter),
          provide("loopmap.ptx_launch", onPtxLaunch)};
}
