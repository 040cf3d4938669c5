//===- Reduction.cpp - Writes the joining of partial results --------------===//

#include "core/compile/lowering/Reduction.h"
#include "core/analysis/facts/Effects.h"
#include "core/base/ir/Builders.h"
#include "core/base/ir/Combiners.h"
#include "core/compile/lowering/ShuffleSplit.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace loopmap;
using Values = IndexBuilder::Values;

Values loopmap::writeInits(IndexBuilder &builder, const Loop &loop) {
  Values inits;
  for (OpResult result : loop.op->getResults()) {
    unsigned index = result.getResultNumber();
    auto parallel = dyn_cast<scf::ParallelOp>(loop.op);
    inits.push_back(
        parallel
            ? builder.mapping.lookupOrDefault(parallel.getInitVals()[index])
            : arith::getIdentityValue(*getCombinerKind(result),
                                      result.getType(), builder,
                                      builder.getLoc()));
  }
  return inits;
}

Values loopmap::writeCombine(IndexBuilder &builder, const Loop &loop,
                             ValueRange lhs, ValueRange rhs) {
  Values combined;
  for (auto [index, a, b] : llvm::enumerate(lhs, rhs)) {
    if (loop.kind == LoopKind::AffineParallel) {
      combined.push_back(
          arith::getReductionOp(*getCombinerKind(loop.op->getResult(index)),
                                builder, builder.getLoc(), a, b));
      continue;
    }
    Block &combiner = loop.getBody()->getTerminator()->getRegion(index).front();
    builder.mapping.map(combiner.getArguments(), Values{a, b});
    for (Operation &op : combiner.without_terminator()) {
      builder.forgetBlocks(&op);
      builder.clone(op, builder.mapping);
    }
    combined.push_back(builder.mapping.lookupOrDefault(
        combiner.getTerminator()->getOperand(0)));
  }
  return combined;
}

/// Whether the current worker is one of `workers`.
static Value writeTest(IndexBuilder &builder, const Contributors &workers) {
  Value test = builder.isZero(workers.zeros);
  for (const auto &[id, limit] : workers.limits)
    test = builder.both(test, builder.isLess(id, limit));
  return test;
}

static Values loadAll(IndexBuilder &builder, ValueRange buffers,
                      const Expr &index) {
  Value position = builder.write(index);
  return llvm::map_to_vector(buffers, [&](Value buffer) -> Value {
    return memref::LoadOp::create(builder, buffer, position);
  });
}

static void storeAll(IndexBuilder &builder, ValueRange values,
                     ValueRange buffers, const Expr &index) {
  Value position = builder.write(index);
  for (auto [value, buffer] : llvm::zip(values, buffers))
    memref::StoreOp::create(builder, value, buffer, position);
}

Values loopmap::writeOrNeutral(IndexBuilder &builder, const Loop &loop,
                               Value keeps, ValueRange values) {
  if (!keeps)
    return values;
  Values chosen;
  for (auto [result, init, value] :
       llvm::zip(loop.op->getResults(), writeInits(builder, loop), values)) {
    Value neutral = writeNeutral(builder, *getCombinerKind(result), init);
    chosen.push_back(neutral == value ? value
                                      : arith::SelectOp::create(
                                            builder, keeps, value, neutral));
  }
  return chosen;
}

namespace {
/// Works on the partial results of one thread. If the plan needs flags, the
/// last of them says whether the others mean anything.
struct JoinWriter {
  IndexBuilder &builder;
  const Loop &loop;
  const JoinPlan &plan;

  Values combine(const Values &own, const Values &other);
  Values shuffle(const Values &own, gpu::ShuffleMode mode, const Expr &operand,
                 Value &isValid);
  Values joinLanes(Values own);
  Values joinRuns(const Values &own, ValueRange scratch);
};
} // namespace

Values JoinWriter::combine(const Values &own, const Values &other) {
  if (!plan.needsFlags())
    return writeCombine(builder, loop, own, other);
  // A combiner may trap on what is no partial result.
  return builder.writeIf(
      builder.both(own.back(), other.back()), ValueRange(own).getTypes(),
      [&] {
        Values both = writeCombine(builder, loop, ArrayRef(own).drop_back(),
                                   ArrayRef(other).drop_back());
        both.push_back(own.back());
        return both;
      },
      [&] {
        Values either;
        for (auto [mine, theirs] : llvm::zip(own, other))
          either.push_back(
              arith::SelectOp::create(builder, own.back(), mine, theirs));
        return either;
      });
}

Values JoinWriter::shuffle(const Values &own, gpu::ShuffleMode mode,
                           const Expr &operand, Value &isValid) {
  auto writeWord = [&](const Expr &expr) {
    return builder.createOrFold<arith::IndexCastOp>(builder.getI32Type(),
                                                    builder.write(expr));
  };
  Value offset = writeWord(operand), width = writeWord(plan.warpWidth);
  return llvm::map_to_vector(own, [&](Value value) {
    return moveInWords(builder, value, [&](Value word) {
      auto op = gpu::ShuffleOp::create(builder, word, offset, width, mode);
      isValid = op.getValid();
      return op.getShuffleResult();
    });
  });
}

/// The first lane of each run gets its total, and all do if no lane is missing.
Values JoinWriter::joinLanes(Values own) {
  bool mayLackLanes = !(plan.size % plan.lanes).is(0);
  for (int64_t span = plan.lanes / 2; span != 0; span /= 2) {
    Value isValid;
    Values other = shuffle(own, gpu::ShuffleMode::XOR, span, isValid);
    own = builder.writeIf(
        mayLackLanes ? isValid : Value(), ValueRange(own).getTypes(),
        [&] { return combine(own, other); }, [&] { return own; });
  }
  return own;
}

Values JoinWriter::joinRuns(const Values &own, ValueRange scratch) {
  auto writeBarrier = [&] {
    Operation *barrier = gpu::BarrierOp::create(builder);
    if (plan.isWorkgroupOnly)
      barrier->setAttr(workgroupOnlyAttrName, builder.getUnitAttr());
  };
  Expr first = builder.share(plan.firstSlot);
  builder.writeIf(builder.isZero(plan.id % plan.lanes), [&] {
    storeAll(builder, own, scratch,
             first + floorDiv(plan.id, plan.lanes) * plan.slotStride);
  });
  writeBarrier();
  Values total = builder.writeFor(
      1, plan.getRuns(), 1, loadAll(builder, scratch, first),
      [&](Value run, ValueRange sofar) {
        return combine(sofar, loadAll(builder, scratch,
                                      first + Expr::of(run) * plan.slotStride));
      });
  if (plan.endsInBarrier)
    writeBarrier();
  return total;
}

Values loopmap::writeJoin(IndexBuilder &builder, const Loop &loop,
                          const JoinPlan &plan, ValueRange scratch,
                          ValueRange partials) {
  if (plan.size.is(1))
    return partials;
  Values own = partials;
  if (plan.hasNeutral) {
    // A thread without an iteration still holds the neutral value.
    own =
        writeOrNeutral(builder, loop, builder.isZero(plan.threads.zeros), own);
  } else if (plan.needsFlags()) {
    Value contributes = writeTest(builder, plan.threads);
    own.push_back(contributes ? contributes
                              : arith::ConstantIntOp::create(builder, 1, 1));
  }

  JoinWriter writer{builder, loop, plan};
  own = writer.joinLanes(own);
  if (!plan.getRuns().is(1)) {
    own = writer.joinRuns(own, scratch);
  } else if (plan.isForAll && (!plan.hasNeutral || !plan.size.is(plan.lanes))) {
    // A combiner of the user's may break a tie by the order of its operands.
    Value isValid;
    own = writer.shuffle(own, gpu::ShuffleMode::IDX, plan.firstLane, isValid);
  }
  own.truncate(partials.size());
  return own;
}

gpu::LaunchOp loopmap::writeEmptyLaunch(IndexBuilder &host,
                                        const LaunchSizes &grid,
                                        const LaunchSizes &block) {
  Values sizes;
  for (const LaunchSize &size : llvm::concat<const LaunchSize>(grid, block))
    sizes.push_back(host.write(size.size));
  auto launch = gpu::LaunchOp::create(host, sizes[0], sizes[1], sizes[2],
                                      sizes[3], sizes[4], sizes[5]);
  OpBuilder end = OpBuilder::atBlockEnd(&launch.getBody().front());
  gpu::TerminatorOp::create(end, host.getLoc());
  return launch;
}

ResultTransfer::ResultTransfer(IndexBuilder &host, const LaunchPlan &plan)
    : host(host), plan(plan), root(plan.nest->getRoot()),
      blocks(plan[root].reduction.blocks) {
  if (root.op->getNumResults() == 0)
    return;
  blocks.count = host.share(blocks.count.substitute([&](const Expr &leaf) {
    return leaf.getKind() == Expr::Kind::GridSize
               ? plan.grid[leaf.getDim()].size
               : leaf;
  }));
  writeAndWait(host, [&](Value &token) {
    auto allocate = [&](Type element, const Expr &size) {
      std::optional<int64_t> known = size.getConstant();
      auto alloc = gpu::AllocOp::create(
          host, MemRefType::get(known.value_or(ShapedType::kDynamic), element),
          token.getType(), token, known ? Values() : Values{host.write(size)},
          ValueRange());
      token = alloc.getAsyncToken();
      return alloc.getMemref();
    };
    for (Type element : root.op->getResultTypes()) {
      results.push_back(allocate(element, 1));
      if (plan[root].reduction.finalJoin)
        partials.push_back(allocate(element, blocks.count));
    }
  });
}

void ResultTransfer::store(IndexBuilder &kernel, ValueRange values) const {
  if (values.empty())
    return;
  Contributors writers = blocks;
  for (unsigned dim : llvm::seq(3u))
    if (!plan.block[dim].size.is(1))
      writers.zeros.push_back(Expr::hardware(Expr::Kind::ThreadId, dim));
  kernel.writeIf(writeTest(kernel, writers), [&] {
    storeAll(kernel, values, partials.empty() ? results : partials,
             blocks.number);
  });
}

gpu::LaunchOp ResultTransfer::writeFinalLaunch() {
  if (partials.empty())
    return {};
  JoinPlan join = *plan[root].reduction.finalJoin;
  LaunchSizes block;
  block[0].size = join.size;
  gpu::LaunchOp launch = writeEmptyLaunch(host, {}, block);
  Values scratch;
  for (Type element : join.getSlotTypes(root.op))
    scratch.push_back(launch.addWorkgroupAttribution(
        getWorkgroupType(join.slots, element), host.getLoc()));

  IndexBuilder kernel(OpBuilder::atBlockBegin(&launch.getBody().front()),
                      host.getLoc());
  const Expr &id = join.id;
  bool hasSpareThreads = join.threads.count != join.size;
  Values own = loadAll(kernel, partials,
                       hasSpareThreads ? minOf(id, blocks.count - 1) : id);
  if (blocks.count != join.size)
    own = kernel.writeFor(id + join.size, blocks.count, join.size, own,
                          [&](Value next, ValueRange sofar) {
                            return writeCombine(
                                kernel, root, sofar,
                                loadAll(kernel, partials, Expr::of(next)));
                          });
  if (hasSpareThreads && join.hasNeutral)
    own = writeOrNeutral(kernel, root, kernel.isLess(id, blocks.count), own);
  else if (hasSpareThreads)
    join.threads.limits.emplace_back(id, blocks.count);
  Values totals = writeJoin(kernel, root, join, scratch, own);
  kernel.writeIf(kernel.isZero(id),
                 [&] { storeAll(kernel, totals, results, 0); });
  return launch;
}

Values ResultTransfer::fetch() {
  if (results.empty())
    return {};
  Values copies;
  for (Value result : results)
    copies.push_back(
        memref::AllocOp::create(host, cast<MemRefType>(result.getType())));
  writeAndWait(host, [&](Value &token) {
    for (auto [copy, result] : llvm::zip(copies, results))
      token = gpu::MemcpyOp::create(host, token.getType(), token, copy, result)
                  .getAsyncToken();
    for (Value buffer : llvm::concat<Value>(results, partials))
      token = gpu::DeallocOp::create(host, token.getType(), token, buffer)
                  .getAsyncToken();
  });
  Values values = loadAll(host, copies, 0);
  for (Value copy : copies)
    memref::DeallocOp::create(host, copy);
  return values;
}
