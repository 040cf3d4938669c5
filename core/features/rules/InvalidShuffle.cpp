//===- InvalidShuffle.cpp - The rule invalid-shuffle ----------------------===//

#include "core/analysis/proof/Conflicts.h"
#include "core/features/rules/KernelRule.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace loopmap;

namespace {
/// What the shuffles of `gpu` and of `nvvm` have in common.
struct LaneShuffle {
  Operation *op;
  gpu::ShuffleMode mode;
  Linear offset, width;
  /// Whether each `width` lanes shuffle among themselves, and not only the
  /// first.
  bool hasSegments = false;
  /// A bit for each lane that takes part, if the op says so.
  std::optional<uint32_t> members;
  /// The op that gives the shuffled value.
  Operation *giver = op;
};
} // namespace

static std::optional<LaneShuffle> readShuffle(IndexModel &model,
                                              gpu::ShuffleOp op) {
  if (!op.getValid().use_empty() || op.getShuffleResult().use_empty())
    return std::nullopt;
  return LaneShuffle{
      op, op.getMode(), model.get(Value(op.getOffset())),
      model.vars.min(model.get(Value(op.getWidth())), model.getWarpSize())};
}

/// Its last operand has the last lane in its low bits, and in bits 8 to 12 the
/// bits of a lane's number that give its segment.
static std::optional<LaneShuffle> readShuffle(IndexModel &model,
                                              NVVM::ShflOp op) {
  using enum gpu::ShuffleMode;
  constexpr int64_t lastLane = 31;
  std::optional<int64_t> limits =
      model.get(Value(op.getMaskAndClamp())).getConstant();
  if (!limits || op->use_empty())
    return std::nullopt;
  NVVM::ShflKind kind = op.getKind();
  LaneShuffle shuffle{op,
                      kind == NVVM::ShflKind::bfly   ? XOR
                      : kind == NVVM::ShflKind::up   ? UP
                      : kind == NVVM::ShflKind::down ? DOWN
                                                     : IDX,
                      model.get(Value(op.getOffset()))};
  int64_t segments = *limits >> 8 & lastLane;
  int64_t last = shuffle.mode == UP ? lastLane : *limits & lastLane;
  shuffle.width = (last & ~segments) + 1;
  shuffle.hasSegments = segments != 0;
  if (auto mask = model.get(Value(op.getThreadMask())).getConstant())
    shuffle.members = uint32_t(*mask);
  // The number of a lane wraps around, and code counts on that.
  if (shuffle.mode == IDX &&
      (shuffle.hasSegments || !shuffle.offset.getConstant()))
    shuffle.offset = model.vars.mod(shuffle.offset, (lastLane & ~segments) + 1);
  if (!op.getReturnValueAndIsValid())
    return shuffle;
  for (Operation *user : op->getUsers()) {
    auto field = dyn_cast<LLVM::ExtractValueOp>(user);
    if (!field || (field.getPosition().front() != 0 && !field->use_empty()))
      return std::nullopt;
    if (!field->use_empty())
      shuffle.giver = field;
  }
  return shuffle.giver == op ? std::nullopt : std::optional(shuffle);
}

/// The lane that `lane` reads. Nothing if that is not known.
static std::optional<Linear> getSourceLane(VarTable &vars,
                                           gpu::ShuffleMode mode,
                                           const Linear &lane,
                                           const Linear &offset) {
  switch (mode) {
  case gpu::ShuffleMode::XOR:
    return vars.flipLowBits(lane, offset);
  case gpu::ShuffleMode::UP:
    return lane - offset;
  case gpu::ShuffleMode::DOWN:
    return lane + offset;
  case gpu::ShuffleMode::IDX:
    return offset;
  }
  llvm_unreachable("unknown mode");
}

/// Whether all that comes of the result of `op` goes to selects and branches,
/// which may keep out the lanes that have no source.
static bool isOnlyChosen(Operation *op, unsigned effort = 2) {
  return llvm::all_of(op->getUsers(), [&](Operation *user) {
    return isa<arith::SelectOp>(user) || user->getBlock() != op->getBlock() ||
           (effort != 0 && !user->use_empty() &&
            isOnlyChosen(user, effort - 1));
  });
}

static void checkShuffle(const KernelContext &context,
                         const LaneShuffle &shuffle) {
  IndexModel &model = context.kernel.model;
  VarTable &vars = model.vars;
  const Linear &offset = shuffle.offset, &width = shuffle.width;
  SmallVector<Linear> reach, facts;
  model.getScope(shuffle.op->getBlock()).collectConditions(reach);
  model.collectFacts(shuffle.op, facts);
  auto find = [&](ArrayRef<Linear> fault,
                  ArrayRef<Linear> more = {}) -> std::optional<Valuation> {
    if (llvm::any_of(
            fault,
            [&](const Linear &part) { return vars.getRange(part).hi < 0; }) ||
        llvm::any_of(vars.collectVars(fault), [&](Var var) {
          return vars[var].kind == VarInfo::Kind::Symbol ||
                 vars[var].range.hi >= INT32_MAX;
        }))
      return std::nullopt;
    SmallVector<Linear> conditions = reach;
    llvm::append_range(conditions, llvm::concat<const Linear>(fault, more));
    addRelatedFacts(vars, facts, conditions);
    Budget budget;
    Solution solution = solve(vars, conditions, budget);
    if (solution.verdict != Verdict::Found)
      return std::nullopt;
    return solution.getValuation(vars);
  };
  auto report = [&](const Twine &cause) {
    context.report(Severity::Warning, shuffle.op,
                   (cause + ", and yet the shuffled value is used").str());
  };

  // No choice among the lanes helps if none has a source.
  bool isChosen = isOnlyChosen(shuffle.giver);
  if (std::optional<Valuation> at = find(offset - width);
      at && (!isChosen || shuffle.mode != gpu::ShuffleMode::IDX ||
             offset.getConstant()))
    return report(formatv(shuffle.mode == gpu::ShuffleMode::IDX
                              ? "lane {0} is outside the width of {1}"
                              : "no lane has a partner {0} away within a width "
                                "of {1}",
                          at->evaluate(offset).lo, at->evaluate(width).lo));
  std::optional<int64_t> threads = context.getBlockThreads();
  if (isChosen || context.kernel.getNest() || !threads)
    return;
  Linear thread = model.getLinearThreadId(context.kernel.getLaunch()),
         lane = vars.mod(thread, model.getWarpSize()),
         first = shuffle.hasSegments ? lane - vars.mod(lane, width) : 0;
  std::optional<Linear> source =
      getSourceLane(vars, shuffle.mode, lane - first, offset);
  if (!source)
    return;
  // A shift always leaves some lanes with no source, and code counts on that.
  Linear takesPart = width - 1 - lane + first;
  if (shuffle.mode == gpu::ShuffleMode::XOR &&
      !llvm::isPowerOf2_64(width.getConstant().value_or(1)))
    if (std::optional<Valuation> at = find({takesPart, *source - width}))
      return report(formatv("lane {0} reads lane {1}, outside the width of {2}",
                            at->evaluate(lane).lo, at->evaluate(*source).lo,
                            at->evaluate(width).lo));
  if (shuffle.members.value_or(~0U) != ~0U &&
      (shuffle.mode == gpu::ShuffleMode::XOR ||
       shuffle.mode == gpu::ShuffleMode::IDX)) {
    auto isMember = [&](const Linear &each) {
      return vars.derive(VarInfo::Kind::BitAnd,
                         {vars.derive(VarInfo::Kind::PowerOfTwo, each),
                          int64_t(*shuffle.members)}) -
             1;
    };
    if (std::optional<Valuation> at =
            find({takesPart, *source, width - 1 - *source},
                 {isMember(lane), negateCondition(isMember(first + *source))}))
      return report(
          formatv("lane {0} reads lane {1}, which its mask leaves out",
                  at->evaluate(lane).lo, at->evaluate(first + *source).lo));
  }
  if (*threads % model.getWarpSize() == 0)
    return;
  if (std::optional<Valuation> at =
          find({takesPart, width - 1 - *source,
                thread - lane + first + *source - *threads}))
    report(formatv(
        "thread {0} reads lane {1} of its warp, which a block of {2} "
        "threads does not have",
        at->evaluate(thread).lo, at->evaluate(first + *source).lo, *threads));
}

void loopmap::checkInvalidShuffle(const KernelContext &context) {
  for (Operation *op : context.kernel.warpOps)
    llvm::TypeSwitch<Operation *>(op).Case<gpu::ShuffleOp, NVVM::ShflOp>(
        [&](auto written) {
          if (auto shuffle = readShuffle(context.kernel.model, written))
            checkShuffle(context, *shuffle);
        });
}
