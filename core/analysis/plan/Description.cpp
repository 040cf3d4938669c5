//===- Description.cpp - A plan in words, for hovers and `explain` --------===//

#include "core/analysis/plan/Description.h"
#include "core/analysis/facts/Buffers.h"
#include "core/analysis/facts/Effects.h"
#include "core/analysis/facts/GpuOps.h"
#include "core/analysis/plan/KernelFacts.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/SymbolTable.h"
#include "llvm/Support/FormatVariadic.h"

using namespace loopmap;
using llvm::formatv;

std::string loopmap::countOf(int64_t count, StringRef noun) {
  return formatv("{0} {1}{2}", count, noun, count == 1 ? "" : "s");
}

/// Leaves out sizes of 1 at the end.
static std::string joinSizes(ArrayRef<SizeDescription> sizes) {
  while (sizes.size() > 1 && sizes.back().value == 1)
    sizes = sizes.drop_back();
  return llvm::join(
      llvm::map_range(sizes,
                      [&](const SizeDescription &size) {
                        bool isSum = StringRef(size.text).contains(" + ") ||
                                     StringRef(size.text).contains(" - ");
                        return isSum && sizes.size() > 1 ? "(" + size.text + ")"
                                                         : size.text;
                      }),
      "×");
}

std::string LaunchDescription::getSummary() const {
  return formatv("grid {0} · block {1} = {2} thread{3}", joinSizes(grid),
                 joinSizes(block), blockThreads.text,
                 blockThreads.value == 1 ? "" : "s");
}

/// A dynamic size is shown as the loops ask for it, without its clamp.
static const Expr &getShownSize(const LaunchSize &size) {
  return size.size.getConstant() ? size.size : size.wanted;
}

static void describeSizes(LaunchDescription &launch, const LaunchSizes &grid,
                          const LaunchSizes &block, const ValueNames &names) {
  auto describe = [&](const Expr &size) {
    return SizeDescription{size.getConstant(), size.str(names)};
  };
  Expr blocks = 1, threads = 1;
  for (unsigned dim : llvm::seq(3u)) {
    launch.grid[dim] = describe(getShownSize(grid[dim]));
    launch.block[dim] = describe(getShownSize(block[dim]));
    blocks = blocks * getShownSize(grid[dim]);
    threads = threads * getShownSize(block[dim]);
  }
  launch.blockThreads = describe(threads);
  launch.allThreads = describe(blocks * threads);
}

static void remarkOnSizes(const LaunchPlan &plan, const ValueNames &names,
                          std::vector<std::string> &remarks) {
  const Target &target = *plan.target;
  for (bool isGrid : {true, false}) {
    for (auto [dim, size] : llvm::enumerate(isGrid ? plan.grid : plan.block)) {
      if (size.size == size.wanted)
        continue;
      std::string axis =
          formatv("{0} {1}", isGrid ? "Grid" : "Block", "xyz"[dim]);
      std::string wanted = size.wanted.str(names);
      if (size.wanted.getConstant().value_or(1) < 1)
        remarks.push_back(
            formatv("{0} is 1, and idle, since its loop is empty.", axis));
      else if (size.size.getConstant())
        remarks.push_back(formatv("{0} is cut from {1} to {2} to fit {3}.",
                                  axis, wanted, size.size.str(names),
                                  target.name));
      else
        remarks.push_back(formatv(
            "{0} is dynamic. Loopmap keeps {1} between 1 and {2}{3}; upstream "
            "launches it unchecked.",
            axis, wanted, (isGrid ? target.maxGrid : target.maxBlock)[dim],
            isGrid ? ""
                   : formatv(", with at most {0} threads a block",
                             target.maxThreads)
                         .str()));
    }
  }
}

static void remarkOnCooperation(const LaunchPlan &plan, const ValueNames &names,
                                std::vector<std::string> &remarks) {
  int64_t barriers = plan.endsInBarrier, leaderSteps = 0;
  for (const BodyPlan &body : llvm::make_second_range(plan.bodies)) {
    for (const Step &step : body.steps) {
      barriers += step.kind == Step::Kind::Barrier || !step.broadcasts.empty();
      leaderSteps += step.kind == Step::Kind::Leader;
    }
  }
  if (leaderSteps != 0)
    remarks.emplace_back(
        "One thread runs the side effects between loop levels.");
  for (const SharedBuffer &buffer : plan.buffers)
    if (isa<memref::AllocOp, memref::AllocaOp>(buffer.origin))
      remarks.push_back(formatv("{0} becomes workgroup memory.",
                                names(buffer.origin->getResult(0))));
  for (const PrivateBuffer &buffer : plan.privateBuffers)
    if (buffer.slices)
      remarks.push_back(formatv(
          "{0} becomes a slice of device memory for each {1}. Where all slices "
          "would take too much, the launch is smaller and its loops stride.",
          names(buffer.buffer),
          buffer.slices->isPerBlock ? "block" : "thread"));
  for (Operation *allocation : plan.heapAllocations)
    remarks.push_back(formatv(
        "{0} comes from the device's heap, which has {1} MiB for all threads.",
        names(allocation->getResult(0)), plan.target->heapSize >> 20));
  for (const auto &loop : plan.nest->loops) {
    const LoopPlan &loopPlan = plan[*loop];
    barriers += loopPlan.endsInBarrier;
    if (const JoinPlan &join = loopPlan.reduction.join; !join.size.is(1))
      remarks.push_back(formatv(
          "The threads of the loop over {0} reduce {1}.", loop->getName(names),
          join.lanes == 1 ? "in workgroup memory"
          : join.getRuns().is(1)
              ? "by shuffles"
              : "by shuffles, and their warps in workgroup memory"));
    if (!loopPlan.idleThreads.empty())
      remarks.push_back(formatv("Some threads of each block sit out the loop "
                                "over {0}.",
                                loop->getName(names)));
  }
  if (barriers != 0)
    remarks.push_back(formatv("Loopmap adds {0} to keep memory in order.",
                              countOf(barriers, "barrier")));
}

static DimDescription describeDim(const Loop &loop, const Axis &axis,
                                  unsigned index, const ValueNames &names) {
  const LoopDim &dim = loop.dims[index];
  DimDescription description{.loop = loop.op,
                             .dim = index,
                             .iv = dim.iv,
                             .name = names(dim.iv),
                             .processor = dim.entry.processor.str()};
  description.range = dim.lower.str(names) + " to " + dim.upper.str(names);
  if (!dim.step.is(1))
    description.range += " step " + dim.step.str(names);
  if (axis.level != Level::Sequential)
    description.index = getIndex(loop, axis, index, axis.id).str(names);

  bool isPlain = axis.dims.size() == 1 && !dim.entry.map;
  if (axis.coverage == Coverage::Guarded)
    description.coverage = formatv(
        "guarded by {0} < {1}", isPlain ? description.name : axis.id.str(names),
        (isPlain ? dim.upper : axis.trips).str(names));
  else if (axis.coverage == Coverage::Strided)
    description.coverage =
        "strides by " +
        (isPlain ? axis.count * dim.step : axis.count).str(names);
  else if (!axis.demotion.empty())
    description.coverage = "runs sequentially, since " + axis.demotion;
  return description;
}

std::string loopmap::getFunctionName(Operation *op) {
  for (; op; op = op->getParentOp())
    if (isa<SymbolOpInterface>(op))
      return op->getAttrOfType<StringAttr>(SymbolTable::getSymbolAttrName())
                 ? SymbolTable::getSymbolName(op).str()
                 : "";
  return "";
}

static bool isRepaired(const LaunchPlan &plan) {
  auto isCut = [](const LaunchSize &size) {
    return size.wanted.getConstant() && size.wanted != size.size;
  };
  auto hasFaultyMapping = [](const std::unique_ptr<Loop> &loop) {
    return loop->mapping &&
           !llvm::equal(loop->dims, loop->mapping->entries,
                        [](const LoopDim &dim, const MappingEntry &entry) {
                          return entry.form != MappingEntry::Form::Invalid &&
                                 entry.processor == dim.entry.processor;
                        });
  };
  return plan.nest->getRoot().isWritten &&
         (llvm::any_of(plan.grid, isCut) || llvm::any_of(plan.block, isCut) ||
          llvm::any_of(plan.nest->loops, hasFaultyMapping));
}

std::vector<LaunchDescription> loopmap::describePlan(const LaunchPlan &plan,
                                                     const ValueNames &names) {
  const Loop &root = plan.nest->getRoot();
  LaunchDescription launch{.root = root.op,
                           .sharedMemory = plan.memory.getStaticBytes(),
                           .isRepair = isRepaired(plan)};
  launch.function = getFunctionName(root.op);
  describeSizes(launch, plan.grid, plan.block, names);
  for (const auto &loop : plan.nest->loops)
    for (unsigned dim : llvm::seq<unsigned>(loop->dims.size()))
      for (const Axis &axis : plan[*loop].axes)
        if (llvm::is_contained(axis.dims, dim))
          launch.dims.push_back(describeDim(*loop, axis, dim, names));
  remarkOnSizes(plan, names, launch.remarks);
  remarkOnCooperation(plan, names, launch.remarks);

  const std::optional<JoinPlan> &join = plan[root].reduction.finalJoin;
  if (!join)
    return {launch};
  LaunchDescription second{.root = root.op, .function = launch.function};
  LaunchSizes block;
  block[0] = {join->size, join->size};
  describeSizes(second, {}, block, names);
  second.sharedMemory = plan[root].reduction.finalSharedMemory;
  second.remarks.emplace_back("This launch joins the results of the blocks.");
  return {launch, second};
}

/// The user's name for one of the six ids of a launch, or else CUDA's.
static std::string nameId(gpu::LaunchOp launch, unsigned id,
                          const std::string &builtin, const ValueNames &names) {
  std::string name = names(launch.getBody().getArgument(id));
  launch.walk([&](Operation *op) {
    if (name.empty() &&
        getGpuOp(op).result ==
            (id < 3 ? GpuOp::Result::BlockId : GpuOp::Result::ThreadId) &&
        getRegisterDim(op) == id % 3)
      name = names(op->getResult(0));
  });
  return name.empty() ? builtin : name;
}

static LaunchDescription describeWritten(Operation *root,
                                         KernelAnalysis &analysis) {
  const ValueNames &names = analysis.getNames();
  gpu::LaunchOp op = analysis.kernel.getLaunch();
  const MemoryLedger &memory = analysis.getMemory();
  LaunchDescription launch{.root = root,
                           .function = getFunctionName(root),
                           .sharedMemory = memory.getStaticBytes() +
                                           memory.getDynamicBytes(),
                           .dynamicSharedMemory = memory.getDynamicBytes()};
  LaunchSizes grid, block;
  for (unsigned id : llvm::seq(6u)) {
    Value written = op->getOperand(op.getAsyncDependencies().size() + id);
    std::optional<int64_t> constant =
        analysis.kernel.model.get(written).getConstant();
    Expr size = constant ? Expr(*constant) : Expr::of(written);
    (id < 3 ? grid : block)[id % 3] = {size, size};
    std::string builtin =
        Expr::hardware(id < 3 ? Expr::Kind::BlockId : Expr::Kind::ThreadId,
                       id % 3)
            .str(names);
    if (!size.is(1))
      launch.dims.push_back(
          {op, id, op.getBody().getArgument(id), nameId(op, id, builtin, names),
           Processor{id < 3 ? Level::Block : Level::Thread, id % 3}.str(),
           "0 to " + size.str(names), builtin});
  }
  describeSizes(launch, grid, block, names);
  if (analysis.copy && analysis.copy->hasOpenShape())
    launch.remarks.emplace_back(
        "Nothing says how it is launched. Give it known_block_size and "
        "known_grid_size, or pass --block and --grid.");
  return launch;
}

static void listBuffers(KernelAnalysis &analysis, LaunchDescription &launch) {
  Operation *root = analysis.kernel.getRoot();
  for (const Access &access : analysis.kernel.accesses) {
    if (access.isWorkgroup() ||
        (access.buffer && !access.buffer.getDefiningOp<memref::GetGlobalOp>() &&
         root->isAncestor(
             Value(access.buffer).getParentBlock()->getParentOp())))
      continue;
    std::string name =
        access.buffer ? analysis.getNames()(access.buffer) : "anything";
    for (auto [does, list] : {std::pair(access.reads, &launch.reads),
                              std::pair(access.writes, &launch.writes)})
      if (does && !llvm::is_contained(*list, name))
        list->push_back(name);
  }
}

std::vector<LaunchDescription>
loopmap::describeKernel(const SourceKernel &kernel) {
  std::vector<LaunchDescription> launches;
  if (const LaunchPlan *plan = kernel.getPlan()) {
    launches = describePlan(*plan, kernel.written->getNames());
    listBuffers(*kernel.instances.front(), launches.front());
  } else if (!kernel.written || !kernel.written->kernel.holdsNests()) {
    for (KernelAnalysis *instance :
         ArrayRef(kernel.instances).take_front(kernel.launches))
      listBuffers(*instance, launches.emplace_back(
                                 describeWritten(kernel.root, *instance)));
  }
  return launches;
}
