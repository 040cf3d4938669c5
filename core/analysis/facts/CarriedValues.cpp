//===- CarriedValues.cpp - Indices that a loop carries --------------------===//
//
// A value that is added to, halved or doubled in each iteration has a closed
// form in the loop's counter. That covers grid-stride loops and trees.
//
//===----------------------------------------------------------------------===//

#include "core/analysis/facts/GpuOps.h"
#include "core/analysis/facts/IndexModel.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace loopmap;

namespace {
/// How a carried value changes from one iteration to the next.
struct Recurrence {
  enum Kind { Adds, Subtracts, Halves, Doubles } kind;
  Value first;
  /// What is added or subtracted.
  Value step;
  /// How often it is halved or doubled.
  int64_t shift = 0;
};
} // namespace

static bool isInvariant(Value value, Operation *loop, unsigned effort = 4) {
  if (!loop->isAncestor(value.getParentBlock()->getParentOp()))
    return true;
  Operation *op = value.getDefiningOp();
  return op && effort != 0 && op->getNumRegions() == 0 &&
         isMemoryEffectFree(op) &&
         getGpuOp(op).result != GpuOp::Result::Unstable &&
         llvm::all_of(op->getOperands(), [&](Value operand) {
           return isInvariant(operand, loop, effort - 1);
         });
}

/// What the second region of an scf.while gets, as the first has it.
static Value skipCondition(Value value, Operation *op) {
  auto loop = dyn_cast<scf::WhileOp>(op);
  auto argument = dyn_cast<BlockArgument>(value);
  return loop && argument && argument.getOwner() == loop.getAfterBody()
             ? loop.getConditionOp().getArgs()[argument.getArgNumber()]
             : value;
}

static std::optional<Recurrence> findRecurrence(BlockArgument carried) {
  auto loop = dyn_cast<LoopLikeOpInterface>(carried.getOwner()->getParentOp());
  OpOperand *next = loop && !isParallelLoop(loop)
                        ? loop.getTiedLoopYieldedValue(carried)
                        : nullptr;
  Operation *op =
      next ? skipCondition(next->get(), loop).getDefiningOp() : nullptr;
  if (!op || op->getNumOperands() != 2)
    return std::nullopt;
  Value own = op->getOperand(0), other = op->getOperand(1);
  if (op->hasTrait<OpTrait::IsCommutative>() &&
      skipCondition(own, loop) != carried)
    std::swap(own, other);
  if (skipCondition(own, loop) != carried || !isInvariant(other, loop))
    return std::nullopt;

  Value first = loop.getTiedLoopInit(carried)->get();
  if (isa<arith::AddIOp, arith::SubIOp>(op))
    return Recurrence{isa<arith::AddIOp>(op) ? Recurrence::Adds
                                             : Recurrence::Subtracts,
                      first, other};
  int64_t shift = getConstantIntValue(other).value_or(0);
  if (isa<arith::MulIOp, arith::DivUIOp, arith::DivSIOp, arith::FloorDivSIOp>(
          op))
    shift = llvm::isPowerOf2_64(shift) ? llvm::Log2_64(shift) : 0;
  else if (!isa<arith::ShLIOp, arith::ShRUIOp, arith::ShRSIOp>(op))
    return std::nullopt;
  constexpr int64_t maxShift = 16;
  if (shift < 1 || shift > maxShift)
    return std::nullopt;
  return Recurrence{isa<arith::MulIOp, arith::ShLIOp>(op) ? Recurrence::Doubles
                                                          : Recurrence::Halves,
                    first,
                    {},
                    shift};
}

std::optional<Linear> IndexModel::modelCarried(BlockArgument argument,
                                               const Linear &iteration,
                                               int64_t lastIteration) {
  std::optional<Recurrence> change = findRecurrence(argument);
  if (!change)
    return std::nullopt;
  Linear first = get(change->first);
  if (change->step)
    return first.add(vars.multiply(iteration, get(change->step)),
                     change->kind == Recurrence::Adds ? 1 : -1);

  Linear bits = iteration * change->shift;
  constexpr int64_t maxBits = 30;
  Interval start = vars.getRange(first);
  if (start.lo < 0 || (change->kind == Recurrence::Doubles &&
                       lastIteration > maxBits / change->shift))
    return std::nullopt;
  if (change->kind == Recurrence::Doubles)
    return vars.multiply(first, vars.derive(VarInfo::Kind::PowerOfTwo, bits));
  // The solver is spared a division wherever none is needed.
  if (start.isPoint() && llvm::isPowerOf2_64(start.lo) &&
      lastIteration <= llvm::Log2_64(start.lo) / change->shift)
    return vars.derive(VarInfo::Kind::PowerOfTwo,
                       -bits + llvm::Log2_64(start.lo));
  return vars.floorDiv(first, vars.derive(VarInfo::Kind::PowerOfTwo, bits));
}

/// How often `first` can be halved or doubled before it passes `bound`. Nothing
/// if it may never do so.
static std::optional<int64_t> countTurns(const Recurrence &change,
                                         Interval first, Interval bound) {
  constexpr int64_t largest = INT32_MAX;
  bool halves = change.kind == Recurrence::Halves;
  if (halves ? first.lo < 0 || bound.lo < 1
             : first.lo < 1 || bound.hi > largest)
    return std::nullopt;
  int64_t turns = 0;
  for (int64_t value = halves ? first.hi : first.lo;
       halves ? value >= bound.lo : value <= bound.hi; ++turns)
    value = halves ? value >> change.shift : value << change.shift;
  return turns;
}

/// Whether `form` is at least `least`, which is 0 or 1, where `known` holds.
static bool isAtLeast(const VarTable &vars, const Linear &form, int64_t least,
                      ArrayRef<Linear> known, unsigned effort = 4) {
  if (vars.getRange(form).lo >= least ||
      llvm::any_of(known, [&](const Linear &condition) {
        return vars.getRange(form - condition).lo >= least;
      }))
    return true;
  if (effort == 0 || form.getOffset() < 0 || form.getTerms().empty())
    return false;
  auto holds = [&](const Linear &part) {
    return isAtLeast(vars, part, least, known, effort - 1);
  };
  return llvm::all_of(form.getTerms(), [&](Linear::Term term) {
    const VarInfo &info = vars[term.var];
    return term.factor > 0 && (info.kind == VarInfo::Kind::Product
                                   ? llvm::all_of(info.operands, holds)
                                   : holds(Linear::of(term.var)));
  });
}

namespace {
/// The test of an scf.while, as `tested predicate limit`.
struct LoopTest {
  BlockArgument carried;
  Recurrence change;
  arith::CmpIPredicate predicate;
  Value limit;
  /// Whether it tests the value of the next iteration.
  bool testsNext;
};
} // namespace

static arith::CmpIPredicate mirrorPredicate(arith::CmpIPredicate predicate) {
  std::string name = stringifyEnum(predicate).str();
  if (name.size() == 3)
    name[1] = name[1] == 'l' ? 'g' : 'l';
  return *arith::symbolizeCmpIPredicate(name);
}

static std::optional<LoopTest> findLoopTest(scf::WhileOp loop) {
  auto test =
      loop.getConditionOp().getCondition().getDefiningOp<arith::CmpIOp>();
  if (!test)
    return std::nullopt;
  // Until the loop's scope is made, nothing in it but a constant has a form.
  auto isReady = [&](Value value) {
    return isInvariant(value, loop, 0) || getConstantIntValue(value);
  };
  bool isMirrored = isReady(test.getLhs());
  Value tested = test->getOperand(isMirrored);
  Value limit = test->getOperand(!isMirrored);
  for (auto [carried, next] :
       llvm::zip(loop.getBeforeArguments(), loop.getYieldOp().getResults())) {
    if (tested != carried && tested != skipCondition(next, loop))
      continue;
    std::optional<Recurrence> change = findRecurrence(carried);
    if (change && isReady(limit) && (!change->step || isReady(change->step)))
      return LoopTest{carried, *change,
                      isMirrored ? mirrorPredicate(test.getPredicate())
                                 : test.getPredicate(),
                      limit, tested != carried};
  }
  return std::nullopt;
}

/// Whether `block` has no effects, and no bounds, as an op on a tensor or at a
/// dynamic position of a vector has.
static bool isIdle(Block *block) {
  return llvm::all_of(block->without_terminator(), [](Operation &op) {
    bool hasPosition = isa<vector::ExtractOp, vector::InsertOp,
                           LLVM::ExtractElementOp, LLVM::InsertElementOp>(op) &&
                       op.getOperands().back().getType().isIntOrIndex() &&
                       !getConstantIntValue(op.getOperands().back());
    return isMemoryEffectFree(&op) && op.getNumRegions() == 0 &&
           !getGpuOp(&op).isCollective() && !hasPosition &&
           llvm::none_of(op.getOperandTypes(), llvm::IsaPred<TensorType>);
  });
}

/// How often the first region of `loop` runs before its last time.
static std::optional<Linear> countEarlierTurns(IndexModel &model,
                                               scf::WhileOp loop) {
  VarTable &vars = model.vars;
  const Counter &counter =
      model.getScope(loop.getBeforeBody()).counters.front();
  const Linear &goesOn =
      isIdle(loop.getBeforeBody()) ? counter.exists : counter.hasNext;
  Linear room = goesOn.substitute(counter.var, 0);
  int64_t step = -goesOn.getFactor(counter.var);
  if (!counter.iv || step < 1 ||
      llvm::is_contained(vars.collectVars(room), counter.var))
    return std::nullopt;
  return vars.max(0, vars.floorDiv(room, step) + 1);
}

/// A remainder loop starts at what the main loop has left.
std::optional<Linear> IndexModel::modelLastValue(OpResult result) {
  // A loop of the host has no counter unless it is modelled.
  if (getScope(&result.getOwner()->getRegion(0).front()).counters.empty())
    return std::nullopt;
  BlockArgument carried;
  std::optional<Linear> turns;
  if (auto loop = dyn_cast<scf::ForOp>(result.getOwner())) {
    carried = loop.getRegionIterArg(result.getResultNumber());
    turns = countTurnsBefore(result);
  } else {
    auto open = cast<scf::WhileOp>(result.getOwner());
    Value passed = open.getConditionOp().getArgs()[result.getResultNumber()];
    for (auto [own, next] :
         llvm::zip(open.getBeforeArguments(), open.getYieldOp().getResults()))
      if (!carried && (passed == own || passed == skipCondition(next, open)))
        carried = own;
    if (carried)
      turns = countEarlierTurns(*this, open);
    if (turns && passed != carried)
      turns->add(1);
  }
  std::optional<Recurrence> change =
      turns ? findRecurrence(carried) : std::nullopt;
  if (!change || !change->step)
    return std::nullopt;
  return modelCarried(carried, *turns, Interval::infinity);
}

/// Models a loop that compares a carried value with a bound, and has its
/// effects in one region: before the test or after it. Both regions then count
/// the iterations of that one.
bool IndexModel::addWhileLoop(Scope &scope) {
  auto loop = cast<scf::WhileOp>(scope.getOp());
  if (scope.block == loop.getAfterBody()) {
    const Scope &before = getScope(loop.getBeforeBody());
    if (before.counters.empty() || !before.counters.front().iv)
      return false;
    scope.counters = before.counters;
    vars.splitCondition(before.counters.front().exists, scope.conditions);
    return true;
  }
  bool testsLast = !isIdle(scope.block);
  std::optional<LoopTest> test = findLoopTest(loop);
  if (!test || (testsLast && !isIdle(loop.getAfterBody())))
    return false;

  const Recurrence &change = test->change;
  SmallVector<Linear> known;
  scope.parent->collectConditions(known);
  Linear first = get(change.first), limit = get(test->limit);
  Linear step = change.step ? get(change.step) : 0;
  bool rises =
      change.kind == Recurrence::Adds || change.kind == Recurrence::Doubles;
  if (vars.getRange(step).hi < 0) {
    step = -step;
    rises = !rises;
  }
  int64_t sign = rises ? 1 : -1, factor = int64_t(1) << change.shift;
  auto advance = [&](const Linear &value) {
    return change.step ? value + step * sign
           : rises     ? value * factor
                       : vars.floorDiv(value, factor);
  };
  Linear firstTested = test->testsNext ? advance(first) : first;

  // The last value that passes the test. Where `neverEnds` holds, all do.
  StringRef predicate = stringifyEnum(test->predicate);
  Linear last =
      predicate.ends_with("e") && predicate != "ne" ? limit : limit - sign;
  Linear neverEnds = -1, starts = 0;
  if (predicate == "ne" && step == 1) {
    neverEnds = (firstTested - limit) * sign - 1;
  } else if (predicate.size() == 2) {
    if (predicate != "ne" || change.kind != Recurrence::Halves || limit != 0)
      return false;
  } else if ((predicate[1] == 'l') != rises) {
    // An unsigned countdown ends where it wraps around.
    if (predicate[0] != 'u' || rises || !change.step || testsLast ||
        test->testsNext || !isAtLeast(vars, limit, 0, known))
      return false;
    starts = compare(predicate, first, limit);
    last = 0;
  } else if (predicate[0] == 'u') {
    // A negative number reads as larger than any other.
    if (!isAtLeast(vars, firstTested, 0, known) ||
        (!rises && change.step && !isAtLeast(vars, last - step, 0, known)))
      return false;
    neverEnds = negateCondition(limit);
    if (!rises && !isAtLeast(vars, limit, 0, known))
      return false;
  }
  bool ends = isAtLeast(vars, negateCondition(neverEnds), 0, known);
  bool moves = !change.step || isAtLeast(vars, step, 1, known);
  if (!moves && (predicate[0] != 's' || testsLast || test->testsNext))
    return false;

  // The value must not wrap around on its way past the limit.
  Type type = test->carried.getType();
  unsigned width = type.isIndex() ? 64 : type.getIntOrFloatBitWidth();
  Interval allowed = Interval::ofWidth(width),
           beyond = vars.getRange(advance(last));
  if ((width < 32 && !(ends && moves && beyond.isBounded())) ||
      (beyond.isBounded() && !allowed.contains(rises ? beyond.hi : beyond.lo)))
    return false;

  // Restate `last` for the value that an iteration starts with.
  if (testsLast && !test->testsNext) {
    if (change.kind == Recurrence::Halves && vars.mod(last, factor) != 0)
      return false;
    last = advance(last);
  } else if (!testsLast && test->testsNext) {
    if (!change.step)
      return false;
    last = last - step * sign;
  }

  std::optional<int64_t> turns = Interval::infinity;
  if (!change.step)
    turns = ends ? countTurns(change, vars.getRange(first), vars.getRange(last))
                 : std::nullopt;
  else if (int64_t span = vars.getRange((last - first) * sign).hi;
           ends && moves && span < Interval::infinity)
    turns = span / std::max<int64_t>(vars.getRange(step).lo, 1) + 1;
  if (!turns)
    return false;
  int64_t lastTurn =
      *turns == Interval::infinity ? *turns : std::max<int64_t>(*turns - 1, 0);
  Var var = vars.add({.kind = VarInfo::Kind::Counter,
                      .range = {0, lastTurn},
                      .depth = scope.depth});
  std::optional<Linear> index =
      modelCarried(test->carried, Linear::of(var), lastTurn);
  if (!index)
    return false;

  auto goesOn = [&](const Linear &value) {
    Linear passes = (last - value) * sign;
    // With a step of either sign, the tests between the two ends pass too.
    if (!moves)
      passes = vars.min(passes, (last - first) * sign);
    if (!ends)
      passes = vars.max(passes, neverEnds);
    return starts == 0 ? passes : vars.min(starts, passes);
  };
  Linear exists = goesOn(*index);
  if (testsLast) {
    if (!isAtLeast(vars, goesOn(first), 0, known))
      exists = vars.max(exists, -Linear::of(var));
    vars.splitCondition(exists, scope.conditions);
  }
  scope.counters.push_back(
      {var, test->carried, *index, exists, goesOn(advance(*index)),
       change.step ? negateCondition(goesOn(advance(advance(first)))) : 0});
  return true;
}
