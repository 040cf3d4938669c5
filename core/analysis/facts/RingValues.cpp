//===- RingValues.cpp - The values that a pipelined loop carries ----------===//
//
// Such a loop hands an index on to later iterations, or steps it around a ring:
//
//   iter_args(%slot = 0, %next = 1)           %slot = k mod 3
//     scf.yield %next, (%k + 2) mod 3    =>   %next = (k + 1) mod 3
//
//   iter_args(%slot = 0, %phase = false)
//     %wraps = %slot == 2                     %slot = k mod 3
//     scf.yield %wraps ? 0 : %slot + 1,  =>   %phase = k / 3 mod 2
//               %phase xor %wraps
//
// In a persistent kernel, the loop over tiles hands the ring on from one run of
// the inner loop to the next. There `k` counts the turns of all those runs.
//
//===----------------------------------------------------------------------===//

#include "core/analysis/facts/IndexModel.h"
#include "core/analysis/facts/Overflow.h"
#include "core/analysis/facts/Valuation.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "llvm/ADT/SetVector.h"

using namespace loopmap;

namespace {
/// An scf.for, or an scf.while that has a counter.
struct CarryingLoop {
  LoopLikeOpInterface op;
  const Counter &counter;

  /// What the second region of an scf.while gets, as the first has it.
  Value resolve(Value value) {
    auto loop = dyn_cast<scf::WhileOp>(op.getOperation());
    auto argument = dyn_cast<BlockArgument>(value);
    return loop && argument && argument.getOwner() == loop.getAfterBody()
               ? loop.getConditionOp().getArgs()[argument.getArgNumber()]
               : value;
  }
  Value getFirst(BlockArgument carried) {
    return op.getTiedLoopInit(carried)->get();
  }
  Value getNext(BlockArgument carried) {
    return op.getTiedLoopYieldedValue(carried)->get();
  }
  /// Whether no carried value but the counter's can have a part in it.
  bool isGiven(Value value) {
    return op.isDefinedOutsideOfLoop(value) || value == counter.iv;
  }
};
} // namespace

/// The carried values from which the next value of `carried` comes, in this
/// iteration or in earlier ones. Nothing if it may come from anything but
/// arithmetic.
static std::optional<SmallVector<BlockArgument>>
findCarriedInputs(CarryingLoop loop, BlockArgument carried) {
  constexpr size_t maxValues = 128;
  SmallVector<BlockArgument> inputs;
  llvm::SmallSetVector<Value, 16> reached;
  reached.insert(loop.getNext(carried));
  for (size_t next = 0; next != reached.size(); ++next) {
    Value value = reached[next];
    if (Value passed = loop.resolve(value); passed != value) {
      reached.insert(passed);
      continue;
    }
    Operation *op = value.getDefiningOp();
    if (loop.isGiven(value))
      continue;
    if (next > maxValues || !value.getType().isIntOrIndex())
      return std::nullopt;
    if (!op) {
      inputs.push_back(cast<BlockArgument>(value));
      reached.insert(loop.getNext(inputs.back()));
      continue;
    }
    if (!isa<scf::IfOp>(op) &&
        (op->getNumRegions() != 0 || !isMemoryEffectFree(op)))
      return std::nullopt;
    reached.insert_range(op->getOperands());
    for (Region &region : op->getRegions())
      reached.insert(region.front().back().getOperand(
          cast<OpResult>(value).getResultNumber()));
  }
  return inputs;
}

namespace {
/// Runs the arithmetic on the values that a loop carries.
struct CycleFinder {
  IndexModel &model;
  CarryingLoop loop;
  /// The forms in the loop's counter on which that arithmetic depends.
  SmallVector<Linear> drivers;
  /// How many of the values that `find` gives come before the cycle.
  size_t leadIn = 0;
  /// If set, this loop hands the values on, and has their first ones.
  scf::ForOp outer;
  /// The first values that are not constants, for the case in hand.
  DenseMap<Value, APInt> starts{};

  std::optional<Linear> getFormByCases(BlockArgument carried,
                                       ArrayRef<BlockArgument> inputs,
                                       const Linear &turn);
  std::optional<Linear> getForm(BlockArgument carried,
                                ArrayRef<BlockArgument> inputs,
                                const Linear &turn);
  SmallVector<int64_t> find(BlockArgument carried,
                            ArrayRef<BlockArgument> inputs);
  std::optional<APInt> fold(Value value, int64_t turn,
                            DenseMap<Value, APInt> &known);
  bool usesCarried(Value value, int &effort);
  bool driversRepeat(int64_t turns);
};
} // namespace

bool CycleFinder::usesCarried(Value value, int &effort) {
  value = loop.resolve(value);
  if (loop.isGiven(value))
    return false;
  Operation *op = value.getDefiningOp();
  --effort;
  return !op || effort < 0 || op->getNumRegions() != 0 ||
         llvm::any_of(
             op->getOperands(),
             [&](Value operand) { return usesCarried(operand, effort); });
}

bool CycleFinder::driversRepeat(int64_t turns) {
  VarTable &vars = model.vars;
  Linear any = Linear::of(
      vars.add({.kind = VarInfo::Kind::Counter, .range = {.lo = 0}}));
  DenseMap<Var, Linear> now = {{loop.counter.var, any}},
                        later = {{loop.counter.var, any + turns}};
  return llvm::all_of(drivers, [&](const Linear &form) {
    return vars.rewrite(form, now) == vars.rewrite(form, later);
  });
}

/// Nothing unless `value` follows from `known`, the turn and constants.
std::optional<APInt> CycleFinder::fold(Value value, int64_t turn,
                                       DenseMap<Value, APInt> &known) {
  value = loop.resolve(value);
  if (auto found = known.find(value); found != known.end())
    return found->second;
  unsigned width = getIntegerWidth(value.getType());
  if (int effort = 32; !usesCarried(value, effort)) {
    Linear form = model.get(value);
    Valuation valuation(model.vars,
                        [&](Var var) { return model.vars[var].range; });
    valuation.set(loop.counter.var, turn);
    std::optional<int64_t> number = valuation.getValue(form);
    if (!number)
      return std::nullopt;
    if (!llvm::is_contained(drivers, form))
      drivers.push_back(form);
    return APInt(64, *number, /*isSigned=*/true).sextOrTrunc(width);
  }
  Operation *op = value.getDefiningOp();
  if (!op || op->getNumOperands() == 0)
    return std::nullopt;
  SmallVector<APInt, 3> in;
  for (Value operand : op->getOperands()) {
    std::optional<APInt> number = fold(operand, turn, known);
    if (!number)
      return std::nullopt;
    in.push_back(*number);
  }
  const APInt &a = in.front(), &b = in.back();
  std::optional<APInt> result;
  if (isa<scf::IfOp>(op))
    result = fold(op->getRegion(a.isZero())
                      .front()
                      .back()
                      .getOperand(cast<OpResult>(value).getResultNumber()),
                  turn, known);
  else if (isa<arith::SelectOp>(op))
    result = a.isZero() ? b : in[1];
  else if (auto test = dyn_cast<arith::CmpIOp>(op))
    result = APInt(1, arith::applyCmpPredicate(test.getPredicate(), a, b));
  else if (isa<arith::IndexCastOp, arith::ExtSIOp, arith::TruncIOp>(op))
    result = a.sextOrTrunc(width);
  else if (isa<arith::IndexCastUIOp, arith::ExtUIOp>(op))
    result = a.zextOrTrunc(width);
  else if (isa<arith::AddIOp>(op))
    result = a + b;
  else if (isa<arith::SubIOp>(op))
    result = a - b;
  else if (isa<arith::MulIOp>(op))
    result = a * b;
  else if (isa<arith::AndIOp>(op))
    result = a & b;
  else if (isa<arith::OrIOp>(op))
    result = a | b;
  else if (isa<arith::XOrIOp>(op))
    result = a ^ b;
  else if (isa<arith::RemUIOp, arith::RemSIOp>(op) && b.isStrictlyPositive())
    result = isa<arith::RemUIOp>(op) ? a.urem(b) : a.srem(b);
  if (result)
    known[value] = *result;
  return result;
}

/// The values that `carried` takes before all `inputs` have earlier ones again.
/// Empty if they never do.
SmallVector<int64_t> CycleFinder::find(BlockArgument carried,
                                       ArrayRef<BlockArgument> inputs) {
  constexpr size_t maxLength = 32;
  DenseMap<Value, APInt> first, given = starts;
  for (BlockArgument input : inputs) {
    Value start = loop.getFirst(input);
    if (outer)
      start = outer.getTiedLoopInit(cast<BlockArgument>(start))->get();
    std::optional<APInt> number = fold(start, 0, given);
    if (!number || number->getBitWidth() > 64)
      return {};
    first[input] = *number;
  }
  SmallVector<int64_t> cycle;
  SmallVector<DenseMap<Value, APInt>, 0> states;
  for (DenseMap<Value, APInt> state = first; cycle.size() < maxLength;) {
    states.push_back(state);
    cycle.push_back(state.at(carried).getSExtValue());
    if (!llvm::isInt<32>(cycle.back()))
      return {};
    DenseMap<Value, APInt> next;
    for (BlockArgument input : inputs) {
      std::optional<APInt> number =
          fold(loop.getNext(input), int64_t(cycle.size()) - 1, state);
      if (!number)
        return {};
      next[input] = *number;
    }
    for (leadIn = 0; leadIn != states.size(); ++leadIn)
      if (next == states[leadIn] &&
          driversRepeat(int64_t(cycle.size() - leadIn)))
        return cycle;
    state = std::move(next);
  }
  return {};
}

/// `cycle[turn mod cycle.size()]`, in as plain a form as there is.
static Linear lookUpInCycle(VarTable &vars, ArrayRef<int64_t> cycle,
                            const Linear &turn) {
  auto length = int64_t(cycle.size());
  // Stairs that start anywhere, with steps of any one width.
  for (int64_t width = 1; width < length; ++width) {
    for (int64_t start = 0; length % width == 0 && start < length; ++start) {
      int64_t low = cycle[start], rise = cycle[(start + width) % length] - low;
      if (llvm::all_of(llvm::seq(length), [&](int64_t step) {
            return cycle[(start + step) % length] == low + step / width * rise;
          }))
        return vars.mod(vars.floorDiv(turn + (length - start) % length, width),
                        length / width) *
                   rise +
               low;
    }
  }
  Linear value = cycle.back(), position = vars.mod(turn, length);
  for (int64_t step = length - 2; step >= 0; --step)
    value = vars.select(-position + step, cycle[step], value);
  return value;
}

/// What `carried` is after `turn` iterations.
std::optional<Linear> CycleFinder::getForm(BlockArgument carried,
                                           ArrayRef<BlockArgument> inputs,
                                           const Linear &turn) {
  SmallVector<int64_t> all = find(carried, inputs);
  if (all.empty())
    return std::nullopt;
  SmallVector<int64_t> cycle(ArrayRef(all).drop_front(leadIn));
  // A slot comes round twice before its phase does.
  for (size_t length = 1; length < cycle.size(); ++length)
    if (cycle.size() % length == 0 &&
        ArrayRef(cycle).drop_front(length) == ArrayRef(cycle).drop_back(length))
      cycle.truncate(length);
  auto early = int64_t(leadIn);
  Linear form = lookUpInCycle(model.vars, cycle, turn - early);
  while (early-- != 0)
    form = model.vars.select(turn - early - 1, form, all[early]);
  return form;
}

/// A ring may start at any of its slots, as when the loop starts at a tile that
/// the block chooses.
std::optional<Linear> CycleFinder::getFormByCases(
    BlockArgument carried, ArrayRef<BlockArgument> inputs, const Linear &turn) {
  constexpr int64_t maxSlots = 8;
  const auto *open = llvm::find_if(inputs, [&](BlockArgument input) {
    return !model.get(loop.getFirst(input)).getConstant();
  });
  if (open == inputs.end())
    return getForm(carried, inputs, turn);
  Value start = loop.getFirst(*open);
  Linear first = model.get(start);
  Interval range = model.vars.getRange(first);
  if (range.lo < 0 || range.hi >= maxSlots)
    return getForm(carried, inputs, turn);
  std::optional<Linear> form;
  for (int64_t slot = range.hi; slot >= range.lo; --slot) {
    starts[start] =
        APInt(64, slot).zextOrTrunc(getIntegerWidth(start.getType()));
    std::optional<Linear> own = getForm(carried, inputs, turn);
    if (!own)
      return std::nullopt;
    form = form ? model.vars.select(-first + slot, *own, *form) : *own;
  }
  return form;
}

std::optional<Linear> IndexModel::countTurnsBefore(Value value) {
  auto loop = value.getDefiningOp<scf::ForOp>();
  const Counter &counter =
      getScope(loop ? loop.getBody() : value.getParentBlock()).counters.front();
  if (!counter.iv)
    return std::nullopt;
  if (!loop)
    return Linear::of(counter.var);
  Linear step = get(loop.getStep());
  if (step.getConstant() < 1)
    return std::nullopt;
  return vars.max(
      0, vars.ceilDiv(get(loop.getUpperBound()) - get(loop.getLowerBound()),
                      step));
}

std::optional<Linear> IndexModel::getDelayed(Value value, const Linear &first,
                                             const Linear &next) {
  std::optional<Linear> turn = countTurnsBefore(value);
  const Scope &scope = getScope(
      value.getDefiningOp() ? &value.getDefiningOp()->getRegion(0).front()
                            : value.getParentBlock());
  Var counter = scope.counters.front().var;
  if (!turn || llvm::any_of(vars.collectVars(next), [&](Var var) {
        return var != counter && !vars[var].isDerived() &&
               vars[var].depth >= scope.depth;
      }))
    return std::nullopt;
  auto getAt = [&](const Linear &iteration) {
    DenseMap<Var, Linear> replacements = {{counter, iteration}};
    return vars.rewrite(next, replacements);
  };
  Linear earlier = getAt(*turn - 1);
  return getAt(-1) == first ? earlier : vars.select(*turn - 1, earlier, first);
}

/// The argument that goes with a result of an scf.for, or else `value` if it is
/// an argument.
static BlockArgument getCarriedArgument(Value value) {
  if (auto giver = value.getDefiningOp<scf::ForOp>())
    return giver.getRegionIterArg(cast<OpResult>(value).getResultNumber());
  return dyn_cast<BlockArgument>(value);
}

/// The argument of the loop around that of `carried` that gives it its first
/// value, and takes its last. Null if there is none.
static BlockArgument findHandingArgument(BlockArgument carried) {
  auto inner = dyn_cast<scf::ForOp>(carried.getOwner()->getParentOp());
  auto outer = inner ? dyn_cast<scf::ForOp>(inner->getParentOp()) : nullptr;
  OpOperand *first = outer ? inner.getTiedLoopInit(carried) : nullptr;
  auto handing = first ? dyn_cast<BlockArgument>(first->get()) : nullptr;
  if (!handing || !llvm::is_contained(outer.getRegionIterArgs(), handing) ||
      outer.getTiedLoopYieldedValue(handing)->get() !=
          inner.getTiedLoopResult(carried))
    return {};
  return handing;
}

/// `value` belongs to one of two loops, of which the outer only hands it on.
std::optional<Linear> IndexModel::modelNestedRing(Value value) {
  BlockArgument own = getCarriedArgument(value), carried = own;
  auto ownLoop = dyn_cast<scf::ForOp>(own.getOwner()->getParentOp());
  OpOperand *next = ownLoop ? ownLoop.getTiedLoopYieldedValue(own) : nullptr;
  if (next && next->get().getDefiningOp<scf::ForOp>())
    carried = getCarriedArgument(next->get());
  BlockArgument handing = findHandingArgument(carried);
  if (!handing || (own != carried && own != handing))
    return std::nullopt;
  auto inner = cast<scf::ForOp>(carried.getOwner()->getParentOp());
  auto outer = cast<scf::ForOp>(inner->getParentOp());
  auto isFixed = [&](Value operand) {
    return outer.isDefinedOutsideOfLoop(operand) ||
           getConstantIntValue(operand);
  };
  if (!root->isAncestor(outer) ||
      !llvm::all_of(inner->getOperands().take_front(3), isFixed))
    return std::nullopt;
  std::optional<Linear> trips = countTurnsBefore(inner.getResult(0)),
                        laps =
                            countTurnsBefore(own == carried ? handing : value),
                        turn = own == carried ? countTurnsBefore(value) : 0;
  if (!trips || !laps || !turn)
    return std::nullopt;
  turn->add(vars.multiply(*laps, *trips));

  CarryingLoop loop{inner, getScope(inner.getBody()).counters.front()};
  if (auto sum = loop.getNext(carried).getDefiningOp<arith::AddIOp>();
      sum && sum.getLhs() == carried && isFixed(sum.getRhs()))
    return get(outer.getTiedLoopInit(handing)->get()) +
           vars.multiply(*turn, get(sum.getRhs()));
  auto inputs = findCarriedInputs(loop, carried);
  if (!inputs || !llvm::is_contained(*inputs, carried) ||
      !llvm::all_of(*inputs, findHandingArgument))
    return std::nullopt;
  CycleFinder finder{.model = *this, .loop = loop, .outer = outer};
  std::optional<Linear> form = finder.getForm(carried, *inputs, *turn);
  // The inner loop's own counter starts again with each run.
  if (llvm::any_of(finder.drivers,
                   [](const Linear &driver) { return !driver.getConstant(); }))
    return std::nullopt;
  return form;
}

/// `value` is carried by a loop, or is a result of an scf.for.
std::optional<Linear> IndexModel::modelRing(Value value) {
  BlockArgument carried = getCarriedArgument(value);
  Operation *op = carried ? carried.getOwner()->getParentOp() : nullptr;
  if (!isa_and_present<scf::ForOp, scf::WhileOp>(op) || !root->isAncestor(op))
    return std::nullopt;
  if (std::optional<Linear> nested = modelNestedRing(value))
    return nested;
  CarryingLoop loop{cast<LoopLikeOpInterface>(op),
                    getScope(carried.getOwner()).counters.front()};
  if (!loop.counter.iv)
    return std::nullopt;
  auto inputs = findCarriedInputs(loop, carried);
  if (!inputs)
    return std::nullopt;
  if (!llvm::is_contained(*inputs, carried)) {
    Linear first = get(loop.getFirst(carried));
    return getDelayed(value, first, get(loop.getNext(carried)));
  }
  std::optional<Linear> turn = countTurnsBefore(value);
  if (!turn)
    return std::nullopt;
  CycleFinder finder{*this, loop};
  return finder.getFormByCases(carried, *inputs, *turn);
}
