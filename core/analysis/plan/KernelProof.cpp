//===- KernelProof.cpp - What the proofs say of a kernel ------------------===//

#include "core/analysis/plan/KernelProof.h"
#include "core/analysis/facts/Arguments.h"
#include "core/analysis/facts/Buffers.h"
#include "core/analysis/facts/DeclaredShape.h"
#include "core/analysis/facts/GpuOps.h"
#include "core/analysis/plan/TrustedOps.h"
#include "core/analysis/proof/Needs.h"
#include "core/base/ir/ExportedShape.h"

#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/StringExtras.h"

using namespace loopmap;

static_assert(KernelFacts::maxSites == 64, "TooManyLaunches names the number");

/// For each proof, whether it found a fault, and why it is open.
static std::array<std::pair<bool, const UnknownReason *>, 3>
getResults(KernelAnalysis &analysis) {
  using enum KernelAnalysis::Claim;
  auto get = [&](KernelAnalysis::Claim claim) {
    KernelAnalysis::Outcome outcome = analysis.getOutcome(claim);
    return std::pair(!outcome.witness.empty(), &outcome.doubt);
  };
  return {get(RaceFree), get(InBounds), get(BarriersPass)};
}

KernelProof::KernelProof(const SourceKernel &kernel)
    : stop(kernel.root), kernel(kernel) {
  const UnknownReason tooMany{UnknownCause::TooManyLaunches};
  std::array verdicts = {&races, &bounds, &barriers};
  std::array<std::pair<KernelAnalysis *, const UnknownReason *>, 3> firsts = {};
  for (KernelAnalysis *each : kernel.instances) {
    for (auto [result, verdict, first] :
         llvm::zip(getResults(*each), verdicts, firsts)) {
      auto [isFound, reason] = result;
      if (kernel.hasMoreSites && !reason->isFinal())
        reason = &tooMany;
      awaitsSolver |= reason->awaitsSolver;
      *verdict = std::max(*verdict, isFound   ? Verdict::Found
                                    : *reason ? Verdict::Unknown
                                              : Verdict::Absent);
      if (*reason &&
          (!first.second || (reason->isFinal() && !first.second->isFinal())))
        first = {each, reason};
    }
  }
  // What no condition settles is what the user must hear of first.
  for (auto [verdict, first] : llvm::zip(verdicts, firsts))
    if (*verdict == Verdict::Unknown &&
        (!doubt || (first.second->isFinal() && !doubt.isFinal())))
      std::tie(instance, doubt) = std::pair(first.first, *first.second);
  if (doubt.op)
    stop = instance->getWritten(doubt.op);
  if (doubt && !kernel.hasMoreSites)
    collectNeeds();
}

void KernelProof::collectNeeds() {
  const VarTable &vars = instance->kernel.model.vars;
  for (auto [isFound, reason] : getResults(*instance))
    if (!isFound)
      needs.append(reason->needs);
  dropImpliedNeeds(vars, needs);
  // Usually each asks for another size to be large, and so they all can hold.
  auto asksForSize = [&](const Linear &need) {
    return llvm::any_of(need.getTerms(), [&](Linear::Term term) {
      return term.factor > 0 && vars[term.var].dim &&
             llvm::none_of(needs, [&](const Linear &other) {
               return other.getFactor(term.var) < 0;
             });
    });
  };
  if (Budget budget(Budget::Effort::Search);
      needs.size() > 1 && !llvm::all_of(needs, asksForSize) &&
      solve(vars, needs, budget).verdict == Verdict::Absent)
    needs.clear();
}

std::string KernelProof::describeNeeds() const {
  return needs.empty() ? ""
                       : loopmap::describeNeeds(instance->kernel.model, needs,
                                                instance->getNames());
}

std::string KernelProof::describeReason() const {
  if (!doubt)
    return "";
  const ValueNames &names = instance->getNames();
  std::string condition = doubt.isFinal() ? "" : describeNeeds();
  UnknownReason written = instance->getWritten(doubt);
  return written.describe(names) + "; " +
         (condition.empty() ? written.advise(names)
                            : "assert that " + condition);
}

/// Whether a buffer that the kernel writes is only taken to be apart from
/// another.
static bool takesArgumentsApart(const Kernel &kernel) {
  llvm::SmallSetVector<Value, 8> written, all;
  for (const Access &access : kernel.getAllAccesses()) {
    if (!access.buffer || !isa<BaseMemRefType>(access.buffer.getType()))
      continue;
    SmallVector<Value, 2> origins = findOrigins(access.buffer);
    all.insert_range(origins);
    if (access.writes)
      written.insert_range(origins);
  }
  return llvm::any_of(written, [&](Value a) {
    return llvm::any_of(all, [&](Value b) {
      auto isGiven = [](Value buffer) {
        return isDeclaredBuffer(buffer) ||
               getBufferKind(buffer) <= BufferKind::Global;
      };
      if (isDeclaredBuffer(a) || isDeclaredBuffer(b))
        return isGiven(a) && isGiven(b) && areDeclaredApart(a, b);
      return !isSameBuffer(a, b) && getBufferKind(a) <= BufferKind::Global &&
             getBufferKind(b) <= BufferKind::Global &&
             mayAlias(a, b, ArgumentAliasing::Possible) &&
             getOverlap(a, b) == Overlap::AssumedApart;
    });
  });
}

/// Whether only what is dynamic in its type keeps the elements apart.
static bool writesThroughDynamicLayout(const Access &access) {
  auto type = access.writes && access.isLocated() && !access.resolved.isFlat
                  ? dyn_cast<MemRefType>(access.resolved.memref.getType())
                  : nullptr;
  auto layout = type ? dyn_cast<StridedLayoutAttr>(type.getLayout()) : nullptr;
  if (!layout)
    return false;
  ArrayRef<int64_t> strides = layout.getStrides();
  return ShapedType::isDynamicShape(strides) ||
         llvm::any_of(llvm::seq(type.getRank()), [&](int64_t dim) {
           return type.isDynamicDim(dim) &&
                  strides[dim] != *llvm::max_element(strides);
         });
}

static bool hasOpenStep(Kernel &kernel) {
  return holdsOp(kernel.getRoot(), [&](Operation *op) {
    return op->getNumRegions() != 0 &&
           llvm::any_of(getLoopDims(op), [&](const LoopDim &dim) {
             return kernel.model.vars.getRange(kernel.model.get(dim.step)).lo <
                    1;
           });
  });
}

/// The open sizes of a launch that are taken to be 1, as `blockDim.y`.
static SmallVector<std::string> findIgnoredDims(KernelAnalysis &analysis) {
  SmallVector<std::string> sizes;
  if (analysis.copy && analysis.copy->hasOpenShape())
    for (Value size : analysis.kernel.getRoot()->getOperands().take_front(6))
      if (isa_and_present<gpu::GridDimOp, gpu::BlockDimOp>(
              size.getDefiningOp()) &&
          analysis.kernel.model.get(size) == 1)
        sizes.push_back(analysis.getNames()(size));
  return sizes;
}

/// The sizes of a launch that only a bound on an id gives, as `blockDim.x =
/// 64`.
static SmallVector<std::string> findBoundedDims(KernelAnalysis &analysis) {
  SmallVector<std::string> sizes;
  Operation *root = analysis.kernel.getRoot();
  Operation *function =
      analysis.copy ? analysis.copy->getOriginal(root) : nullptr;
  if (!isa_and_present<FunctionOpInterface>(function) ||
      analysis.copy->getSite())
    return sizes;
  PartialShape stated = getKnownShape(function);
  root->walk([&](Operation *op) {
    auto bound = op->getAttrOfType<IntegerAttr>("upper_bound");
    GpuOp::Result result = getGpuOp(op).result;
    bool isOfThread = result == GpuOp::Result::ThreadId;
    if (!bound || !bound.getType().isIndex() ||
        (!isOfThread && result != GpuOp::Result::BlockId))
      return;
    unsigned dim = getRegisterDim(op), id = (isOfThread ? 3 : 0) + dim;
    if (stated[id] ||
        analysis.kernel.model.get(root->getOperand(id)) != bound.getInt())
      return;
    stated[id] = bound.getInt();
    sizes.push_back(std::string(isOfThread ? "blockDim." : "gridDim.") +
                    "xyz"[dim] + " = " + std::to_string(bound.getInt()));
  });
  // Beside a bound, the dimensions that it does not read are taken to be 1.
  PartialShape known = getKnownShape(function);
  for (unsigned id : llvm::seq(6U))
    if (unsigned first = id - id % 3;
        !stated[id] &&
        ArrayRef(stated).slice(first, 3) != ArrayRef(known).slice(first, 3) &&
        analysis.kernel.model.get(root->getOperand(id)) == 1)
      sizes.push_back(std::string(id < 3 ? "gridDim." : "blockDim.") +
                      "xyz"[id % 3] + " = 1");
  return sizes;
}

static SmallVector<std::string>
describeMemoryAssumptions(KernelAnalysis &analysis) {
  auto getName = [&](Value buffer) {
    std::string name = analysis.getNames()(buffer);
    return name.empty() ? "a buffer" : name;
  };
  SmallVector<std::string> assumptions;
  for (Value view : analysis.getBounds().assumedInside)
    assumptions.push_back(getName(view) +
                          " lies within the buffer that it is a view of");
  for (auto [buffer, bytes] : analysis.getAlignment().assumptions)
    assumptions.push_back(getName(buffer) + " is aligned to " +
                          std::to_string(bytes) + " bytes");
  analysis.kernel.getRoot()->walk([&](memref::AssumeAlignmentOp op) {
    if (getViewSource(op.getMemref()))
      assumptions.push_back(getName(op.getMemref()) + " is aligned to " +
                            std::to_string(op.getAlignment()) + " bytes");
  });
  return assumptions;
}

static SmallVector<std::string> describeAsyncAssumptions(const Kernel &kernel) {
  SmallVector<std::string> assumptions;
  auto writesPlainly = [](const Access &access) {
    return access.writes && !access.isAtomic && access.isWorkgroup() &&
           access.queue != Access::Queue::Mbarrier;
  };
  auto readsByProxy = [](const Access &access) {
    return access.reads && (access.queue == Access::Queue::Bulk ||
                            access.queue == Access::Queue::Matrices);
  };
  if (llvm::any_of(kernel.accesses, writesPlainly) &&
      llvm::any_of(kernel.accesses, readsByProxy))
    assumptions.push_back("a proxy fence stands between a store to workgroup "
                          "memory and a bulk copy or an mma that reads it");
  for (const SyncOp &sync : kernel.syncOps)
    if (sync.kind == SyncOp::Kind::Transfer &&
        llvm::none_of(kernel.accesses, [&](const Access &access) {
          return access.op == sync.op && access.reads;
        }))
      assumptions.push_back(
          "a descriptor that is passed in has the box that its type or the "
          "announced bytes give, it and its boxes are aligned, and the kernel "
          "does not write its tensor");
  for (const Access &access : kernel.accesses) {
    if (access.op->hasAttr(ownTensorAttrName))
      assumptions.push_back("each descriptor that is passed in has a tensor of "
                            "its own, and the box that the code gives it");
    if (access.op->hasAttr(guessedBoxAttrName))
      assumptions.push_back("the box of a store through a bare descriptor is "
                            "the memref that its tile is taken from");
  }
  auto holds = [&](StringRef name) {
    return holdsOp(kernel.getRoot(), [&](Operation *op) {
      return op->getName().getStringRef() == name;
    });
  };
  if (holds("nvvm.wgmma.mma_async"))
    assumptions.push_back(
        "a wgmma.fence stands between a write of an accumulator and its wgmma");
  if (holds("nvvm.elect.sync"))
    assumptions.push_back("nvvm.elect.sync picks the first lane");
  return assumptions;
}

std::vector<std::string> KernelProof::describeAssumptions() const {
  std::vector<std::string> assumptions;
  auto add = [&](std::string words) {
    if (!llvm::is_contained(assumptions, words))
      assumptions.push_back(std::move(words));
  };
  if (std::min({races, bounds, barriers}) != Verdict::Absent)
    return assumptions;
  for (KernelAnalysis *each : kernel.instances) {
    if (races == Verdict::Absent && takesArgumentsApart(each->kernel))
      add(llvm::any_of(each->kernel.getAllAccesses(),
                       [](const Access &access) {
                         return access.buffer &&
                                isDeclaredBuffer(access.buffer);
                       })
              ? "distinct bindings and memref arguments do not alias each "
                "other or a global"
              : "distinct memref arguments do not alias each other or a "
                "global");
    if (races == Verdict::Absent &&
        llvm::any_of(each->kernel.accesses, writesThroughDynamicLayout))
      add("dynamic strides and sizes give each element its own address");
    if (hasOpenStep(each->kernel))
      add("the step of each loop is positive");
    if (SmallVector<std::string> sizes = findIgnoredDims(*each); !sizes.empty())
      add("it is launched only along the ids that it reads: " +
          llvm::join(sizes, " = ") + " = 1");
    if (SmallVector<std::string> sizes = findBoundedDims(*each); !sizes.empty())
      add("the launch is as large as the upper_bound of its ids: " +
          llvm::join(sizes, ", "));
    if (int64_t threads = each->getBarriers().assumedMultiple;
        threads != 0 && barriers == Verdict::Absent)
      add("the threads of a block are a multiple of " +
          std::to_string(threads));
    if (bounds == Verdict::Absent)
      llvm::for_each(describeMemoryAssumptions(*each), add);
    if (races == Verdict::Absent)
      llvm::for_each(describeAsyncAssumptions(each->kernel), add);
    const IndexModel &model = each->kernel.model;
    constexpr size_t maxNamed = 8;
    for (auto [count, value] : llvm::enumerate(model.getAssumedToFit())) {
      std::string name =
          value && count < maxNamed ? each->getNames()(value) : "";
      add(name.empty() ? "narrow integer arithmetic on unknown values does not "
                         "overflow"
                       : name + " does not overflow");
    }
    if (model.assumesIndexFits())
      add("64-bit arithmetic on unknown values does not overflow");
    Operation *root = each->kernel.getRoot();
    llvm::for_each(describeTrustedOps(root), add);
    if (Operation *written =
            each->copy ? each->copy->getOriginal(root) : nullptr;
        written && written->hasAttr(exportedShapeAttrName))
      add("it is launched as the op that exports it says");
  }
  return assumptions;
}
