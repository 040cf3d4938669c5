//===- LaunchLimit.cpp - The rule launch-limit ----------------------------===//

#include "core/features/rules/LaunchLimit.h"
#include "core/features/rules/Rule.h"

#include "core/analysis/facts/DeclaredShape.h"
#include "core/features/rules/HostRule.h"

using namespace loopmap;

static void reportLimit(const UpstreamContext &context, const Loop &loop,
                        unsigned dim, const Twine &cause,
                        Consequence consequence = Consequence::CannotLaunch) {
  context.predict(consequence, Anchor::ofBound(loop.op, dim, BoundKind::Upper),
                  cause, loop.dims[dim].entry.processor.level);
}

/// AMD counts a dimension of the grid in threads, in 32 bits.
static void checkGlobalSize(const UpstreamContext &context) {
  const LaunchPlan &plan = context.plan;
  for (const Loop *loop : context.upstream.getLoops()) {
    for (auto [index, dim] : llvm::enumerate(loop->dims)) {
      Processor processor = dim.entry.processor;
      if (!processor.isBlock() || processor.dim > 2)
        continue;
      int64_t blocks =
          plan.grid[processor.dim].wanted.getConstant().value_or(1);
      int64_t threads =
          plan.block[processor.dim].size.getConstant().value_or(1);
      if (blocks <= plan.target->maxGrid[processor.dim] && threads > 0 &&
          blocks > plan.target->maxGlobalSize / threads)
        reportLimit(context, *loop, index,
                    formatv("{0} asks for {1} blocks of {2} threads on {3}, "
                            "and {4} allows {5} threads in all there",
                            context.names(dim.iv), blocks, threads,
                            processor.str(), plan.target->name,
                            plan.target->maxGlobalSize));
    }
  }
}

static void checkParallelSizes(const UpstreamContext &context) {
  checkGlobalSize(context);
  const Target &target = *context.plan.target;
  SmallVector<Processor> seen;
  SmallVector<std::string> factors;
  int64_t threads = 1;
  for (const Loop *loop : context.upstream.getLoops()) {
    for (auto [index, dim] : llvm::enumerate(loop->dims)) {
      Processor processor = dim.entry.processor;
      if (processor.isSequential())
        continue;
      std::optional<Expr> launched = context.upstream.getDim(*loop, index).size;
      if (!launched || !launched->getConstant())
        continue;
      int64_t size = *launched->getConstant();
      bool isBlock = processor.isBlock();
      int64_t limit =
          (isBlock ? target.maxGrid : target.maxBlock)[processor.dim];
      auto asks = [&] {
        return formatv("{0} asks for {1} {2} on {3}", context.names(dim.iv),
                       size, isBlock ? "blocks" : "threads", processor.str())
            .str();
      };
      if (size < 1) {
        reportLimit(context, *loop, index,
                    asks() + ", and a launch needs at least 1");
      } else if (size > limit) {
        reportLimit(
            context, *loop, index,
            formatv("{0}, and {1} allows {2}", asks(), target.name, limit));
      } else if (!isBlock && !llvm::is_contained(seen, processor) &&
                 threads <= target.maxThreads) {
        seen.push_back(processor);
        factors.push_back(std::to_string(size));
        threads *= size;
        if (threads > target.maxThreads)
          reportLimit(
              context, *loop, index,
              formatv("{0} takes the block to {1} = {2} threads, and {3} "
                      "allows {4}",
                      context.names(dim.iv), llvm::join(factors, " × "),
                      threads, target.name, target.maxThreads));
      }
    }
  }
}

/// The plan has the script's sizes within the limits, and strides past them.
static void checkForallSizes(const UpstreamContext &context) {
  const LaunchPlan &plan = context.plan;
  const TransformScript &script = context.upstream.getScript();
  bool isBlockTooLarge = !script.block.empty() &&
                         llvm::any_of(plan.block, [](const LaunchSize &size) {
                           return size.size != size.wanted;
                         });
  for (const Loop *loop : context.upstream.getLoops()) {
    for (const Axis &axis : plan[*loop].axes) {
      unsigned dim = axis.dims.back();
      std::optional<int64_t> trips = axis.trips.getConstant();
      std::optional<int64_t> count = axis.count.getConstant();
      std::string iv = context.names(loop->dims[dim].iv);
      bool isScripted =
          !(axis.isInBlock() ? script.block : script.grid).empty();
      if (axis.isInBlock() && std::exchange(isBlockTooLarge, false))
        reportLimit(
            context, *loop, dim,
            formatv("the script's block_dims for {0} are past the limits "
                    "of {1}",
                    iv, plan.target->name),
            Consequence::Rejected);
      else if (axis.level == Level::Block && !isScripted && trips && *trips < 1)
        reportLimit(context, *loop, dim,
                    iv + " asks for 0 blocks, and a launch needs at least 1");
      else if (axis.level != Level::Sequential && trips && count &&
               *trips > *count)
        reportLimit(
            context, *loop, dim,
            formatv("{0} needs {1} {2}s, and {3} {4}",
                    axis.dims.size() > 1 ? loop->getName(context.names) : iv,
                    *trips, levelNames[static_cast<unsigned>(axis.level)],
                    isScripted            ? "the script gives it"
                    : context.nest.launch ? "the launch gives it"
                                          : "there is room for",
                    *count),
            Consequence::Rejected);
    }
  }
}

void loopmap::checkLaunchLimit(const UpstreamContext &context) {
  if (context.nest.getRoot().kind == LoopKind::Forall)
    checkForallSizes(context);
  else
    checkParallelSizes(context);
}

/// What is wrong with a launch's six sizes, and which of them to change.
static std::optional<std::pair<unsigned, std::string>>
findShapeFault(const PartialShape &shape, const Target &target) {
  int64_t threads = 1;
  for (auto [id, size] : llvm::enumerate(shape)) {
    if (!size)
      continue;
    int64_t limit = (id < 3 ? target.maxGrid : target.maxBlock)[id % 3];
    std::string asks = formatv("{0} {1} in {2}", *size,
                               id < 3 ? "blocks" : "threads", "xyz"[id % 3]);
    if (*size < 1)
      return {{id, asks + ", and a launch needs at least 1"}};
    if (*size > limit)
      return {
          {id, formatv("{0}, and {1} allows {2}{3}", asks, target.name, limit,
                       id > 0 && id < 3 && *size <= target.maxGrid[0]
                           ? "; put them on x"
                           : "")}};
    if (id < 3)
      continue;
    if (int64_t blocks = shape[id - 3].value_or(1);
        blocks > target.maxGlobalSize / *size)
      return {
          {id - 3, formatv("{0} blocks of {1}, and {2} allows {3} in all there",
                           blocks, asks, target.name, target.maxGlobalSize)}};
    threads *= *size;
    if (threads > target.maxThreads)
      return {
          {id, formatv("a block of {0} × {1} × {2} threads, and {3} allows {4}",
                       shape[3].value_or(1), shape[4].value_or(1),
                       shape[5].value_or(1), target.name, target.maxThreads)}};
  }
  return std::nullopt;
}

/// The dimension in which the clusters do not fill the grid.
static std::optional<unsigned> findPartialCluster(const PartialShape &shape,
                                                  const Dim3 &cluster) {
  for (auto [dim, blocks] : llvm::enumerate(cluster))
    if (shape[dim] && blocks > 0 && *shape[dim] % blocks != 0)
      return dim;
  return std::nullopt;
}

/// Zero where it is not known.
static Dim3 readCluster(IndexModel &model, Operation *launch) {
  auto read = [&](auto op) {
    auto get = [&](Value size) {
      return size ? model.get(size).getConstant().value_or(0) : 0;
    };
    return Dim3{get(op.getClusterSizeX()), get(op.getClusterSizeY()),
                get(op.getClusterSizeZ())};
  };
  auto call = dyn_cast<gpu::LaunchFuncOp>(launch);
  return call ? read(call) : read(cast<gpu::LaunchOp>(launch));
}

static MutableArrayRef<OpOperand> getSizeOperands(Operation *launch) {
  return launch->getOpOperands().slice(
      cast<gpu::AsyncOpInterface>(launch).getAsyncDependencies().size(), 6);
}

/// The constant sizes of a launch. It has none if it never runs, or if the
/// lowering of a nest in it may yet change them.
static PartialShape readFinalShape(IndexModel &model, Operation *launch) {
  PartialShape shape;
  SmallVector<Linear> conditions;
  model.getScope(launch->getBlock()).collectConditions(conditions);
  if (llvm::any_of(conditions,
                   [&](const Linear &condition) {
                     return model.vars.getRange(condition).hi < 0;
                   }) ||
      holdsOp(launch, [](Operation *inner) {
        return isParallelLoop(inner) && inner->hasAttr(mappingAttrName);
      }))
    return shape;
  for (auto [size, operand] : llvm::zip(shape, getSizeOperands(launch)))
    size = model.get(operand.get()).getConstant();
  return shape;
}

bool loopmap::breaksLaunchLimit(const SourceKernel &kernel,
                                const Target &target) {
  if (kernel.getPlan())
    return false;
  return findShapeFault(getKnownShape(kernel.root), target) ||
         llvm::any_of(kernel.instances, [&](KernelAnalysis *instance) {
           Kernel &code = instance->kernel;
           if (!kernel.written && !instance->copy->getSite())
             return false;
           PartialShape shape = readFinalShape(code.model, code.getRoot());
           return findShapeFault(shape, target) ||
                  findPartialCluster(
                      shape, code.model.getClusterSize().value_or(Dim3{}));
         });
}

void loopmap::checkWrittenLaunchLimit(const HostContext &context) {
  const Target &target = *context.options.plan.target;
  if (auto fault = findShapeFault(getKnownShape(context.function), target))
    context.report(Severity::Error, context.function,
                   "this kernel is declared with " + fault->second);

  std::optional<IndexModel> model;
  for (Operation *op : context.gpuOps) {
    if (!isa<gpu::LaunchOp, gpu::LaunchFuncOp>(op))
      continue;
    if (!model)
      model.emplace(context.function, target);
    MutableArrayRef<OpOperand> sizes = getSizeOperands(op);
    PartialShape shape = readFinalShape(*model, op);
    if (auto fault = findShapeFault(shape, target)) {
      context.report(Severity::Error, Anchor::ofOperand(sizes[fault->first]),
                     "this launch asks for " + fault->second);
      continue;
    }
    Dim3 cluster = readCluster(*model, op);
    if (std::optional<unsigned> dim = findPartialCluster(shape, cluster))
      context.report(Severity::Error, Anchor::ofOperand(sizes[*dim]),
                     formatv("this launch asks for {0} blocks in {1}, which is "
                             "no multiple of its cluster's {2}",
                             *shape[*dim], "xyz"[*dim], cluster[*dim]));
    Operation *kernel = context.program.resolve(op);
    for (auto [id, size, known] : llvm::enumerate(
             shape, kernel ? getKnownShape(kernel) : PartialShape()))
      if (size && known && size != known)
        context.addNote(
            context.report(Severity::Warning, Anchor::ofOperand(sizes[id]),
                           formatv("this launch asks for {0} {1} in {2}, and "
                                   "its kernel is compiled for {3}",
                                   *size, id < 3 ? "blocks" : "threads",
                                   "xyz"[id % 3], *known)),
            kernel, "it says so here");
  }
}
