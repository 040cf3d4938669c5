//===- GpuTranslation.cpp - Launches and collective ops -------------------===//

#include "core/analysis/equivalence/Translator.h"

#include "mlir/Dialect/NVGPU/IR/NVGPUDialect.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace loopmap;
using namespace loopmap::equivalence;

namespace {
/// Where each triple starts in `Translator::launchValues`.
enum LaunchValue { BlockIds = 0, ThreadIds = 3, GridSizes = 6, BlockSizes = 9 };
} // namespace

void Translator::emitThreads(ArrayRef<Register> sizes,
                             function_ref<void(ArrayRef<Register>)> writeBody) {
  Register firstOwn = program.registerCount;
  Registers ids = allocate(3);
  size_t start = emit(Code::Threads, sizes, ids);
  llvm::SaveAndRestore inside(isInThreads, true);
  writeBody(ids);
  SetVector<Register> taken;
  for (const Instruction &inner :
       llvm::drop_begin(program.instructions, start + 1))
    for (Register read : inner.in)
      if (read < firstOwn)
        taken.insert(read);
  size_t end = emit(Code::EndThreads);
  program.instructions[start].in.append(taken.begin(), taken.end());
  program.instructions[start].target = end;
}

void Translator::emitLaunch(ArrayRef<Register> sizes,
                            ArrayRef<BlockArgument> shared,
                            ArrayRef<BlockArgument> own,
                            function_ref<void()> writeBody) {
  if (isInThreads)
    stop("a launch stands in a kernel");
  int64_t sharedBytes = 0;
  for (Value buffer : shared) {
    auto type = cast<MemRefType>(buffer.getType());
    auto [scalar, lanes] = getScalars(type.getElementType());
    if (type.hasStaticShape())
      sharedBytes += type.getNumElements() * lanes * getScalarBytes(scalar);
  }
  if (sharedBytes > options.target->maxSharedMemory)
    stop("a launch takes more workgroup memory than the target allows");
  emit(Code::Launch, sizes);
  Registers all(GridSizes);
  all.append(sizes.begin(), sizes.end());
  llvm::SaveAndRestore outer(launchValues, all);
  auto writeThread = [&](ArrayRef<Register> ids) {
    llvm::copy(ids, launchValues.begin() + ThreadIds);
    for (Value buffer : own)
      values[buffer] = emitAllocation(buffer, {});
    writeBody();
  };
  std::function<Registers(int)> writeFrom = [&](int dim) -> Registers {
    if (dim >= 0)
      return emitFor(LoopKind::MappedToBlocks, index(0), sizes[dim], index(1),
                     {}, [&](Register id, ArrayRef<Register>) {
                       launchValues[BlockIds + dim] = id;
                       return writeFrom(dim - 1);
                     });
    for (Value buffer : shared)
      values[buffer] = emitAllocation(buffer, {});
    emitThreads(sizes.drop_front(3), writeThread);
    for (Value buffer : shared)
      emit(Code::Free, getOne(buffer));
    return {};
  };
  writeFrom(2);
}

Register Translator::getLinearThreadId() {
  Register id = launchValues[ThreadIds + 2];
  for (int dim : {1, 0})
    id = compute(Meaning::Add,
                 compute(Meaning::Multiply, id, launchValues[BlockSizes + dim]),
                 launchValues[ThreadIds + dim]);
  return id;
}

bool Translator::translateId(Operation *op) {
  if (launchValues.empty())
    return false;
  auto read = [&](LaunchValue first, auto query) {
    return launchValues[first + int(query.getDimension())];
  };
  Register warpSize = index(options.target->warpSize);
  using Result = std::optional<Register>;
  Result id =
      TypeSwitch<Operation *, Result>(op)
          .Case([&](gpu::BlockIdOp query) { return read(BlockIds, query); })
          .Case([&](gpu::ThreadIdOp query) { return read(ThreadIds, query); })
          .Case([&](gpu::GridDimOp query) { return read(GridSizes, query); })
          .Case([&](gpu::BlockDimOp query) { return read(BlockSizes, query); })
          .Case([&](gpu::GlobalIdOp query) {
            return compute(Meaning::Add, read(ThreadIds, query),
                           compute(Meaning::Multiply, read(BlockIds, query),
                                   read(BlockSizes, query)));
          })
          .Case([&](gpu::LaneIdOp) {
            return compute(Meaning::RemainderU, getLinearThreadId(), warpSize);
          })
          .Case([&](gpu::SubgroupIdOp) {
            return compute(Meaning::DivideU, getLinearThreadId(), warpSize);
          })
          .Case([&](gpu::SubgroupSizeOp) { return warpSize; })
          .Default(std::nullopt);
  if (!id)
    return false;
  // A bound that is false makes the op undefined.
  if (auto bound = op->getAttrOfType<IntegerAttr>("upper_bound"))
    emit(Code::Assert,
         compare(isa<gpu::GridDimOp, gpu::BlockDimOp, gpu::SubgroupSizeOp>(op)
                     ? arith::CmpIPredicate::ule
                     : arith::CmpIPredicate::ult,
                 *id, index(bound.getInt())));
  bind(op->getResults(), *id);
  return true;
}

/// A matrix belongs to a whole warp, so only the first lane holds its elements.
bool Translator::translateWarpMatrix(Operation *op) {
  auto asWarp = [&](function_ref<void()> writeBody) {
    Registers uniform;
    for (Value operand : op->getOperands())
      if (!isa<gpu::MMAMatrixType>(operand.getType()))
        uniform.append(get(operand));
    size_t start = emit(Code::Warp, uniform);
    writeBody();
    size_t end = emit(Code::EndWarp);
    program.instructions[start].target = end;
    return true;
  };
  // The rows are `leadDimension` apart, whatever the memref's own shape.
  auto visitTile = [&](auto access, Value memref, gpu::MMAMatrixType type,
                       function_ref<void(ArrayRef<Register>, size_t)> visit) {
    auto whole = cast<MemRefType>(memref.getType());
    auto [strides, offset] = whole.getStridesAndOffset();
    int64_t lead = access.getLeadDimension().getSExtValue();
    bool isByRows = strides.size() > 1 && strides.end()[-2] == lead;
    if (getScalars(whole.getElementType()).second != 1 ||
        getScalarBytes(whole.getElementType()) !=
            getScalarBytes(type.getElementType()) ||
        (!isByRows && strides.size() != 1))
      return false;
    Registers first = get(ValueRange(access.getIndices()));
    int64_t columns = type.getShape()[1];
    return asWarp([&] {
      for (int64_t element : llvm::seq(type.getShape()[0] * columns)) {
        int64_t row = element / columns, column = element % columns;
        if (access.getTranspose().value_or(false))
          std::swap(row, column);
        Registers at = advance(first, isByRows ? column : row * lead + column);
        if (isByRows)
          at.end()[-2] = compute(Meaning::Add, at.end()[-2], index(row));
        visit(at, element);
      }
    });
  };
  Registers elements;
  bool isKnown =
      TypeSwitch<Operation *, bool>(op)
          .Case([&](gpu::SubgroupMmaLoadMatrixOp read) {
            return visitTile(read, read.getSrcMemref(),
                             cast<gpu::MMAMatrixType>(read.getType()),
                             [&](ArrayRef<Register> at, size_t) {
                               elements.push_back(
                                   load(read.getSrcMemref(), at));
                             });
          })
          .Case([&](gpu::SubgroupMmaStoreMatrixOp write) {
            Registers stored = get(Value(write.getSrc()));
            return visitTile(write, write.getDstMemref(),
                             write.getSrc().getType(),
                             [&](ArrayRef<Register> at, size_t element) {
                               store(stored[element], write.getDstMemref(), at);
                             });
          })
          .Case([&](gpu::SubgroupMmaConstantMatrixOp fill) {
            elements.assign(getScalars(fill.getType()).second,
                            getOne(fill.getValue()));
            return asWarp([] {});
          })
          .Case([&](gpu::SubgroupMmaElementwiseOp each) {
            Type type = getScalars(each.getType()).first;
            bool isSum = each.getOpType() == gpu::MMAElementwiseOp::ADDF;
            if (!isSum && each.getOpType() != gpu::MMAElementwiseOp::MULF)
              return false;
            return op->getNumOperands() == 2 && asWarp([&] {
                     for (auto [a, b] : llvm::zip(get(op->getOperand(0)),
                                                  get(op->getOperand(1))))
                       elements.push_back(
                           compute(isSum ? Meaning::AddF : Meaning::MultiplyF,
                                   type, a, b));
                   });
          })
          .Case([&](gpu::SubgroupMmaComputeOp product) {
            gpu::MMAMatrixType typeA = product.getOpA().getType();
            Type from = typeA.getElementType(),
                 to = getScalars(product.getType()).first;
            // On f32 it rounds to fewer bits.
            if (!(from.isF16() || from.isF64()))
              return false;
            Registers a = get(op->getOperand(0)), b = get(op->getOperand(1));
            elements = get(op->getOperand(2));
            int64_t depth = typeA.getShape()[1], columns = b.size() / depth;
            return asWarp([&] {
              for (Register &factor : llvm::concat<Register>(a, b))
                factor = widen(factor, from, to);
              for (auto [at, sum] : llvm::enumerate(elements))
                for (int64_t k : llvm::seq(depth))
                  sum =
                      multiplyAdd(to,
                                  {a[at / columns * depth + k],
                                   b[k * columns + at % columns], sum},
                                  mayReorder | (from == to ? mayContract : 0));
            });
          })
          .Default(false);
  if (isKnown)
    bind(op->getResults(), elements);
  return isKnown;
}

bool Translator::translateNvgpu(Operation *op) {
  auto giveToken = [&] {
    bind(op->getResults(), index(0));
    return true;
  };
  return TypeSwitch<Operation *, bool>(op)
      .Case([&](nvgpu::DeviceAsyncCopyOp copy) {
        Type type = copy.getDst().getType().getElementType();
        if (!type.isIntOrFloat())
          return false;
        for (int64_t element :
             llvm::seq(copy.getDstElements().getSExtValue())) {
          Registers from =
              advance(get(ValueRange(copy.getSrcIndices())), element);
          Registers to =
              advance(get(ValueRange(copy.getDstIndices())), element);
          auto write = [&](Register value) {
            store(value, copy.getDst(), to, 0, Code::StoreLater);
          };
          auto copyOne = [&] { write(load(copy.getSrc(), from)); };
          if (!copy.getSrcElements())
            copyOne();
          else
            emitIf(compare(arith::CmpIPredicate::slt, index(element),
                           getOne(copy.getSrcElements())),
                   copyOne,
                   [&] { write(constant(builder.getZeroAttr(type))); });
        }
        return giveToken();
      })
      .Case([&](nvgpu::DeviceAsyncCreateGroupOp) {
        emit(Code::Commit);
        return giveToken();
      })
      .Case([&](nvgpu::DeviceAsyncWaitOp wait) {
        emit(Code::Await, {}, {}, wait.getNumGroups().value_or(0));
        return true;
      })
      .Case([&](nvgpu::LdMatrixOp read) {
        Type type = read.getSrcMemref().getType().getElementType();
        unsigned bytes = getScalarBytes(type);
        if (launchValues.empty() || options.target->warpSize != 32 ||
            type != read.getType().getElementType() || bytes > 4 ||
            type.getIntOrFloatBitWidth() != 8 * bytes)
          return false;
        // Each of the first lanes reads a row of 16 bytes.
        Registers row, first = get(ValueRange(read.getIndices()));
        Register lane =
            compute(Meaning::RemainderU, getLinearThreadId(), index(32));
        emitIf(compare(arith::CmpIPredicate::slt, lane,
                       index(8 * int64_t(read.getNumTiles()))),
               [&] {
                 for (unsigned element : llvm::seq(16 / bytes))
                   row.push_back(
                       load(read.getSrcMemref(), advance(first, element)));
               });
        values[read] = allocate(read.getType());
        emit(Code::LoadMatrix, row, values[read], read.getTranspose());
        return true;
      })
      .Case([&](nvgpu::MmaSyncOp product) {
        Type from = product.getMatrixA().getType().getElementType(),
             to = product.getType().getElementType();
        if (launchValues.empty() || options.target->warpSize != 32 ||
            from.isF32())
          return false;
        Registers in = get(op->getOperands().take_front(2));
        for (Register &factor : in)
          factor = widen(factor, from, to);
        in.append(get(op->getOperand(2)));
        values[product] = allocate(product.getType());
        Liberties liberties = mayReorder | (from == to ? mayContract : 0);
        bool isReal = isa<FloatType>(to);
        size_t at =
            emit(Code::MultiplyMatrices, in, values[product],
                 operators.get(isReal ? Meaning::MultiplyF : Meaning::Multiply,
                               to, isReal ? liberties : 0));
        program.instructions[at].id = operators.get(
            isReal ? Meaning::AddF : Meaning::Add, to, isReal ? liberties : 0);
        return true;
      })
      .Default(false);
}

static vector::CombiningKind toCombiningKind(gpu::AllReduceOperation kind) {
  return *vector::symbolizeCombiningKind(gpu::stringifyEnum(kind));
}

bool Translator::translateGpu(Operation *op) {
  auto giveToken = [&] {
    bind(op->getResults(), index(0));
    return true;
  };
  auto reduce = [&](Code code, gpu::AllReduceOperation kind) {
    Type type = getScalars(op->getResult(0).getType()).first;
    Registers results = allocate(op->getResult(0).getType());
    for (auto [in, out] : llvm::zip(get(op->getOperand(0)), results)) {
      size_t at = emit(code, in, out);
      program.instructions[at].id = operators.get(
          *getMeaning(toCombiningKind(kind), type), type, mayReorder);
    }
    bind(op->getResults(), results);
    return !launchValues.empty();
  };
  return TypeSwitch<Operation *, bool>(op)
      .Case([&](gpu::LaunchOp launch) {
        if (launch.hasClusterSize())
          return false;
        Registers sizes = get(
            op->getOperands().slice(launch.getAsyncDependencies().size(), 6));
        emitLaunch(sizes, launch.getWorkgroupAttributions(),
                   launch.getPrivateAttributions(), [&] {
                     bind(launch.getBody().getArguments().take_front(12),
                          launchValues);
                     translateRegion(launch.getBody(), {});
                   });
        return giveToken();
      })
      .Case([&](gpu::LaunchFuncOp call) {
        auto kernel = SymbolTable::lookupNearestSymbolFrom<gpu::GPUFuncOp>(
            op, call.getKernel());
        if (!kernel || call.hasClusterSize() || call.getAsyncObject() ||
            !call.getGridSizeX().getType().isIndex() ||
            !llvm::equal(call.getKernelOperands().getTypes(),
                         kernel.getArgumentTypes()))
          return false;
        Registers sizes =
            get(op->getOperands().slice(call.getAsyncDependencies().size(), 6));
        for (auto [first, known] : {std::pair(0, kernel.getKnownGridSize()),
                                    std::pair(3, kernel.getKnownBlockSize())})
          for (auto [dim, size] :
               llvm::enumerate(known.value_or(ArrayRef<int32_t>())))
            emit(Code::Assert, compare(arith::CmpIPredicate::eq,
                                       sizes[first + dim], index(size)));
        bind(kernel.getArguments().take_front(kernel.getNumArguments()),
             get(ValueRange(call.getKernelOperands())));
        emitLaunch(sizes, kernel.getWorkgroupAttributions(),
                   kernel.getPrivateAttributions(),
                   [&] { translateRegion(kernel.getBody(), {}); });
        return giveToken();
      })
      // Copies were written as loops, and all async work is awaited at once.
      .Case<gpu::WaitOp, gpu::MemcpyOp, gpu::MemsetOp>(
          [&](Operation *) { return giveToken(); })
      .Case([&](gpu::BarrierOp) {
        // Without it more accesses count as a race, so to drop it is safe.
        if (isInThreads)
          emit(Code::Barrier, {}, {},
               op->hasAttr("loopmap.workgroup_only") ||
                   op->hasAttr("address_spaces"));
        return true;
      })
      .Case([&](gpu::ShuffleOp shuffle) {
        Registers in = {getOne(shuffle.getOffset()),
                        getOne(shuffle.getWidth())};
        in.append(get(shuffle.getValue()));
        Registers out = allocate(in.size() - 1);
        emit(Code::Shuffle, in, out, int64_t(shuffle.getMode()));
        bind(op->getResults(), out);
        return !launchValues.empty();
      })
      .Case([&](gpu::AllReduceOp all) {
        return all.getOp() && reduce(Code::ReduceBlock, *all.getOp());
      })
      .Case([&](gpu::SubgroupReduceOp warp) {
        return reduce(Code::ReduceWarp, warp.getOp());
      })
      .Default([&](Operation *) {
        return translateId(op) || translateWarpMatrix(op) || translateNvgpu(op);
      });
}
