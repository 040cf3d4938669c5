//===- HostCopies.cpp - Gives kernels copies of the host's buffers --------===//

#include "core/compile/host/HostCopies.h"
#include "core/analysis/facts/Buffers.h"
#include "core/analysis/facts/MemoryTypes.h"
#include "core/analysis/nest/IndexBuilder.h"
#include "core/analysis/nest/PackedLayout.h"
#include "core/base/ir/Builders.h"
#include "core/base/ir/Tidy.h"
#include "core/compile/host/Footprints.h"
#include "core/compile/host/OverlapGuard.h"
#include "core/compile/host/TensorMaps.h"
#include "core/compile/transforms/Draft.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"

#include <set>

using namespace loopmap;

using Values = IndexBuilder::Values;

void loopmap::gatherGlobals(func::FuncOp function) {
  llvm::MapVector<StringRef, Operation *> firsts;
  function.walk([&](memref::GetGlobalOp use) {
    // A kernel has its own constants.
    if (isWorkgroupMemory(use.getType()) ||
        (isDeviceCode(use) && !needsHostsGlobal(use)))
      return;
    if (auto [first, isNew] = firsts.try_emplace(use.getName(), use); !isNew) {
      use->replaceAllUsesWith(first->second);
      use.erase();
    }
  });
  for (Operation *use : llvm::reverse(llvm::make_second_range(firsts)))
    use->moveBefore(&function.front().front());
}

/// What `origin`, which is no view, may have been in another function, or
/// before it went through memory.
static SmallVector<Value> findEarlierNames(Value origin,
                                           ProgramFacts &program) {
  SmallVector<Value> earlier;
  BufferKind kind = getBufferKind(origin);
  if (kind == BufferKind::Argument)
    for (Operation *call :
         program.getCalls(origin.getParentBlock()->getParentOp()))
      if (isa<func::CallOp>(call))
        earlier.push_back(
            call->getOperand(cast<BlockArgument>(origin).getArgNumber()));
  if (kind != BufferKind::Unknown)
    return earlier;
  auto call = origin.getDefiningOp<func::CallOp>();
  if (auto callee = dyn_cast_if_present<func::FuncOp>(
          call ? program.resolve(call) : nullptr);
      callee && !callee.isExternal()) {
    for (func::ReturnOp exit : callee.getOps<func::ReturnOp>())
      earlier.push_back(
          exit.getOperand(cast<OpResult>(origin).getResultNumber()));
    return earlier;
  }
  auto module = origin.getParentRegion()->getParentOfType<ModuleOp>();
  program.getSight()->walk([&](memref::GetGlobalOp use) {
    if (BufferUses uses = traceUses(use);
        (uses.escapes || uses.isHandedOver) &&
        use->getParentWithTrait<OpTrait::SymbolTable>() == module)
      earlier.push_back(use);
  });
  return earlier;
}

/// The constants that `buffer` may be, here or by the calls in sight. They lie
/// in memory that cannot be written.
static SetVector<Operation *> findConstantsBehind(Value buffer,
                                                  ProgramFacts &program) {
  SetVector<Operation *> constants;
  SetVector<Value> origins(llvm::from_range, findOrigins(buffer));
  for (size_t next = 0; next < origins.size(); ++next) {
    Value origin = origins[next];
    if (isConstantGlobal(origin))
      constants.insert(findGlobal(origin));
    for (Value earlier : findEarlierNames(origin, program))
      origins.insert_range(findOrigins(earlier));
  }
  return constants;
}

namespace {
/// Writes the ops for one buffer. A strided one has only its own elements
/// copied, by way of a staging buffer, since others may lie between them.
class MirrorWriter {
public:
  /// `first` is the first op of the function after its guard.
  MirrorWriter(const Mirror &mirror, Operation *first, const ValueNames &names);

  /// Has the buffer's type.
  Value getCopy() const { return copy; }
  Operation *getAllocation() const { return own.getDefiningOp(); }
  /// Uses the memory of `earlier` whenever both buffers turn out to be one
  /// memref. That is allocated before this one's, and freed no sooner.
  void shareWith(const MirrorWriter &earlier);
  /// Stops the program if the buffers overlap, and do not share their copy.
  void writeCheck(const MirrorWriter &other, Operation *before,
                  const ValueNames &names) const;
  /// Nothing is brought back while the buffer is one of the `constants`.
  void writeTransfer(const Transfer &transfer, ArrayRef<Operation *> constants);
  void writeEnd();

private:
  bool isStrided() const { return !type.getLayout().isIdentity(); }
  bool mayShareWith(const MirrorWriter &other) const;
  /// Gives the elements that the copy spans.
  Expr keepLayout(IndexBuilder &builder);
  void chooseLayout(IndexBuilder &builder);
  Value writeView(ImplicitLocOpBuilder &builder, Value flat,
                  Location name) const {
    return memref::ReinterpretCastOp::create(builder, name, type, flat, offset,
                                             sizes, strides);
  }

  const Mirror &mirror;
  MemRefType type;
  Location place;
  /// What is allocated, what is used, and that as the kernels get it.
  Value own, memory, copy;
  /// The last op that was written for those.
  Operation *last;
  MemRefType memoryType;
  Values dynamicSizes;
  OpFoldResult offset;
  SmallVector<OpFoldResult> sizes, strides;
};
} // namespace

Expr MirrorWriter::keepLayout(IndexBuilder &builder) {
  auto parts = memref::ExtractStridedMetadataOp::create(builder, mirror.buffer);
  strides = parts.getConstifiedMixedStrides();
  Expr below = 0, above = 0;
  for (auto [size, stride] : llvm::zip(sizes, strides)) {
    Expr reach = builder.share(maxOf(Expr::of(size) - 1, 0) * Expr::of(stride));
    below = below - minOf(reach, 0);
    above = above + maxOf(reach, 0);
  }
  offset = parts.getConstifiedMixedOffset();
  // A library's caller may pass a negative stride, and passes no offset.
  if (ShapedType::isDynamic(type.getStridesAndOffset().second))
    offset = builder.write(maxOf(Expr::of(offset), below));
  else if (Value fits = builder.isLess(below, Expr::of(offset) + 1))
    cf::AssertOp::create(
        builder, fits,
        "a negative stride reaches before the start of its buffer");
  return Expr::of(offset) + above + 1;
}

void MirrorWriter::chooseLayout(IndexBuilder &builder) {
  auto [known, knownOffset] = type.getStridesAndOffset();
  bool isOpen =
      ShapedType::isDynamicShape(known) || ShapedType::isDynamic(knownOffset);
  Expr span;
  if (isOpen && mirror.keepsLayout) {
    span = keepLayout(builder);
  } else {
    PackedLayout packed = packLayout(builder, type, sizes);
    offset = packed.offset;
    strides = packed.strides;
    span = packed.elements;
  }
  memoryType = MemRefType::get(
      span.getConstant().value_or(ShapedType::kDynamic), type.getElementType(),
      AffineMap(), type.getMemorySpace());
  dynamicSizes = span.getConstant() ? Values() : Values{builder.write(span)};
}

MirrorWriter::MirrorWriter(const Mirror &mirror, Operation *first,
                           const ValueNames &names)
    : mirror(mirror), type(cast<MemRefType>(mirror.buffer.getType())),
      place(getPlace(mirror.buffer.getLoc())), memoryType(type) {
  Operation *definition = mirror.buffer.getDefiningOp();
  OpBuilder start = OpBuilder::atBlockBegin(mirror.home);
  if (definition && definition->getBlock() == mirror.home)
    start.setInsertionPointAfter(definition);
  else if (first->getBlock() == mirror.home)
    start.setInsertionPoint(first);
  // All that is allocated at one place goes into one chain.
  while (
      start.getInsertionPoint() != mirror.end->getIterator() &&
      isa<memref::GetGlobalOp, arith::ConstantOp>(*start.getInsertionPoint()))
    start.setInsertionPointAfter(&*start.getInsertionPoint());
  IndexBuilder builder(start, place);
  sizes = memref::getMixedSizes(builder, place, mirror.buffer);
  for (auto [dim, size] : llvm::enumerate(sizes))
    if (type.isDynamicDim(dim))
      dynamicSizes.push_back(builder.write(Expr::of(size)));
  if (isStrided())
    chooseLayout(builder);
  std::string name = names(mirror.buffer);
  Location named = nameAfter(StringRef(name).starts_with("%")
                                 ? StringRef(name).substr(1).split('#').first
                                 : "",
                             "_device", place);
  writeAndWait(builder, [&](Value &token) {
    auto alloc =
        gpu::AllocOp::create(builder, named, memoryType, token.getType(), token,
                             dynamicSizes, ValueRange());
    token = alloc.getAsyncToken();
    copy = memory = own = alloc.getMemref();
  });
  if (isStrided())
    copy = writeView(builder, memory, place);
  last = &*std::prev(builder.getInsertionPoint());
}

bool MirrorWriter::mayShareWith(const MirrorWriter &other) const {
  if (!isStrided() && !other.isStrided())
    return memref::CastOp::areCastCompatible(type, other.type);
  return type == other.type && memoryType == other.memoryType &&
         mirror.keepsLayout == other.mirror.keepsLayout;
}

void MirrorWriter::shareWith(const MirrorWriter &earlier) {
  if (!mayShareWith(earlier))
    return;
  ImplicitLocOpBuilder builder(place, last->getNextNode());
  Value isSame =
      writeAreIdentical(builder, place, mirror.buffer, earlier.mirror.buffer);
  // The other's sizes are known to fit this type only once it is chosen.
  SmallVector<int64_t> shape(memoryType.getShape());
  for (auto [size, other] : llvm::zip(shape, earlier.memoryType.getShape()))
    size = size == other ? size : ShapedType::kDynamic;
  MemRefType common = MemRefType::Builder(memoryType).setShape(shape);
  auto castTo = [&](MemRefType wanted, Value memref) -> Value {
    if (memref.getType() == wanted)
      return memref;
    return memref::CastOp::create(builder, wanted, memref);
  };
  Value others = castTo(common, earlier.memory);
  copy = memory =
      castTo(memoryType, arith::SelectOp::create(builder, isSame, others,
                                                 castTo(common, memory)));
  if (isStrided())
    copy = writeView(builder, memory, place);
  last = copy.getDefiningOp();
}

void MirrorWriter::writeCheck(const MirrorWriter &other, Operation *before,
                              const ValueNames &names) const {
  OpBuilder at(before);
  Value a = mirror.buffer, b = other.mirror.buffer;
  assertApartUnless(at, place, {a, names(a)}, {b, names(b)},
                    type == other.type || mayShareWith(other)
                        ? writeAreIdentical(at, place, memory, other.memory)
                        : Value());
}

void MirrorWriter::writeTransfer(const Transfer &transfer,
                                 ArrayRef<Operation *> constants) {
  ImplicitLocOpBuilder builder(place, transfer.before);
  auto getAddress = [&](Value memref) {
    auto address =
        memref::ExtractAlignedPointerAsIndexOp::create(builder, memref);
    address->setAttr(guardAttrName, builder.getUnitAttr());
    return address;
  };
  Value isWritable;
  for (Operation *op : constants) {
    auto global = cast<memref::GlobalOp>(op);
    Value own = getAddress(mirror.buffer);
    Value differs = arith::CmpIOp::create(
        builder, arith::CmpIPredicate::ne, own,
        getAddress(memref::GetGlobalOp::create(builder, global.getType(),
                                               global.getSymName())));
    isWritable = isWritable
                     ? arith::AndIOp::create(builder, isWritable, differs)
                     : differs;
  }
  if (isWritable)
    builder.setInsertionPoint(
        scf::IfOp::create(builder, isWritable, /*withElseRegion=*/false)
            .thenYield());
  Value host = mirror.buffer, view;
  if (isStrided()) {
    host = memref::AllocOp::create(builder, memoryType, dynamicSizes);
    view = writeView(builder, host, place);
    if (transfer.isUpload)
      writeCopyLoops(builder, mirror.buffer, view);
  }
  writeAndWait(builder, [&](Value &token) {
    token = gpu::MemcpyOp::create(builder, token.getType(), token,
                                  transfer.isUpload ? memory : host,
                                  transfer.isUpload ? host : memory)
                .getAsyncToken();
  });
  if (!isStrided())
    return;
  if (!transfer.isUpload)
    writeCopyLoops(builder, view, mirror.buffer);
  memref::DeallocOp::create(builder, host);
}

void MirrorWriter::writeEnd() {
  ImplicitLocOpBuilder builder(place, mirror.end);
  writeAndWait(builder, [&](Value &token) {
    token = gpu::DeallocOp::create(builder, token.getType(), token, own)
                .getAsyncToken();
  });
}

/// Lets the device's copy stand for a temporary that the host never touches.
static void dropFromHost(Operation *allocation, Value copy) {
  for (Operation *user : llvm::to_vector(allocation->getUsers()))
    if (isa<memref::DeallocOp>(user))
      user->erase();
  allocation->replaceAllUsesWith(ValueRange(copy));
  allocation->erase();
}

/// Two copies of one buffer would miss each other's writes within a launch.
static void shareCopies(func::FuncOp function, ArrayRef<OverlapCheck> checks,
                        MutableArrayRef<MirrorWriter> writers,
                        const ValueNames &names) {
  if (checks.empty())
    return;
  // Copies are numbered here in the order of their allocation.
  DenseMap<Operation *, size_t> numbers;
  function.walk([&](gpu::AllocOp allocation) {
    numbers.try_emplace(allocation, numbers.size());
  });
  std::vector<MirrorWriter *> byNumber(numbers.size());
  for (MirrorWriter &writer : writers)
    byNumber[numbers.at(writer.getAllocation())] = &writer;
  std::vector<std::set<size_t>> earlier(numbers.size());
  for (auto [launch, a, b] : checks) {
    size_t first = numbers.at(writers[a].getAllocation()),
           second = numbers.at(writers[b].getAllocation());
    earlier[std::max(first, second)].insert(std::min(first, second));
  }
  // All that a copy may use must agree, so they may use each other too.
  for (const std::set<size_t> &partners : llvm::reverse(earlier))
    if (!partners.empty())
      earlier[*partners.rbegin()].insert(partners.begin(),
                                         std::prev(partners.end()));
  for (auto [writer, partners] : llvm::zip(byNumber, earlier))
    for (size_t partner : partners)
      writer->shareWith(*byNumber[partner]);
  for (auto [launch, a, b] : checks)
    writers[a].writeCheck(writers[b], launch, names);
}

static LogicalResult copyInFunction(func::FuncOp function,
                                    OverlapGuards &guards,
                                    const ValueNames &names) {
  bool wasGuarded = guards.eraseOldGuard(function);
  gatherGlobals(function);
  TransferPlan plan = planTransfers(function, guards.uses);
  for (const Obstacle &obstacle : plan.obstacles)
    return obstacle.op->emitError(obstacle.message);
  // New ops come to stand before this one, in the order of their writing.
  Operation *first = &function.front().front();
  if (failed(guards.guard(function, wasGuarded || !plan.launches.empty())))
    return failure();

  std::vector<MirrorWriter> writers;
  writers.reserve(plan.mirrors.size());
  for (const Mirror &mirror : plan.mirrors)
    writers.emplace_back(mirror, first, names);
  shareCopies(function, plan.checks, writers, names);
  // What one buffer brings back, another may have to take along.
  for (bool isUpload : {false, true})
    for (auto [mirror, writer] : llvm::zip(plan.mirrors, writers))
      for (const Transfer &transfer : mirror.transfers)
        if (transfer.isUpload == isUpload)
          writer.writeTransfer(
              transfer, isUpload
                            ? ArrayRef<Operation *>()
                            : findConstantsBehind(mirror.buffer, guards.program)
                                  .getArrayRef());
  SmallVector<Value> copies;
  for (MirrorWriter &writer : writers) {
    writer.writeEnd();
    copies.push_back(writer.getCopy());
  }
  redirectLaunches(plan, copies);
  for (auto [mirror, copy] : llvm::zip(plan.mirrors, copies))
    if (mirror.isDeviceOnly)
      dropFromHost(mirror.buffer.getDefiningOp(), copy);
  tidy(function);
  joinStreams(function);
  return success();
}

LogicalResult loopmap::copyToDevice(Operation *root, const ValueNames &names) {
  root->getContext()
      ->loadDialect<arith::ArithDialect, cf::ControlFlowDialect,
                    gpu::GPUDialect, memref::MemRefDialect, scf::SCFDialect>();
  SmallVector<func::FuncOp> hosts;
  root->walk([&](func::FuncOp function) {
    if (!isDeviceCode(function) && holdsOp(function, isLaunchOp))
      hosts.push_back(function);
  });
  sinkTensorMaps(root);
  OverlapGuards guards(root, names);
  bool areCopied = llvm::all_of(hosts, [&](func::FuncOp function) {
    return succeeded(copyInFunction(function, guards, names));
  });
  hoistTensorMaps(root);
  return success(areCopied);
}
