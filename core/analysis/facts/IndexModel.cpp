//===- IndexModel.cpp - Scopes, sizes and hardware ids as linear forms ----===//

#include "core/analysis/facts/IndexModel.h"
#include "core/analysis/facts/ByteAddress.h"
#include "core/analysis/facts/DeclaredShape.h"
#include "core/analysis/facts/GpuOps.h"
#include "core/analysis/facts/Sizes.h"
#include "core/analysis/nest/LoopNest.h"
#include "core/base/ir/DeclaredOps.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/IntegerSet.h"
#include "mlir/Interfaces/IndexingMapOpInterface.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace loopmap;

bool Scope::holds(const Scope &other) const {
  const Scope *scope = &other;
  while (scope->depth > depth)
    scope = scope->parent;
  return scope == this;
}

void Scope::collectConditions(SmallVectorImpl<Linear> &all) const {
  for (const Scope *scope = this; scope; scope = scope->parent)
    llvm::append_range(all, scope->conditions);
}

void IndexModel::addCounter(Scope &scope, Value iv, const Linear &lower,
                            const Linear &upper, const Linear &step) {
  int64_t span = vars.getRange(upper - lower - 1).hi;
  int64_t leastStep = std::max<int64_t>(1, vars.getRange(step).lo);
  if (span < Interval::infinity)
    span = std::max<int64_t>(span, 0) / leastStep;
  Var var = vars.add({.kind = VarInfo::Kind::Counter,
                      .range = {0, span},
                      .depth = scope.depth});
  Linear index =
      span == 0 ? lower : lower + vars.multiply(Linear::of(var), step);
  Linear exists = upper - 1 - index;
  scope.counters.push_back(
      {var, iv, index, exists, exists - step, step * 2 + lower - upper});
  vars.splitCondition(exists, scope.conditions);
  // A step that comes from outside is assumed to be positive. One that the ids
  // alone decide is what it is.
  if (vars.getRange(step).lo < 1 &&
      llvm::any_of(
          vars.collectVars(step),
          [&](Var each) {
            return vars[each].kind == VarInfo::Kind::Symbol ||
                   vars[each].kind == VarInfo::Kind::Opaque;
          }))
    scope.conditions.push_back(step - 1);
}

/// Whether the counter may pass the limit of its type, and so run on. An i32
/// whose bound is not known is assumed not to.
static bool mayWrapAround(IndexModel &model, scf::ForOp loop) {
  auto type = dyn_cast<IntegerType>(loop.getStep().getType());
  if (!type || type.getWidth() > 32 || loop.getUnsignedCmp())
    return false;
  Linear upper = model.get(Value(loop.getUpperBound())),
         step = model.get(Value(loop.getStep()));
  return (type.getWidth() < 32 ||
          (upper.getConstant() && step.getConstant())) &&
         model.vars.getRange(upper - 1 + step).hi >
             llvm::maxIntN(type.getWidth());
}

bool IndexModel::addLoop(Scope &scope) {
  if (auto launch = dyn_cast<gpu::LaunchOp>(scope.getOp())) {
    gpu::KernelDim3 grid = launch.getGridSizeOperandValues();
    gpu::KernelDim3 block = launch.getBlockSizeOperandValues();
    for (Value size : {grid.x, grid.y, grid.z, block.x, block.y, block.z})
      addCounter(scope, scope.block->getArgument(scope.counters.size()), 0,
                 get(size), 1);
    return true;
  }
  if (isa<scf::WhileOp>(scope.getOp()))
    return addWhileLoop(scope);
  if (auto loop = dyn_cast<scf::ForOp>(scope.getOp());
      loop && loop.getUnsignedCmp() &&
      (vars.getRange(get(loop.getLowerBound())).lo < 0 ||
       vars.getRange(get(loop.getUpperBound())).lo < 0 ||
       vars.getRange(get(loop.getStep())).lo < 0))
    return false;
  if (auto loop = dyn_cast<scf::ForOp>(scope.getOp());
      loop && mayWrapAround(*this, loop))
    return false;
  for (const LoopDim &dim : getLoopDims(scope.getOp()))
    addCounter(scope, dim.iv, get(dim.lower), get(dim.upper), get(dim.step));
  return !scope.counters.empty() || addElementLoop(scope);
}

/// The body of a linalg op or of a tensor.generate runs once for each element.
bool IndexModel::addElementLoop(Scope &scope) {
  Operation *op = scope.getOp();
  SmallVector<Linear> sizes;
  if (auto generate = dyn_cast<tensor::GenerateOp>(op))
    for (unsigned dim : llvm::seq(generate.getType().getRank()))
      sizes.push_back(getSize(generate, dim));
  else if (std::optional<SmallVector<Linear>> loops = getLoopSizes(*this, op))
    sizes = std::move(*loops);
  else
    return false;
  for (const Linear &size : sizes)
    addCounter(scope, Value(), 0, size, 1);
  return true;
}

bool IndexModel::addGuard(Scope &scope) {
  Operation *op = scope.getOp();
  std::optional<Linear> condition;
  if (auto branch = dyn_cast<scf::IfOp>(op)) {
    condition = getCondition(branch.getCondition());
  } else if (auto branch = dyn_cast<affine::AffineIfOp>(op)) {
    IntegerSet set = branch.getIntegerSet();
    for (auto [expr, isEquality] :
         llvm::zip(set.getConstraints(), set.getEqFlags())) {
      Linear part = get(expr, set.getNumDims(), branch.getOperands());
      if (isEquality)
        part = vars.isEqual(part, 0);
      condition = condition ? vars.min(*condition, part) : part;
    }
  } else if (isa<gpu::WarpExecuteOnLane0Op>(op)) {
    condition = vars.isEqual(get(op->getOperand(0)), 0);
  } else if (auto choice = dyn_cast<scf::IndexSwitchOp>(op)) {
    // The first region is the default.
    unsigned region = scope.block->getParent()->getRegionNumber();
    auto isCase = [&](int64_t number) {
      return vars.isEqual(get(choice.getArg()), number);
    };
    condition = region == 0 ? 0 : isCase(choice.getCases()[region - 1]);
    if (region == 0)
      for (int64_t number : choice.getCases())
        condition = vars.min(*condition, negateCondition(isCase(number)));
  } else {
    return isa<scf::ExecuteRegionOp, memref::AllocaScopeOp, scf::InParallelOp,
               vector::MaskOp>(op);
  }
  Linear taken = condition.value_or(0);
  bool isThen = isa<scf::IndexSwitchOp>(op) ||
                scope.block->getParent()->getRegionNumber() == 0;
  vars.splitCondition(isThen ? taken : negateCondition(taken),
                      scope.conditions);
  // The root is taken to be reached, so such a test would only hide witnesses.
  if (!root->isAncestor(op) && op->isAncestor(root))
    llvm::erase_if(scope.conditions,
                   [&](const Linear &test) { return isBesideRoot(test); });
  return true;
}

/// Whether `form` is made only of values that are not modelled, and from which
/// nothing in the root is computed.
bool IndexModel::isBesideRoot(const Linear &form) {
  SmallVector<Value> leaves;
  for (Var var : vars.collectVars(form)) {
    if (!vars[var].operands.empty())
      continue;
    if (vars[var].kind != VarInfo::Kind::Opaque || !vars[var].value)
      return false;
    leaves.push_back(vars[var].value);
  }
  llvm::SetVector<Value> inputs(root->operand_begin(), root->operand_end());
  getUsedValuesDefinedAbove(root->getRegions(), inputs);
  for (size_t next = 0; next != inputs.size();)
    if (Operation *op = inputs[next++].getDefiningOp()) {
      inputs.insert_range(op->getOperands());
      getUsedValuesDefinedAbove(op->getRegions(), inputs);
    }
  return !leaves.empty() && llvm::none_of(leaves, [&](Value leaf) {
    return inputs.contains(leaf);
  });
}

const Scope &IndexModel::getScope(Block *block) {
  if (auto found = scopes.find(block); found != scopes.end())
    return *found->second;
  auto scope = std::make_unique<Scope>(Scope{.block = block});
  Operation *op = block->getParentOp();
  bool isModelled = block->isEntryBlock();
  if (op->getBlock() && !op->hasTrait<OpTrait::IsIsolatedFromAbove>()) {
    scope->parent = &getScope(op->getBlock());
    scope->depth = scope->parent->depth + 1;
    if (isModelled && !addLoop(*scope) && !addGuard(*scope))
      isModelled = !root->isAncestor(op);
  }
  if (!isModelled) {
    Var counter = vars.add({.kind = VarInfo::Kind::Counter,
                            .range = {.lo = 0},
                            .depth = scope->depth});
    Linear runs = Linear::of(
        vars.add({.kind = VarInfo::Kind::Opaque, .depth = scope->depth}));
    scope->counters.push_back({counter, {}, Linear::of(counter), runs, -1});
    scope->conditions.push_back(runs);
  }
  return *(scopes[block] = std::move(scope));
}

Linear IndexModel::addElementCounter(const Linear &size,
                                     SmallVectorImpl<Linear> &conditions) {
  int64_t last = std::max<int64_t>(vars.getRange(size - 1).hi, 0);
  Linear counter;
  if (last > 0)
    counter = Linear::of(vars.add({.kind = VarInfo::Kind::Counter,
                                   .range = {0, last},
                                   .depth = VarInfo::anyDepth}));
  if (size.getConstant().value_or(0) < 1)
    vars.splitCondition(size - 1 - counter, conditions);
  return counter;
}

Linear IndexModel::addLeaf(Value value, std::optional<unsigned> dim) {
  Block *block = value.getParentBlock();
  VarInfo info{.kind = VarInfo::Kind::Opaque,
               .depth = getScope(block).depth,
               .value = value,
               .dim = dim};
  // What comes from a thread's id differs between threads, even if it is
  // computed outside the loop that they share.
  Variation variation = uniformity ? uniformity->get(value) : Variation::None;
  if (any(variation & Variation::Warps) ||
      (any(variation) && !root->isAncestor(block->getParentOp()))) {
    info.depth = VarInfo::anyDepth;
  } else if (Operation *op = value.getDefiningOp()) {
    if (GpuOp facts = getGpuOp(op);
        facts.readsRegister() && !facts.isOfLaunch())
      info.depth = VarInfo::anyDepth;
    else if (op->getNumOperands() == 0 &&
             (isDeclaredAs(op, DeclaredOp::Kind::Uniform) ||
              isDeclaredAs(op, DeclaredOp::Kind::Buffer)))
      info.depth = 0;
  } else if (isa<gpu::LaunchOp>(block->getParentOp())) {
    if (value.getType().isIndex())
      info.depth = VarInfo::anyDepth;
  } else if (block->isEntryBlock() &&
             isa<FunctionOpInterface>(block->getParentOp())) {
    info.kind = VarInfo::Kind::Symbol;
  }
  auto type = dyn_cast<IntegerType>(value.getType());
  if (dim)
    info.range.lo = 0;
  else if (value.getDefiningOp() &&
           getGpuOp(value.getDefiningOp()).isOfLaunch())
    info.range.lo = 1;
  else if (type && type.getWidth() < 32)
    info.range = Interval::ofWidth(type.getWidth());
  return Linear::of(vars.add(std::move(info)));
}

std::optional<Linear> IndexModel::modelArgument(BlockArgument argument) {
  const Scope &scope = getScope(argument.getOwner());
  unsigned number = argument.getArgNumber();
  auto launch = dyn_cast<gpu::LaunchOp>(scope.getOp());
  if (launch && argument.getOwner()->isEntryBlock()) {
    // The iterations of a mapped loop in a launch run on different threads.
    if (number >= 3 && number < 6 && !root->isAncestor(launch))
      return std::nullopt;
    if (number >= 6 && number < 12)
      return get(launch->getOperand(launch.getAsyncDependencies().size() +
                                    number - 6));
    if (number >= 12)
      return modelCluster(argument);
  }
  if (isa<tensor::GenerateOp>(scope.getOp()))
    return scope.counters[number].index;
  for (const Counter &counter : scope.counters)
    if (counter.iv == argument)
      return counter.index;
  if (scope.counters.size() != 1 || !scope.counters.front().iv)
    return std::nullopt;
  if (auto loop = dyn_cast<scf::WhileOp>(scope.getOp());
      loop && scope.block == loop.getAfterBody())
    return get(loop.getConditionOp().getArgs()[number]);
  Var iteration = scope.counters.front().var;
  std::optional<Linear> carried =
      modelCarried(argument, Linear::of(iteration), vars[iteration].range.hi);
  return carried ? carried : modelRing(argument);
}

std::optional<Linear> IndexModel::getInFirstLane(const Linear &form) {
  auto launch = dyn_cast<gpu::LaunchOp>(root);
  if (!launch ||
      vars.mod(get(Value(launch.getBlockSizeX())), getWarpSize()) != 0)
    return std::nullopt;
  const Counter &x = getScope(&launch.getBody().front()).counters[3];
  auto isOpaque = [&](Var var) {
    return vars[var].kind == VarInfo::Kind::Opaque;
  };
  // What an unsigned division makes of a negative number has no form, and still
  // is the same in all lanes if its operands are.
  for (Var var : llvm::filter_to_vector(vars.collectVars(form), isOpaque)) {
    Operation *op = vars[var].value ? vars[var].value.getDefiningOp() : nullptr;
    if (!isa_and_present<arith::DivUIOp, arith::RemUIOp>(op) ||
        !op->getResult(0).getType().isIntOrIndex() ||
        llvm::any_of(
            vars.collectVars({get(op->getOperand(0)), get(op->getOperand(1))}),
            [&](Var input) { return input == x.var || isOpaque(input); }))
      return std::nullopt;
  }
  DenseMap<Var, Linear> replacements = {
      {x.var, vars.floorDiv(x.index, getWarpSize()) * getWarpSize()}};
  return vars.rewrite(form, replacements);
}

/// An op that picks one lane of a whole warp, or hands its value to the others.
std::optional<Linear> IndexModel::modelWarpOp(OpResult result) {
  Operation *op = result.getOwner();
  auto launch = dyn_cast<gpu::LaunchOp>(root);
  StringRef name = op->getName().getStringRef();
  // Under a branch, the first lane may not take part.
  if (!launch || op->getParentOp() != root || result.getResultNumber() != 0)
    return std::nullopt;
  auto is = [&](unsigned operand, int64_t value) {
    return get(op->getOperand(operand)) == value;
  };
  if (auto shuffle = dyn_cast<gpu::ShuffleOp>(op);
      shuffle && shuffle.getMode() == gpu::ShuffleMode::IDX && is(1, 0) &&
      is(2, getWarpSize()))
    return getInFirstLane(get(op->getOperand(0)));
  if (auto shuffle = dyn_cast<NVVM::ShflOp>(op);
      shuffle && shuffle.getKind() == NVVM::ShflKind::idx && is(0, -1) &&
      is(2, 0) && is(3, getWarpSize() - 1))
    return getInFirstLane(get(op->getOperand(1)));
  if (name == "rocdl.readfirstlane" ||
      (isa<gpu::SubgroupBroadcastOp>(op) && op->getNumOperands() == 1))
    return getInFirstLane(get(op->getOperand(0)));
  return std::nullopt;
}

Linear IndexModel::getLinearThreadId(gpu::LaunchOp launch) {
  gpu::KernelDim3 ids = launch.getThreadIds(), sizes = launch.getBlockSize();
  Linear row = vars.multiply(get(ids.z), get(sizes.y)) + get(ids.y);
  return vars.multiply(row, get(sizes.x)) + get(ids.x);
}

int64_t IndexModel::getWarpSize() {
  if (warpSize)
    return *warpSize;
  Operation *launch = root;
  if (auto around = root->getParentOfType<gpu::LaunchOp>())
    launch = around;
  if (auto stated = launch->getAttrOfType<IntegerAttr>(warpSizeAttrName);
      stated && stated.getValue().isStrictlyPositive())
    return *(warpSize = stated.getValue().getLimitedValue(INT32_MAX));
  // Intel's instructions on tiles exist only for 16 lanes.
  bool isIntels = holdsOp(launch, [](Operation *op) {
    StringRef dialect = op->getName().getDialectNamespace();
    return dialect == "xegpu" || dialect == "xevm";
  });
  return *(warpSize = isIntels ? 16 : target.warpSize);
}

/// An op that asks for a size, a position or a case's value, and computes none.
std::optional<Linear> IndexModel::modelQuery(OpResult result) {
  Operation *op = result.getOwner();
  if (auto size = dyn_cast<ShapedDimOpInterface>(op)) {
    auto type = cast<ShapedType>(size.getShapedValue().getType());
    int64_t dim = get(size.getDimension()).getConstant().value_or(-1);
    if (type.hasRank() && dim >= 0 && dim < type.getRank())
      return getSize(size.getShapedValue(), dim);
  }
  if (op->getName().getStringRef() == "linalg.index") {
    const Scope &scope = getScope(op->getBlock());
    uint64_t dim = op->getAttrOfType<IntegerAttr>("dim").getInt();
    if (isa<IndexingMapOpInterface>(scope.getOp()) &&
        dim < scope.counters.size())
      return scope.counters[dim].index;
  }
  if (auto choice = dyn_cast<scf::IndexSwitchOp>(op)) {
    auto getYielded = [&](Region &region) {
      return get(region.front().back().getOperand(result.getResultNumber()));
    };
    Linear value = getYielded(choice.getDefaultRegion());
    for (auto [number, region] :
         llvm::zip(choice.getCases(), choice.getCaseRegions()))
      value = vars.select(vars.isEqual(get(choice.getArg()), number),
                          getYielded(region), value);
    return value;
  }
  if (auto layout = dyn_cast<memref::ExtractStridedMetadataOp>(op);
      layout && result == layout.getOffset())
    return getElementOffset(*this, layout.getSource());
  if (isa<scf::ForOp, scf::WhileOp>(op)) {
    std::optional<Linear> ring =
        isa<scf::ForOp>(op) ? modelRing(result) : std::nullopt;
    return ring ? ring : modelLastValue(result);
  }
  if (getGpuOp(op).isWarpWide())
    return modelWarpOp(result);
  return modelHardware(result);
}

std::optional<Linear> IndexModel::modelHardware(OpResult result) {
  Operation *op = result.getOwner();
  GpuOp facts = getGpuOp(op);
  if (facts.result == GpuOp::Result::WarpSize)
    return getWarpSize();
  auto launch =
      facts.readsRegister() ? op->getParentOfType<gpu::LaunchOp>() : nullptr;
  if (!launch)
    return std::nullopt;
  auto read = [&](gpu::KernelDim3 ids) {
    return get(std::array{ids.x, ids.y, ids.z}[getRegisterDim(op)]);
  };
  gpu::KernelDim3 ids = launch.getThreadIds(), sizes = launch.getBlockSize();
  switch (facts.result) {
  case GpuOp::Result::ThreadId:
    return read(ids);
  case GpuOp::Result::BlockId:
    return read(launch.getBlockIds());
  case GpuOp::Result::BlockSize:
    return read(sizes);
  case GpuOp::Result::GridSize:
    return read(launch.getGridSize());
  case GpuOp::Result::GlobalId:
    return vars.multiply(read(launch.getBlockIds()), read(sizes)) + read(ids);
  case GpuOp::Result::LaneId:
    return vars.mod(getLinearThreadId(launch), getWarpSize());
  case GpuOp::Result::WarpId:
    return vars.floorDiv(getLinearThreadId(launch), getWarpSize());
  case GpuOp::Result::OfCluster:
    return modelCluster(result);
  case GpuOp::Result::WarpCount:
    return vars.ceilDiv(
        vars.multiply(vars.multiply(get(sizes.x), get(sizes.y)), get(sizes.z)),
        getWarpSize());
  default:
    return std::nullopt;
  }
}

Var IndexModel::getHardware(Expr::Kind kind, unsigned dim) {
  std::optional<Var> &var =
      hardware[3 * (unsigned(kind) - unsigned(Expr::Kind::BlockId)) + dim];
  if (!var)
    var = vars.add({.kind = VarInfo::Kind::Counter,
                    .range = {kind >= Expr::Kind::GridSize, INT32_MAX},
                    .depth = VarInfo::anyDepth});
  return *var;
}

std::optional<int64_t> IndexModel::getMaxTrips(const LoopDim &dim) {
  constexpr unsigned effort = 4;
  int64_t extent = vars.getRange(get(dim.upper) - get(dim.lower), effort).hi;
  if (extent >= INT32_MAX)
    return std::nullopt;
  return llvm::divideCeilSigned(
      extent, std::max<int64_t>(1, vars.getRange(get(dim.step)).lo));
}

Expr IndexModel::getTrips(const LoopDim &dim) {
  Expr trips = dim.getTrips();
  if (trips.getConstant())
    return trips;
  Interval extent = vars.getRange(get(dim.upper) - get(dim.lower));
  return extent.isPoint() ? ceilDiv(extent.lo, dim.step) : trips;
}

std::string IndexModel::describe(Var var, const ValueNames &names) const {
  const VarInfo &info = vars[var];
  std::string name = info.value ? names(info.value) : "";
  if (name.empty() || !info.dim)
    return name;
  return "dimension " + std::to_string(*info.dim) + " of " + name;
}
