//===- Warp.cpp - What one warp touches in one access ---------------------===//

#include "core/schedule/Warp.h"
#include "core/facts/Effects.h"

using namespace loopmap;

static constexpr int64_t bankCount = 32;

/// Advice needs no proof, so absurd sizes may simply wrap around.
static int64_t multiplyAdd(int64_t a, int64_t b, int64_t sum = 0) {
  return int64_t(uint64_t(a) * uint64_t(b) + uint64_t(sum));
}

bool WarpAccess::isUncoalesced() const {
  constexpr int64_t leastWorthMention = 4;
  return sectors >= leastWorthMention &&
         sectors >=
             2 * llvm::divideCeilSigned(activeLanes * width, sectorBytes);
}

WarpModel::WarpModel(Kernel &kernel, const LaunchPlan *plan,
                     const Target &target, const WarpChoice *choice)
    : kernel(kernel), plan(plan), target(target), choice(choice) {
  for (auto [dim, size] : llvm::enumerate(blockSize)) {
    Expr threads;
    if (plan) {
      threads = plan->block[dim].size;
    } else {
      gpu::KernelDim3 sizes = kernel.getLaunch().getBlockSizeOperandValues();
      threads = Expr::of(std::array{sizes.x, sizes.y, sizes.z}[dim]);
    }
    size = std::clamp<int64_t>(evaluate(threads)[0], 1, target.maxThreads);
  }
  placeWarp(choice ? choice->warp * target.warpSize : 0);
}

void WarpModel::placeWarp(int64_t firstThread) {
  auto [x, y, z] = blockSize;
  laneCount = std::min(target.warpSize, x * y * z - firstThread);
  Dim3 thread = {firstThread % x, firstThread / x % y, firstThread / (x * y)};
  for (Lanes &ids : threadIds)
    ids.values.resize(laneCount);
  for (unsigned lane = 0; lane < laneCount; ++lane) {
    for (unsigned dim : {0, 1, 2})
      threadIds[dim].values[lane] = thread[dim];
    for (unsigned dim = 0; dim < 3 && ++thread[dim] == blockSize[dim]; ++dim)
      thread[dim] = 0;
  }
  for (Lanes &ids : threadIds)
    if (llvm::all_equal(ids.values))
      ids.values.truncate(1);
}

WarpModel::Lanes WarpModel::evaluate(const Expr &expr) {
  switch (expr.getKind()) {
  case Expr::Kind::Constant:
    return {{*expr.getConstant()}};
  case Expr::Kind::Value:
    return evaluate(kernel.model.get(expr.getValue()));
  case Expr::Kind::BlockId:
    if (choice)
      return {{choice->block[expr.getDim()]}};
    return {{plan->grid[expr.getDim()].size.is(1) ? 0 : blockId}};
  case Expr::Kind::ThreadId:
    return threadIds[expr.getDim()];
  case Expr::Kind::GridSize:
    return evaluate(plan->grid[expr.getDim()].size);
  case Expr::Kind::BlockSize:
    return {{blockSize[expr.getDim()]}};
  default:
    break;
  }
  Lanes a = evaluate(expr.getLhs()), b = evaluate(expr.getRhs());
  Lanes result{{}, std::max(a.certainty, b.certainty)};
  for (size_t lane : llvm::seq(std::max(a.values.size(), b.values.size())))
    result.values.push_back(Expr::binary(expr.getKind(), a[lane], b[lane])
                                .getConstant()
                                .value_or(0));
  return result;
}

WarpModel::Lanes WarpModel::evaluate(const Linear &form) {
  Lanes sum{{form.getOffset()},
            form.hasOverflowed() ? Lanes::Unknown : Lanes::Exact};
  for (auto [var, factor] : form.getTerms()) {
    const Lanes &term = lookup(var);
    sum.certainty = std::max(sum.certainty, term.certainty);
    if (term.values.size() > sum.values.size())
      sum.values.assign(term.values.size(), sum[0]);
    for (unsigned lane = 0; lane < sum.values.size(); ++lane)
      sum.values[lane] = multiplyAdd(term[lane], factor, sum.values[lane]);
  }
  return sum;
}

const WarpModel::Lanes &WarpModel::lookup(Var var) {
  if (const Lanes *found = known.lookup(var))
    return *found;
  const VarInfo &info = kernel.model.vars[var];
  Lanes &result = storage.emplace_back();
  known[var] = &result;
  if (std::optional<int64_t> chosen =
          choice && !info.isDerived() ? choice->getValue(var) : std::nullopt) {
    result = {{*chosen}};
  } else if (info.kind == VarInfo::Kind::Symbol || info.dim) {
    result = {{std::min(assumedSize, info.range.hi)}, Lanes::AssumedSize};
  } else if (info.kind == VarInfo::Kind::Opaque) {
    // What all lanes share only shifts their addresses.
    result.certainty =
        info.depth < threadDepth ? Lanes::AssumedData : Lanes::Unknown;
  } else if (info.isDerived()) {
    SmallVector<Lanes, 3> operands;
    size_t count = 1;
    for (const Linear &operand : info.operands) {
      operands.push_back(evaluate(operand));
      count = std::max(count, operands.back().values.size());
    }
    result.values.resize(count);
    for (auto [lane, value] : llvm::enumerate(result.values)) {
      SmallVector<Interval, 3> inputs;
      for (const Lanes &operand : operands)
        inputs.push_back(operand.certainty == Lanes::Unknown ||
                                 !Interval::point(operand[lane]).isBounded()
                             ? Interval()
                             : Interval::point(operand[lane]));
      Interval output = info.apply(inputs);
      value = output.lo;
      if (!output.isPoint())
        result.certainty = Lanes::Unknown;
    }
    for (const Lanes &operand : operands)
      if (operand.certainty != Lanes::Unknown)
        result.certainty = std::max(result.certainty, operand.certainty);
  }
  return result;
}

/// Gives the counters of `scope` the iteration that each lane starts with.
void WarpModel::numberIterations(const Scope &scope) {
  auto assign = [&](unsigned dim, Lanes lanes) {
    known[scope.counters[dim].var] = &storage.emplace_back(std::move(lanes));
    if (kernel.getProcessor(scope, dim).isInBlock())
      threadDepth = std::min(threadDepth, scope.depth);
  };
  if (!kernel.isParallel(scope))
    return;
  if (!plan) {
    for (unsigned dim : {0, 1, 2}) {
      int64_t last = kernel.model.vars[scope.counters[dim].var].range.hi;
      assign(dim, {{std::min(blockId, last)}});
      assign(3 + dim, threadIds[dim]);
    }
    return;
  }
  const Loop *loop = plan->nest->lookup(scope.getOp());
  if (!loop || !plan->loops.contains(loop))
    return;
  for (const Axis &axis : (*plan)[*loop].axes) {
    for (unsigned dim : axis.dims) {
      const LoopDim &range = loop->dims[dim];
      if (axis.dims.size() == 1 && !range.entry.map)
        assign(dim, evaluate(axis.id));
      else
        assign(dim, evaluate(floorDiv(getIndex(*loop, axis, dim, axis.id) -
                                          range.lower,
                                      range.step)));
    }
  }
}

uint64_t WarpModel::keepLanes(uint64_t active, ArrayRef<Linear> conditions) {
  for (const Linear &condition : conditions) {
    Lanes truth = evaluate(condition);
    if (truth.certainty > Lanes::AssumedSize)
      continue;
    for (auto [lane, value] : llvm::enumerate(truth.values))
      if (value < 0)
        active &= truth.values.size() == 1 ? 0 : ~(uint64_t(1) << lane);
  }
  return active;
}

uint64_t WarpModel::getActiveLanes(const Scope &scope) {
  if (auto found = activeLanes.find(&scope); found != activeLanes.end())
    return found->second;
  bool isRoot = scope.getOp() == kernel.getRoot();
  uint64_t active = isRoot ? llvm::maskTrailingOnes<uint64_t>(laneCount)
                           : getActiveLanes(*scope.parent);
  numberIterations(scope);
  active = keepLanes(active, scope.conditions);
  const Loop *loop = plan ? plan->nest->lookup(scope.getOp()) : nullptr;
  if (loop && plan->loops.contains(loop)) {
    for (const Expr &idle : (*plan)[*loop].idleThreads) {
      Lanes isIdle = evaluate(idle);
      for (unsigned lane : llvm::seq(laneCount))
        if (isIdle[lane] != 0)
          active &= ~(uint64_t(1) << lane);
    }
  }
  return activeLanes[&scope] = active;
}

/// In elements. Dynamic strides are taken as those of a dense buffer.
std::optional<SmallVector<int64_t>> WarpModel::getStrides(const Place &place,
                                                          bool &assumesSizes) {
  if (place.isFlat)
    return SmallVector<int64_t>{1};
  auto type = cast<MemRefType>(place.memref.getType());
  SmallVector<int64_t> strides(type.getRank(), ShapedType::kDynamic);
  if (int64_t offset; !type.getLayout().isIdentity() &&
                      failed(type.getStridesAndOffset(strides, offset)))
    return std::nullopt;
  int64_t dense = 1;
  for (int64_t dim = type.getRank() - 1; dim >= 0; --dim) {
    if (ShapedType::isDynamic(strides[dim]))
      strides[dim] = dense;
    if (dim == 0)
      break;
    Lanes size = evaluate(kernel.model.getSize(place.memref, dim));
    assumesSizes |= size.certainty != Lanes::Exact;
    dense = multiplyAdd(strides[dim], size.certainty > Lanes::AssumedSize
                                          ? assumedSize
                                          : size[0]);
  }
  return strides;
}

bool WarpModel::isWorkgroup(const Access &access) const {
  auto replaces = [&](const SharedBuffer &shared) {
    return shared.origin == access.buffer.getDefiningOp();
  };
  return access.isWorkgroup() ||
         (plan && llvm::any_of(plan->buffers, replaces));
}

/// The distinct units of `unit` bytes that accesses at sorted addresses touch.
static void forEachUnit(ArrayRef<int64_t> addresses, int64_t width,
                        int64_t unit,
                        function_ref<void(int64_t first, int64_t last)> visit) {
  unsigned shift = llvm::Log2_64(unit);
  int64_t next = INT64_MIN;
  for (int64_t address : addresses) {
    int64_t first = std::max(next, address >> shift);
    int64_t last = (address + width - 1) >> shift;
    if (first <= last)
      visit(first, last);
    next = last + 1;
  }
}

static int64_t countUnits(ArrayRef<int64_t> addresses, int64_t width,
                          int64_t unit) {
  int64_t count = 0;
  forEachUnit(addresses, width, unit,
              [&](int64_t first, int64_t last) { count += last - first + 1; });
  return count;
}

/// Wide accesses are served for part of a warp at a time.
static int64_t countBankWays(MutableArrayRef<int64_t> addresses,
                             int64_t width) {
  size_t lanesAtOnce =
      std::max<int64_t>(1, bankCount * bankBytes / std::max(width, bankBytes));
  int64_t ways = 1;
  while (!addresses.empty()) {
    MutableArrayRef<int64_t> part = addresses.take_front(lanesAtOnce);
    addresses = addresses.drop_front(part.size());
    llvm::sort(part);
    std::array<int64_t, bankCount> words = {};
    forEachUnit(part, width, bankBytes, [&](int64_t first, int64_t last) {
      for (int64_t word = first; word <= last; ++word)
        ways = std::max(ways, ++words[word & (bankCount - 1)]);
    });
  }
  return ways;
}

std::optional<WarpAccess> WarpModel::trace(const Access &access,
                                           Detail detail) {
  if (!access.isLocated() || kernel.isThreadPrivate(access))
    return std::nullopt;
  const Place &place = access.resolved;
  WarpAccess warp{access.op, place.memref, access.writes, isWorkgroup(access)};
  if (!warp.isWorkgroup && isAllocation(access.buffer) &&
      kernel.getRoot()->isAncestor(access.buffer.getDefiningOp()))
    return std::nullopt;
  uint64_t active = keepLanes(getActiveLanes(*access.scope), access.conditions);
  if (active == 0) {
    if (choice)
      return warp;
    if (blockId != 0)
      return std::nullopt;
    if (!innerWarp) {
      innerWarp = std::make_unique<WarpModel>(kernel, plan, target);
      innerWarp->blockId = 1;
      int64_t threads = blockSize[0] * blockSize[1] * blockSize[2];
      innerWarp->placeWarp(llvm::alignDown(threads / 2, target.warpSize));
    }
    return innerWarp->trace(access, detail);
  }

  auto strides = getStrides(place, warp.assumesSizes);
  std::optional<int64_t> elementBytes =
      getSizeInBytes(cast<MemRefType>(place.memref.getType()).getElementType());
  if (!strides || !elementBytes)
    return std::nullopt;
  Linear offset;
  for (auto [subscript, stride] : llvm::zip(place.subscripts, *strides))
    offset.add(subscript, stride);
  // A vector counts as one access if its elements lie side by side.
  constexpr int64_t maxWidth = 128;
  warp.width = *elementBytes;
  for (const Linear &element : access.elements) {
    if (element.getConstant())
      continue;
    Var var = element.getTerms().front().var;
    if (offset.getFactor(var) != 1 || warp.width != *elementBytes)
      return std::nullopt;
    warp.width = std::min(warp.width, maxWidth + 1) *
                 (std::min(kernel.model.vars[var].range.hi, maxWidth) + 1);
  }
  Lanes bytes = evaluate(offset * *elementBytes);
  if (bytes.certainty == Lanes::Unknown || warp.width > maxWidth)
    return std::nullopt;
  warp.assumesSizes |= bytes.certainty == Lanes::AssumedSize;

  SmallVector<int64_t, 64> addresses;
  for (unsigned lane : llvm::seq(laneCount)) {
    if (!(active >> lane & 1))
      continue;
    if (!Interval::point(bytes[lane]).isBounded())
      return std::nullopt;
    addresses.push_back(bytes[lane]);
    if (detail == Detail::Lanes)
      warp.lanes.push_back(
          {lane,
           {threadIds[0][lane], threadIds[1][lane], threadIds[2][lane]},
           llvm::map_to_vector<2>(place.subscripts,
                                  [&](const Linear &subscript) {
                                    return evaluate(subscript)[lane];
                                  }),
           bytes[lane]});
  }
  warp.activeLanes = addresses.size();
  if (addresses.size() > 1)
    warp.stride = addresses[1] - addresses[0];
  if (warp.isWorkgroup) {
    warp.bankWays = countBankWays(addresses, warp.width);
    return warp;
  }
  if (!llvm::is_sorted(addresses))
    llvm::sort(addresses);
  warp.sectors = countUnits(addresses, warp.width, sectorBytes);
  warp.leastSectors =
      llvm::divideCeilSigned(countUnits(addresses, warp.width, 1), sectorBytes);
  return warp;
}

SectorCount loopmap::countSectors(const LaunchPlan &plan) {
  Kernel kernel(*plan.nest);
  WarpModel warps(kernel, &plan, *plan.target);
  SectorCount count;
  for (const Access &access : kernel.accesses) {
    if (std::optional<WarpAccess> warp = warps.trace(access);
        warp && !warp->isWorkgroup) {
      count.sectors += warp->sectors;
      count.lanes += warp->activeLanes;
    }
  }
  return count;
}
