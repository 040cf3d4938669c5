//===- AutoSchedule.cpp - The policy `auto` -------------------------------===//

#include "core/compile/schedule/AutoSchedule.h"
#include "core/analysis/facts/Buffers.h"
#include "core/analysis/facts/GpuOps.h"
#include "core/analysis/facts/MemoryTypes.h"
#include "core/analysis/facts/ProgramFacts.h"
#include "core/analysis/nest/ForNest.h"
#include "core/analysis/plan/CalledCode.h"
#include "core/analysis/plan/KernelAnalysis.h"
#include "core/base/ir/DeclaredOps.h"
#include "core/compile/fusion/FusedKernels.h"
#include "core/compile/fusion/Untiling.h"
#include "core/compile/schedule/GreedyMapper.h"
#include "core/compile/schedule/ThreadsForTiles.h"
#include "core/compile/transforms/Inlining.h"
#include "core/compile/transforms/LinalgLoops.h"
#include "core/compile/transforms/LoopForms.h"
#include "core/compile/transforms/Parallelism.h"
#include "core/compile/transforms/Reductions.h"
#include "core/compile/transforms/ScalarReplacement.h"
#include "core/compile/transforms/Softmax.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"

using namespace loopmap;

using llvm::formatv;

/// The cost model keeps a set of dimensions in one word.
static constexpr int64_t maxBandDims = 16;

static bool holdsKernel(Operation *op) {
  return holdsOp(op, [](Operation *inner) {
    return isa<gpu::LaunchOp, gpu::LaunchFuncOp>(inner) ||
           (isParallelLoop(inner) && inner->hasAttr(mappingAttrName));
  });
}

/// The outermost parallel loops in `root`.
static SmallVector<scf::ParallelOp> findBands(Operation *root) {
  SmallVector<scf::ParallelOp> bands;
  root->walk<WalkOrder::PreOrder>([&](scf::ParallelOp loop) {
    bands.push_back(loop);
    return WalkResult::skip();
  });
  return bands;
}

static void allowContraction(Operation *root) {
  root->walk([](arith::ArithFastMathInterface op) {
    if (isa<arith::AddFOp, arith::SubFOp, arith::MulFOp>(*op))
      op->setAttr(op.getFastMathAttrName(),
                  arith::FastMathFlagsAttr::get(
                      op.getContext(), op.getFastMathFlagsAttr().getValue() |
                                           arith::FastMathFlags::contract));
  });
}

static constexpr StringLiteral otherSizesReason =
    "It runs if the tiles turn out to cover only a part of their operands.";

static void noteOtherSizes(const Draft &draft, Reasons &reasons) {
  if (draft.getBody().front().removeAttr(otherSizesAttrName))
    reasons.add(otherSizesReason.str());
}

namespace {
class Scheduler {
public:
  Scheduler(const PlanOptions &options, const ValueNames &names,
            BackEndCheck checkBackEnd, ProgramFacts &program)
      : program(program), options(options), names(names),
        checkBackEnd(checkBackEnd) {}

  /// `onHost` says why the nearest loop around `op` stays there, if one does.
  void visit(Operation *op, StringRef onHost = "");
  void findDeviceCallees();

  Schedule schedule;
  ProgramFacts &program;

private:
  bool isDeviceFunction(Operation *function);
  bool isCopyAmongNests(Operation *op);
  std::string findObstacle(Operation *op);
  bool isWrittenForThreads(Operation *loop);
  std::string mapAsWritten(Operation *loop);
  bool scheduleWhole(scf::ForallOp loop);
  void scheduleTiles(Operation *loop);
  std::optional<MmaConfig> readWish(Operation *op);
  bool useTensorCores(Draft &draft, Reasons &reasons);
  std::string reschedule(Operation *op, StringRef onHost);
  std::string findPlanObstacle(Operation *root, const ValueNames &draftNames);
  std::string explainOrder(Operation *code, const Reasons &reasons);
  void noteLeftLoops(const Draft &draft, const Reasons &reasons);
  void cleanUp(Draft &draft);

  const PlanOptions &options;
  const ValueNames &names;
  BackEndCheck checkBackEnd;
  ConstantTable constants;
  /// A kernel calls these, so they must hold no launch.
  DenseSet<Operation *> deviceCallees;
  /// Whether a loop or a linalg op uses the buffer.
  DenseMap<Value, bool> usedInNests;
};
} // namespace

bool Scheduler::isDeviceFunction(Operation *function) {
  return isDeviceCode(function) || program.needsKernel(function) ||
         program.isKernel(function);
}

void Scheduler::findDeviceCallees() {
  SmallVector<Operation *> pending;
  program.getSight()->walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (isa<FunctionOpInterface>(op) && isDeviceFunction(op)) {
      pending.push_back(op);
      return WalkResult::skip();
    }
    bool isFor = isa<scf::ForOp, affine::AffineForOp>(op);
    if (isFor ? !options.assumeParallel && !buildForNest(op, options)
              : !mayBeScheduled(op) && !isa<gpu::LaunchOp>(op))
      return WalkResult::advance();
    pending.push_back(op);
    return WalkResult::skip();
  });
  deviceCallees.insert_range(program.findReachable(pending));
}

/// On the host, it would take a buffer off the device and back.
bool Scheduler::isCopyAmongNests(Operation *op) {
  auto isInNest = [](OpOperand *use) {
    return mayBeScheduled(use->getOwner()) ||
           (!isa<memref::CopyOp>(use->getOwner()) &&
            use->getOwner()->getParentOfType<LoopLikeOpInterface>());
  };
  return options.memory != HostMemory::Reachable && isPlainCopy(op) &&
         llvm::any_of(op->getOperands(), [&](Value memref) {
           auto [entry, isNew] =
               usedInNests.try_emplace(getUnderlyingBuffer(memref));
           if (isNew)
             entry->second =
                 llvm::any_of(traceUses(entry->first).uses, isInNest);
           return entry->second;
         });
}

/// Why no kernel can hold `op`, or empty.
std::string Scheduler::findObstacle(Operation *op) {
  std::string reason;
  int64_t count = 0;
  auto isTensor = llvm::IsaPred<TensorType>;
  holdsOp(op, [&](Operation *inner) {
    Operation *callee = program.resolve(inner);
    auto function = dyn_cast_or_null<FunctionOpInterface>(callee);
    if (!inner->isRegistered() && !isDeclaredArithmetic(inner))
      reason = "Loopmap cannot read all of its ops";
    else if (llvm::any_of(inner->getOperandTypes(), isTensor) ||
             llvm::any_of(inner->getResultTypes(), isTensor))
      reason = "it works on tensors that could not be bufferized here";
    else if (mayBeScheduled(inner) && getLoopDims(inner).empty() &&
             !isa<linalg::LinalgOp>(inner) && !isSoftmaxOfMemrefs(inner))
      reason = formatv("{0} has no form as loops; decompose it first",
                       inner->getName());
    else if (getGpuOp(inner).crew == GpuOp::ConvergenceScope::Host ||
             program.summarize(inner).hostOp)
      reason = formatv("only the host can run its {0}", inner->getName());
    else if (function && function.isExternal() &&
             !function.getName().starts_with("__nv_"))
      reason = formatv("it calls @{0}, whose body is not in sight",
                       function.getName());
    else if (isa<scf::ReduceOp>(inner) && holdsOp(inner, [](Operation *part) {
               return mayBeScheduled(part) &&
                      !isa<scf::ForOp, affine::AffineForOp>(part);
             }))
      reason = "its scf.reduce holds a parallel loop or a linalg op";
    else if (++count > maxScheduledOps)
      reason = formatv("it has more than {0} ops", maxScheduledOps);
    return !reason.empty();
  });
  if (reason.empty())
    reason = checkBackEnd(op);
  walkCalledCode(op, program, [&](Operation *inner, Operation *) {
    if (reason.empty() && isa<FunctionOpInterface>(inner))
      reason = checkBackEnd(inner);
  });
  return reason;
}

/// Whether its meaning rests on which threads run which iteration.
bool Scheduler::isWrittenForThreads(Operation *loop) {
  return holdsOp(loop, [&](Operation *op) {
    GpuOp facts = getGpuOp(op);
    CalleeSummary callee = program.summarize(op);
    return facts.crew != GpuOp::ConvergenceScope::Anyone ||
           (facts.readsRegister() && !isDeclaredArithmetic(op)) ||
           callee.crewOp || callee.threadId ||
           llvm::any_of(op->getOperandTypes(), isWorkgroupMemory) ||
           llvm::any_of(op->getResultTypes(), isWorkgroupMemory);
  });
}

std::string Scheduler::findPlanObstacle(Operation *root,
                                        const ValueNames &draftNames) {
  for (const LoopNest &nest : readNests({root}, options).mapped) {
    KernelAnalysis analysis(nest, options, draftNames, program);
    for (const Obstacle &obstacle : analysis.getPlan()->obstacles)
      return obstacle.message;
    // Loops that ran well on the CPU must not fail once the heap runs out.
    for (Operation *allocation : analysis.getPlan()->heapAllocations)
      return formatv("its threads would take {0} from the device's small heap",
                     draftNames(allocation->getResult(0)));
  }
  return "";
}

/// This and `reschedule` give the reason if they leave their op as it is.
std::string Scheduler::mapAsWritten(Operation *loop) {
  Draft draft(loop, names);
  Operation *root = &draft.getBody().front();
  for (auto [each, mapping] : mapGreedily(root, MappingPolicy::OutermostFirst))
    each->setAttr(mappingAttrName, mapping);
  if (!root->hasAttr(mappingAttrName))
    return "no mapping fits its loops";
  // Other schedules are known by their promise that no arguments overlap.
  root->setAttr("loopmap.scheduled", UnitAttr::get(root->getContext()));
  if (std::string obstacle = findPlanObstacle(root, Reasons(names).getNames());
      !obstacle.empty())
    return obstacle;
  schedule.nests.push_back(
      {root,
       {"Its body is written for blocks and threads, so its loops "
        "are mapped as they are."}});
  schedule.drafts.push_back(std::move(draft));
  return "";
}

/// Of the first scf.for in `code`, which is part of a draft.
std::string Scheduler::explainOrder(Operation *code, const Reasons &reasons) {
  std::string reason = "it has no parallel loop";
  code->walk<WalkOrder::PreOrder>([&](scf::ForOp loop) {
    ValueNames draftNames = reasons.getNames();
    reason = findOrder(loop, options, draftNames);
    if (reason.empty())
      reason = findCarriedValue(loop, options, draftNames);
    return WalkResult::interrupt();
  });
  return reason;
}

/// The loops of a finished draft that neither are in a launch nor hold one.
void Scheduler::noteLeftLoops(const Draft &draft, const Reasons &reasons) {
  DenseMap<Location, Operation *> written;
  draft.written->walk([&](LoopLikeOpInterface loop) {
    written[getPlace(loop.getLoc())] = loop;
  });
  DenseSet<Location> launched;
  draft.code.get().walk(
      [&](scf::ParallelOp loop) { launched.insert(getPlace(loop.getLoc())); });
  DenseSet<Operation *> noted;
  draft.code.get().walk<WalkOrder::PreOrder>([&](LoopLikeOpInterface loop) {
    if (!holdsKernel(loop)) {
      Location place = getPlace(loop.getLoc());
      Operation *op = written.lookup_or(place, draft.written);
      std::string reason = explainOrder(loop, reasons);
      if (noted.insert(op).second)
        schedule.left.push_back(
            {op, reason.empty() ? "it is too short to fill the GPU" : reason,
             holdsOp(op, [&](Operation *inner) {
               return launched.contains(getPlace(inner->getLoc()));
             })});
    } else if (!isParallelLoop(loop)) {
      return WalkResult::advance();
    }
    return WalkResult::skip();
  });
}

void Scheduler::cleanUp(Draft &draft) {
  draft.shareConstants(
      [&](Attribute value) { return constants.find(draft.written, value); });
  forwardElements(*draft.code);
}

std::optional<MmaConfig> Scheduler::readWish(Operation *op) {
  Attribute wish = op->getAttr(scheduleAttrName);
  if (!wish)
    return std::nullopt;
  llvm::Expected<MmaConfig> wanted = readScheduleAttr(wish);
  if (wanted)
    return *wanted;
  schedule.faults.push_back(
      {getPlace(op->getLoc()), toString(wanted.takeError()), /*isError=*/true});
  return std::nullopt;
}

/// Takes `draft` if it is a contraction that tensor cores can run.
bool Scheduler::useTensorCores(Draft &draft, Reasons &reasons) {
  FusedCode code;
  std::vector<std::string> whyNot;
  bool isWritten = succeeded(
      writeOnTensorCores(&draft.getBody().front(), options, code, whyNot));
  for (std::string &sentence : whyNot)
    reasons.add(std::move(sentence));
  llvm::append_range(schedule.faults, code.faults);
  if (!isWritten)
    return false;
  FusedNest &nest = code.nests.front();
  for (std::string &sentence : nest.reasons)
    reasons.add(std::move(sentence));
  reasons.add("It assumes that no argument which it writes overlaps another.");
  cleanUp(draft);
  schedule.nests.push_back({.root = nest.root,
                            .reasons = reasons.take(),
                            .places = std::move(nest.places),
                            .schedule = std::move(nest.schedule)});
  schedule.drafts.push_back(std::move(draft));
  return true;
}

std::string Scheduler::reschedule(Operation *op, StringRef onHost) {
  Draft draft(op, names);
  Reasons reasons(names);
  noteOtherSizes(draft, reasons);
  if (!onHost.empty())
    reasons.add(onHost.str());
  inlineHelpers(draft, program, maxScheduledOps, reasons);
  if (options.memory != HostMemory::Reachable)
    draft.restateCopies();
  bool isExpanded = succeeded(expandOverlappingOps(*draft.code, program));
  if (isExpanded && isa<linalg::LinalgOp>(op) && useTensorCores(draft, reasons))
    return "";
  if (!isExpanded || failed(draft.normalize()))
    return "MLIR cannot restate it as plain loops";
  draft.code->walk([](Operation *each) { each->removeAttr(scheduleAttrName); });
  std::optional<MmaConfig> wanted = readWish(op);
  cleanUp(draft);
  privatizeScalars(draft, reasons);
  exposeParallelism(draft, options, reasons);
  promoteAccumulators(*draft.code, reasons);
  findReductions(draft, options, reasons);

  SmallVector<scf::ParallelOp> bands = findBands(*draft.code);
  if (llvm::all_of(bands,
                   [&](scf::ParallelOp band) {
                     auto around = band->getParentOfType<scf::ForOp>();
                     return around &&
                            draft.code->getOperation()->isAncestor(around);
                   }) &&
      llvm::count_if(draft.getBody(), llvm::IsaPred<scf::ForOp>) < 2)
    return explainOrder(*draft.code, reasons);

  std::vector<ScheduledNest> nests;
  for (size_t next = 0; next < bands.size(); ++next) {
    scf::ParallelOp band = mergeIntoBand(bands[next]);
    if (band.getNumLoops() > maxBandDims)
      return formatv("it has more than {0} parallel dimensions", maxBandDims);
    if (options.reassociates)
      allowContraction(band);
    if (auto nest = mapBand(band, options, reasons, program, wanted)) {
      nests.push_back(std::move(*nest));
      continue;
    }
    reasons.add(formatv("The loop over {0} stays on the host, as it is too "
                        "short to fill the GPU.",
                        reasons.name(band.getInductionVars().front())));
    for (Operation &inner : *band.getBody())
      llvm::append_range(bands, findBands(&inner));
    makeSequential(band);
  }
  cleanUp(draft);
  if (std::string obstacle = findPlanObstacle(*draft.code, reasons.getNames());
      !obstacle.empty())
    return obstacle;
  noteLeftLoops(draft, reasons);
  auto isMet = [](const ScheduledNest &nest) { return nest.unmetWish.empty(); };
  if (wanted && !nests.empty() && llvm::none_of(nests, isMet))
    schedule.faults.push_back(
        {getPlace(op->getLoc()), nests.back().unmetWish, /*isError=*/false});
  else if (wanted && wanted->stages > 1)
    schedule.faults.push_back({getPlace(op->getLoc()),
                               "without tensor cores, there is only one stage",
                               /*isError=*/false});
  llvm::append_range(schedule.nests, nests);
  schedule.drafts.push_back(std::move(draft));
  return "";
}

/// Takes `loop` as the ops that it tiles, if each of those gets a kernel.
bool Scheduler::scheduleWhole(scf::ForallOp loop) {
  Draft draft(loop, names);
  if (failed(joinTiles(cast<scf::ForallOp>(draft.getBody().front()))))
    return false;
  Schedule outer = std::exchange(schedule, {});
  for (Operation *op :
       llvm::to_vector(llvm::make_pointer_range(draft.getBody())))
    visit(op);
  Schedule own = std::exchange(schedule, std::move(outer));
  if (!own.left.empty() || own.nests.empty())
    return false;
  for (ScheduledNest &nest : own.nests)
    if (!llvm::is_contained(nest.reasons, otherSizesReason))
      nest.reasons.insert(nest.reasons.begin(), joinedTilesReason.str());
  own.install({});
  llvm::append_range(schedule.nests, own.nests);
  llvm::append_range(schedule.faults, own.faults);
  schedule.drafts.push_back(std::move(draft));
  return true;
}

/// Where this fails, the loop is lowered as it is written.
void Scheduler::scheduleTiles(Operation *loop) {
  Draft draft(loop, names);
  Reasons reasons(names);
  noteOtherSizes(draft, reasons);
  Operation *root = giveThreadsToTiles(draft, options, program, reasons);
  if (!root)
    return;
  cleanUp(draft);
  if (!findPlanObstacle(root, reasons.getNames()).empty())
    return;
  schedule.nests.push_back({root, reasons.take()});
  schedule.drafts.push_back(std::move(draft));
}

void Scheduler::visit(Operation *op, StringRef onHost) {
  if (auto loop = dyn_cast<scf::ForallOp>(op);
      loop && op->getParentOfType<func::FuncOp>() &&
      holdsOp(op, llvm::IsaPred<linalg::LinalgOp, linalg::SoftmaxOp>) &&
      (leavesThreadsOpen(op) || !holdsKernel(op)) && findObstacle(op).empty()) {
    if (scheduleWhole(loop))
      return;
    if (holdsKernel(op))
      return scheduleTiles(op);
  }
  bool isCandidate = mayBeScheduled(op) || isCopyAmongNests(op);
  if (op->getNumRegions() == 0 && !isCandidate)
    return;
  if (isa<gpu::LaunchOp, gpu::GPUModuleOp>(op) || deviceCallees.contains(op) ||
      (isParallelLoop(op) && holdsKernel(op)) ||
      (isa<FunctionOpInterface>(op) && isDeviceFunction(op)) ||
      (!holdsKernel(op) && buildForNest(op, options)))
    return;

  std::string reason;
  if (isCandidate && op->getParentOfType<func::FuncOp>() && !holdsKernel(op)) {
    reason = findObstacle(op);
    if (reason.empty() && isWrittenForThreads(op))
      reason = isParallelLoop(op) ? mapAsWritten(op)
                                  : "its body is written for threads";
    else if (reason.empty())
      reason = reschedule(op, onHost);
    if (reason.empty())
      return;
  }

  size_t drafts = schedule.drafts.size(), left = schedule.left.size();
  SmallVector<LoopDim, 3> dims = getLoopDims(op);
  std::string sentence = onHost.str();
  if (!reason.empty() && !dims.empty())
    sentence = formatv("The loop over {0} stays on the host, as {1}.",
                       names(dims.front().iv), reason);
  // A launch cannot stand in a parallel loop of the host's.
  if (!isParallelLoop(op))
    for (Region &region : op->getRegions())
      for (Operation *inner :
           llvm::to_vector(llvm::make_pointer_range(region.getOps())))
        visit(inner, sentence);
  if (reason.empty() || schedule.drafts.size() != drafts)
    return;
  // The innermost loop's reason is the one that a flag may answer.
  if (schedule.left.size() == left)
    schedule.left.push_back({op, reason});
}

Schedule loopmap::scheduleAutomatically(ArrayRef<Operation *> scope,
                                        const PlanOptions &options,
                                        const ValueNames &names,
                                        ProgramFacts &program,
                                        BackEndCheck checkBackEnd) {
  if (scope.empty())
    return {};
  ScopedDiagnosticHandler silence(scope.front()->getContext(),
                                  [](Diagnostic &) { return success(); });
  program.markArguments();
  Scheduler scheduler(options, names, checkBackEnd, program);
  scheduler.findDeviceCallees();
  for (Operation *op : scope)
    if (!isDeviceCode(op))
      scheduler.visit(op);
  return std::move(scheduler.schedule);
}
