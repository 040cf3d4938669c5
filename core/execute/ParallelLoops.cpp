//===- ParallelLoops.cpp - What mapped loops mean, for running them -------===//
//
// A parallel loop runs in order, with two exceptions. A thread loop whose
// iterations meet gets a fibre for each. A mapped scf.forall in a launch is
// shared out among the launch's threads.
//
// Mappings are read here afresh, with no help from core/nest or core/plan: this
// is the reference that those are tested against.
//
//===----------------------------------------------------------------------===//

#include "core/execute/Emitter.h"

#include "mlir/Dialect/SCF/Transforms/Transforms.h"

using namespace loopmap;
using namespace loopmap::execute;

namespace {

enum class Runner { Block, Warpgroup, Warp, Thread, Lane, Sequence };

struct DimRole {
  Runner runner = Runner::Sequence;
  /// 0 for x or linear_dim_0.
  int64_t axis = 0;
  bool isLinear = false;

  bool isWithinBlock() const {
    return runner != Runner::Block && runner != Runner::Sequence;
  }
};

struct LoopSchedule {
  scf::ParallelOp loop;
  SmallVector<DimRole> roles;
  bool isDistributed = false;
  /// The body names its thread, so all threads of a block or warp must run it.
  bool needsAllThreads = false;
  bool needsFibres = false;
};

class LoopScheduler {
public:
  LoopScheduler(Emitter &emitter, const LoopSchedule &schedule);
  void spawnIterations();
  void distributeOverLaunch();

private:
  int64_t getWidth() const;
  SmallVector<unsigned> getDimsByAxis(function_ref<bool(DimRole)> wanted) const;
  Value getTripProduct(ArrayRef<unsigned> dims);
  Value enterLoop(Value first, Value end, Value step);
  void enterIf(Value value, Value equalTo);
  void splitIndex(Value linear, ArrayRef<unsigned> dims);
  void inlineBody();
  void spawn(Value count, function_ref<void()> buildBody);

  Emitter &emitter;
  const LoopSchedule &schedule;
  scf::ParallelOp loop;
  SmallVector<Value> trips;
  /// For each dimension, the number of the iteration being built.
  SmallVector<Value> counters;
};

} // namespace

static DimRole getRole(Attribute entry) {
  if (auto mapping = dyn_cast<gpu::ParallelLoopDimMappingAttr>(entry)) {
    auto processor = int64_t(mapping.getProcessor());
    if (mapping.getProcessor() == gpu::Processor::Sequential)
      return {};
    return {processor < 3 ? Runner::Block : Runner::Thread, processor % 3};
  }
  Runner runner =
      TypeSwitch<Attribute, Runner>(entry)
          .Case([](gpu::GPUBlockMappingAttr) { return Runner::Block; })
          .Case([](gpu::GPUWarpgroupMappingAttr) { return Runner::Warpgroup; })
          .Case([](gpu::GPUWarpMappingAttr) { return Runner::Warp; })
          .Case([](gpu::GPUThreadMappingAttr) { return Runner::Thread; })
          .Case([](gpu::GPULaneMappingAttr) { return Runner::Lane; })
          .Default(Runner::Sequence);
  if (runner == Runner::Sequence)
    return {};
  auto mapping = cast<DeviceMappingAttrInterface>(entry);
  return {runner, mapping.getRelativeIndex(), mapping.isLinearMapping()};
}

static ArrayAttr getWrittenMapping(Operation *loop) {
  Operation *original = getOriginal(loop);
  return original ? original->getAttrOfType<ArrayAttr>("mapping") : nullptr;
}

static SmallVector<DimRole> getRoles(scf::ParallelOp loop) {
  SmallVector<DimRole> roles;
  if (ArrayAttr mapping = getWrittenMapping(loop)) {
    for (Attribute entry : mapping)
      if (!isa<gpu::GPUMappingMaskAttr>(entry))
        roles.push_back(getRole(entry));
  } else if (auto outer = loop->getParentOfType<scf::ParallelOp>();
             outer && !getWrittenMapping(outer) &&
             !outer->getParentOfType<scf::ParallelOp>()) {
    // Every policy gives the second level of an unmapped nest to threads.
    for (int64_t dim : llvm::seq<int64_t>(loop.getNumLoops()))
      roles.push_back({Runner::Thread, dim});
  }
  roles.resize(loop.getNumLoops());
  return roles;
}

/// Whether threads meet in `root` or in a function that it calls.
static bool holdsMeeting(Operation *root, DenseSet<Operation *> &visited) {
  auto visit = [&](Operation *op) {
    if (isa<gpu::LaunchOp>(op))
      return WalkResult::skip();
    bool meets =
        isa<gpu::BarrierOp, gpu::AllReduceOp, gpu::SubgroupReduceOp,
            gpu::ShuffleOp, gpu::RotateOp, gpu::SubgroupBroadcastOp>(op);
    if (auto call = dyn_cast<CallOpInterface>(op))
      if (Operation *callee = call.resolveCallable())
        meets = visited.insert(callee).second && holdsMeeting(callee, visited);
    return meets ? WalkResult::interrupt() : WalkResult::advance();
  };
  return root->walk<WalkOrder::PreOrder>(visit).wasInterrupted();
}

/// Whether the body of `loop` computes anything from the id of its thread.
static bool namesThread(scf::ParallelOp loop, gpu::LaunchOp launch) {
  gpu::KernelDim3 ids = launch.getThreadIds();
  SetVector<Value> varying;
  varying.insert_range(std::array{ids.x, ids.y, ids.z});
  launch.walk([&](Operation *op) {
    if (isa<gpu::ThreadIdOp, gpu::LaneIdOp, gpu::GlobalIdOp, gpu::SubgroupIdOp>(
            op))
      varying.insert(op->getResult(0));
  });
  for (size_t next = 0; next < varying.size(); ++next)
    for (Operation *user : varying[next].getUsers()) {
      if (loop->isAncestor(user))
        return true;
      varying.insert_range(user->getResults());
    }
  return false;
}

LoopScheduler::LoopScheduler(Emitter &emitter, const LoopSchedule &schedule)
    : emitter(emitter), schedule(schedule), loop(schedule.loop),
      counters(loop.getNumLoops()) {
  emitter.moveTo(loop);
  for (auto [lower, upper, step] :
       llvm::zip(loop.getLowerBound(), loop.getUpperBound(), loop.getStep())) {
    Value span = arith::SubIOp::create(emitter, upper, lower);
    Value count = arith::CeilDivSIOp::create(emitter, span, step);
    trips.push_back(arith::MaxSIOp::create(emitter, count, emitter.index(0)));
  }
}

/// How many threads an iteration stands for.
int64_t LoopScheduler::getWidth() const {
  constexpr int64_t warpsInWarpgroup = 4;
  int64_t warpSize = emitter.options.target->warpSize;
  Runner runner = schedule.roles.front().runner;
  if (runner == Runner::Warpgroup)
    return warpsInWarpgroup * warpSize;
  return runner == Runner::Warp ? warpSize : 1;
}

SmallVector<unsigned>
LoopScheduler::getDimsByAxis(function_ref<bool(DimRole)> wanted) const {
  SmallVector<unsigned> dims;
  for (auto [dim, role] : llvm::enumerate(schedule.roles))
    if (wanted(role))
      dims.push_back(dim);
  llvm::stable_sort(dims, [&](unsigned lhs, unsigned rhs) {
    return schedule.roles[lhs].axis < schedule.roles[rhs].axis;
  });
  return dims;
}

Value LoopScheduler::getTripProduct(ArrayRef<unsigned> dims) {
  Value product = emitter.index(1);
  for (unsigned dim : dims)
    product = emitter.multiply(product, trips[dim]);
  return product;
}

Value LoopScheduler::enterLoop(Value first, Value end, Value step) {
  auto inner = scf::ForOp::create(emitter, first, end, step);
  emitter.setInsertionPointToStart(inner.getBody());
  return inner.getInductionVar();
}

void LoopScheduler::enterIf(Value value, Value equalTo) {
  Value equal =
      arith::CmpIOp::create(emitter, arith::CmpIPredicate::eq, value, equalTo);
  emitter.setInsertionPointToStart(
      scf::IfOp::create(emitter, equal, /*withElseRegion=*/false).thenBlock());
}

/// Sets the counters of `dims`, of which the first varies fastest.
void LoopScheduler::splitIndex(Value linear, ArrayRef<unsigned> dims) {
  for (unsigned dim : dims) {
    counters[dim] = arith::RemUIOp::create(emitter, linear, trips[dim]);
    linear = arith::DivUIOp::create(emitter, linear, trips[dim]);
  }
}

/// Moves all of the body but its terminator to the insertion point.
void LoopScheduler::inlineBody() {
  Block *body = loop.getBody();
  for (auto [variable, counter, lower, step] :
       llvm::zip(loop.getInductionVars(), counters, loop.getLowerBound(),
                 loop.getStep()))
    variable.replaceAllUsesWith(
        emitter.add(lower, emitter.multiply(counter, step)));
  emitter.getInsertionBlock()->getOperations().splice(
      emitter.getInsertionPoint(), body->getOperations(), body->begin(),
      std::prev(body->end()));
}

void LoopScheduler::spawn(Value count, function_ref<void()> buildBody) {
  auto holder = scf::ExecuteRegionOp::create(emitter, TypeRange());
  emitter.createBlock(&holder.getRegion());
  emitter.setInsertionPoint(func::ReturnOp::create(emitter));
  buildBody();
  emitter.setInsertionPoint(holder);
  auto [routine, captures] = emitter.outline(holder.getRegion());
  emitter.call("spawn", {emitter.addSite(), routine, captures, count,
                         emitter.index(getWidth())});
  holder.erase();
}

/// The fibres leave what they would reduce in buffers. The loop itself stays,
/// with a body that only reads those, so that it still reduces in order.
void LoopScheduler::spawnIterations() {
  auto reduce = cast<scf::ReduceOp>(loop.getBody()->getTerminator());
  SmallVector<Value> buffers;
  SmallVector<int64_t> shape(trips.size(), ShapedType::kDynamic);
  for (Type type : loop.getResultTypes())
    buffers.push_back(
        memref::AllocOp::create(emitter, MemRefType::get(shape, type), trips));

  Value zero = emitter.index(0), one = emitter.index(1);
  auto enterLoops = [&](Runner runner) {
    for (auto [dim, role] : llvm::enumerate(schedule.roles))
      if (role.runner == runner)
        counters[dim] = enterLoop(zero, trips[dim], one);
  };
  enterLoops(Runner::Block);
  auto together = getDimsByAxis([](DimRole r) { return r.isWithinBlock(); });
  spawn(getTripProduct(together), [&] {
    splitIndex(emitter.query(Query::Iteration), together);
    enterLoops(Runner::Sequence);
    inlineBody();
    for (auto [value, buffer] : llvm::zip(reduce.getOperands(), buffers))
      memref::StoreOp::create(emitter, value, buffer, counters);
  });

  emitter.setInsertionPoint(reduce);
  for (auto [variable, counter, lower, step] :
       llvm::zip(loop.getInductionVars(), counters, loop.getLowerBound(),
                 loop.getStep()))
    counter = arith::DivUIOp::create(
        emitter, arith::SubIOp::create(emitter, variable, lower), step);
  for (auto [operand, buffer] : llvm::zip(reduce->getOpOperands(), buffers))
    operand.set(memref::LoadOp::create(emitter, buffer, counters));
  emitter.setInsertionPointAfter(loop);
  for (Value buffer : buffers)
    memref::DeallocOp::create(emitter, buffer);
}

/// The first thread of a block or warp runs its iterations, inner loops and
/// all, just as they would run outside a launch.
void LoopScheduler::distributeOverLaunch() {
  auto queryAll = [&](Query what) {
    return std::array{emitter.query(what, 0), emitter.query(what, 1),
                      emitter.query(what, 2)};
  };
  auto flatten = [&](std::array<Value, 3> &ids, std::array<Value, 3> &sizes) {
    for (int axis : {1, 2}) {
      ids[0] = emitter.add(ids[0], emitter.multiply(ids[axis], sizes[0]));
      sizes[0] = emitter.multiply(sizes[0], sizes[axis]);
      ids[axis] = emitter.index(0);
      sizes[axis] = emitter.index(1);
    }
  };

  DimRole level = schedule.roles.front();
  Value zero = emitter.index(0);
  auto ids = queryAll(Query::ThreadId), sizes = queryAll(Query::BlockSize);
  if (level.isLinear || level.runner == Runner::Block)
    flatten(ids, sizes);
  Value place = zero;
  if (level.runner == Runner::Block) {
    place = ids[0];
    ids = queryAll(Query::BlockId);
    sizes = queryAll(Query::GridSize);
    if (level.isLinear)
      flatten(ids, sizes);
  } else if (level.runner == Runner::Lane) {
    ids = {emitter.query(Query::LaneId), zero, zero};
    sizes[0] = arith::MinUIOp::create(
        emitter, sizes[0], emitter.index(emitter.options.target->warpSize));
  } else {
    Value width = emitter.index(getWidth());
    place = arith::RemUIOp::create(emitter, ids[0], width);
    ids[0] = arith::DivUIOp::create(emitter, ids[0], width);
    sizes[0] = arith::CeilDivUIOp::create(emitter, sizes[0], width);
  }

  if (!schedule.needsAllThreads)
    enterIf(place, zero);
  auto dims = getDimsByAxis([](DimRole) { return true; });
  if (level.isLinear) {
    splitIndex(enterLoop(ids[0], getTripProduct(dims), sizes[0]), dims);
  } else {
    for (int64_t axis : {2, 1, 0}) {
      const auto *role = llvm::find_if(
          schedule.roles, [&](DimRole role) { return role.axis == axis; });
      size_t dim = role - schedule.roles.begin();
      if (dim == trips.size())
        enterIf(ids[axis], zero);
      else
        counters[dim] = enterLoop(ids[axis], trips[dim], sizes[axis]);
    }
  }
  if (schedule.needsFibres && getWidth() > 1 && !schedule.needsAllThreads)
    spawn(emitter.index(1), [&] { inlineBody(); });
  else
    inlineBody();

  emitter.setInsertionPoint(loop);
  if (level.runner == Runner::Lane)
    emitter.call("lane_loop_end", {});
  else
    emitter.call("loop_end", emitter.addSite());
  loop.erase();
}

void execute::scheduleParallelLoops(Emitter &emitter) {
  IRRewriter rewriter(emitter.getContext());
  emitter.module.walk([&](scf::ForallOp loop) {
    if (loop.getOutputs().empty())
      (void)scf::forallToParallelLoop(rewriter, loop);
  });

  // All is decided first, since outlining takes a loop from its surroundings.
  std::vector<LoopSchedule> schedules;
  DenseSet<Operation *> runByOneThread;
  emitter.module.walk<WalkOrder::PreOrder>([&](scf::ParallelOp loop) {
    LoopSchedule schedule{loop, getRoles(loop)};
    DenseSet<Operation *> visited;
    schedule.needsFibres =
        llvm::any_of(schedule.roles, std::mem_fn(&DimRole::isWithinBlock)) &&
        holdsMeeting(loop, visited);

    bool isAlone =
        runByOneThread.contains(loop->getParentOfType<scf::ParallelOp>());
    auto launch = loop->getParentOfType<gpu::LaunchOp>();
    if (launch && !isAlone &&
        isa_and_present<scf::ForallOp>(getOriginal(loop)) &&
        llvm::none_of(schedule.roles, [](DimRole role) {
          return role.runner == Runner::Sequence;
        })) {
      Runner runner = schedule.roles.front().runner;
      auto outer = loop->getParentOfType<scf::ParallelOp>();
      DimRole around = outer ? getRoles(outer).front() : DimRole();
      if (runner == Runner::Thread && around.runner == Runner::Warp) {
        // The threads inside a warp loop are that warp's lanes.
        for (DimRole &role : schedule.roles)
          role = {Runner::Lane, role.axis, /*isLinear=*/true};
      } else if (runner != Runner::Lane && around.isWithinBlock()) {
        emitter.moveTo(loop);
        emitter.call("unsupported",
                     emitter.addSite("only a lane loop can run inside a "
                                     "warpgroup loop that uses thread ids"));
      }
      schedule.isDistributed = true;
      schedule.needsAllThreads = runner != Runner::Thread &&
                                 runner != Runner::Lane &&
                                 namesThread(loop, launch);
      isAlone = !schedule.needsAllThreads;
    }
    if (isAlone)
      runByOneThread.insert(loop);
    schedules.push_back(std::move(schedule));
  });

  for (const LoopSchedule &schedule : llvm::reverse(schedules)) {
    if (schedule.isDistributed)
      LoopScheduler(emitter, schedule).distributeOverLaunch();
    else if (schedule.needsFibres)
      LoopScheduler(emitter, schedule).spawnIterations();
  }
}
