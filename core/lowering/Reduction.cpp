//===- Reduction.cpp - Writes the joining of partial results --------------===//

#include "core/lowering/Reduction.h"
#include "core/facts/Effects.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace loopmap;
using Values = IndexBuilder::Values;

static arith::AtomicRMWKind getReductionKind(Operation *loop, unsigned result) {
  Attribute kind = cast<affine::AffineParallelOp>(loop).getReductions()[result];
  return static_cast<arith::AtomicRMWKind>(cast<IntegerAttr>(kind).getInt());
}

Values loopmap::writeInits(IndexBuilder &builder, const Loop &loop) {
  Values inits;
  for (OpResult result : loop.op->getResults()) {
    unsigned index = result.getResultNumber();
    auto parallel = dyn_cast<scf::ParallelOp>(loop.op);
    inits.push_back(
        parallel
            ? builder.mapping.lookupOrDefault(parallel.getInitVals()[index])
            : arith::getIdentityValue(getReductionKind(loop.op, index),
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
      combined.push_back(arith::getReductionOp(
          getReductionKind(loop.op, index), builder, builder.getLoc(), a, b));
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

Values loopmap::writeTree(IndexBuilder &builder, const Loop &loop,
                          const ReductionPlan &plan, ValueRange scratch,
                          ValueRange partials) {
  const Contributors &threads = plan.threads;
  Value contributes = writeTest(builder, threads);
  Expr number = builder.share(threads.number);
  Expr count = builder.share(threads.count);
  Expr first = builder.share(plan.firstSlot);
  Expr slot = builder.share(first + number);
  builder.writeIf(contributes,
                  [&] { storeAll(builder, partials, scratch, slot); });
  gpu::BarrierOp::create(builder);

  // Each round folds the upper half of the slots onto the lower.
  int64_t rounds = llvm::Log2_64_Ceil(plan.maxWorkers);
  auto writeRound = [&](Value round, ValueRange) {
    Value widest = builder.write(int64_t(1) << (rounds - 1));
    Expr half =
        Expr::of(arith::ShRUIOp::create(builder, widest, round).getResult());
    Value hasPartner = builder.isLess(number, minOf(half, count - half));
    builder.writeIf(builder.both(contributes, hasPartner), [&] {
      Values own = loadAll(builder, scratch, slot);
      Values other = loadAll(builder, scratch, slot + half);
      storeAll(builder, writeCombine(builder, loop, own, other), scratch, slot);
    });
    gpu::BarrierOp::create(builder);
    return Values();
  };
  if (rounds != 0)
    builder.writeFor(0, rounds, 1, {}, writeRound);

  Values results = loadAll(builder, scratch, first);
  if (plan.endsInBarrier)
    gpu::BarrierOp::create(builder);
  return results;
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

/// Runs `step` from a fresh token to a wait: only the async forms of gpu.alloc,
/// gpu.memcpy and gpu.dealloc have a lowering to the runtime.
static void writeAndWait(IndexBuilder &host, function_ref<void(Value &)> step) {
  Value token = gpu::WaitOp::create(host, host.getType<gpu::AsyncTokenType>(),
                                    ValueRange())
                    .getAsyncToken();
  step(token);
  gpu::WaitOp::create(host, Type(), token);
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
      if (plan[root].reduction.finalThreads != 0)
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
  int64_t threadCount = plan[root].reduction.finalThreads;
  LaunchSizes block;
  block[0].size = threadCount;
  gpu::LaunchOp launch = writeEmptyLaunch(host, {}, block);
  Values scratch;
  for (Type element : root.op->getResultTypes())
    scratch.push_back(launch.addWorkgroupAttribution(
        getWorkgroupType(threadCount, element), host.getLoc()));

  IndexBuilder kernel(OpBuilder::atBlockBegin(&launch.getBody().front()),
                      host.getLoc());
  Expr id = Expr::hardware(Expr::Kind::ThreadId, 0);
  Values own = kernel.writeFor(
      id + threadCount, blocks.count, threadCount,
      loadAll(kernel, partials, minOf(id, blocks.count - 1)),
      [&](Value next, ValueRange sofar) {
        return writeCombine(kernel, root, sofar,
                            loadAll(kernel, partials, Expr::of(next)));
      });
  Contributors threads{.count = minOf(blocks.count, threadCount), .number = id};
  Values totals =
      writeTree(kernel, root, {.maxWorkers = threadCount, .threads = threads},
                scratch, own);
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
