//===- InlinedKernel.cpp - Any kernel, with its callees inlined -----------===//

#include "core/analysis/facts/InlinedKernel.h"
#include "core/analysis/facts/DeclaredShape.h"
#include "core/analysis/facts/IndexModel.h"
#include "core/analysis/facts/Inliner.h"
#include "core/analysis/facts/ProgramFacts.h"
#include "core/analysis/facts/Raising.h"
#include "core/analysis/facts/Slice.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace loopmap;

Location InlinedKernel::addOrigin(Origin origin) {
  origins.push_back(origin);
  return OpaqueLoc::get(origins.size() - 1, TypeID::get<InlinedKernel>(),
                        UnknownLoc::get(origin.op->getContext()));
}

std::optional<size_t> InlinedKernel::findOrigin(Location location) const {
  auto tag = dyn_cast<OpaqueLoc>(location);
  return tag ? std::optional(tag.getUnderlyingLocation()) : std::nullopt;
}

void InlinedKernel::addOrigins(const IRMapping &copies,
                               std::optional<size_t> call) {
  for (auto [original, copy] : copies.getOperationMap())
    copy->setLoc(addOrigin({original, {}, call}));
  for (auto [original, copy] : copies.getValueMap())
    if (auto argument = dyn_cast<BlockArgument>(copy); argument)
      argument.setLoc(addOrigin(
          {Value(original).getParentBlock()->getParentOp(), original, call}));
}

Operation *InlinedKernel::getOriginal(Operation *op) const {
  for (; op; op = op->getParentOp())
    if (std::optional<size_t> origin = findOrigin(op->getLoc()))
      return origins[*origin].op;
  return site ? site : getOriginal(root);
}

Value InlinedKernel::getOriginal(Value value) const {
  std::optional<size_t> number = findOrigin(value.getLoc());
  if (!number)
    return {};
  const Origin &origin = origins[*number];
  auto result = dyn_cast<OpResult>(value);
  if (!result || origin.argument)
    return origin.argument;
  return result.getResultNumber() < origin.op->getNumResults()
             ? origin.op->getResult(result.getResultNumber())
             : Value();
}

SmallVector<Operation *> InlinedKernel::getCalls(Operation *op) const {
  SmallVector<Operation *> calls;
  for (std::optional<size_t> at = findOrigin(op->getLoc());
       at && (at = origins[*at].call);)
    calls.push_back(origins[*at].op);
  return calls;
}

std::string InlinedKernel::getName(Value value,
                                   const ValueNames &written) const {
  if (auto alias = aliases.find(value); alias != aliases.end())
    return alias->second;
  if (auto name = dyn_cast<NameLoc>(value.getLoc()))
    return name.getName().str();
  Value original = getOriginal(value);
  return original ? written(original) : "";
}

SmallVector<Value> InlinedKernel::inlineBody(OpBuilder &builder,
                                             Operation *function,
                                             ValueRange arguments,
                                             TypeRange results,
                                             std::optional<size_t> call) {
  SmallVector<Value> passed = hideCopiedArguments(builder, function, arguments);
  for (auto [hidden, given, written] :
       llvm::zip(passed, arguments, function->getRegion(0).getArguments()))
    if (hidden != given)
      hidden.setLoc(addOrigin({function, written, call}));
  return inlineFunction(
      builder, addOrigin({call ? origins[*call].op : function}), function,
      passed, results,
      [&](const IRMapping &copies) { addOrigins(copies, call); });
}

bool InlinedKernel::isNeeded(Operation *root, ProgramFacts &program) {
  return holdsOp(root, [&](Operation *op) {
    return isLoweredOp(op) || findInlinable(op, program);
  });
}

void InlinedKernel::inlineCalls(ProgramFacts &program) {
  // Calls can double the code at each level. Those that stay are unknown ops.
  constexpr size_t maxInlinedOps = 20'000, maxDepth = 32;
  size_t limit = origins.size() + maxInlinedOps;
  for (size_t depth = 0, before = 0;
       depth < maxDepth && before != origins.size(); ++depth) {
    before = origins.size();
    root->walk([&](CallOpInterface call) {
      Operation *callee = findInlinable(getOriginal(call), program);
      auto holdsCall = [&](Operation *op) { return callee->isAncestor(op); };
      if (!callee || origins.size() > limit || holdsCall(getOriginal(call)) ||
          llvm::any_of(getCalls(call), holdsCall))
        return;
      OpBuilder builder(call);
      call->replaceAllUsesWith(inlineBody(builder, callee, call->getOperands(),
                                          call->getResultTypes(),
                                          findOrigin(call.getLoc())));
      call.erase();
    });
  }
  // One thread runs all of a callee's loops.
  root->walk([&](Operation *op) {
    if (isParallelLoop(op) && !getCalls(op).empty())
      op->removeAttr(mappingAttrName);
  });
}

void InlinedKernel::raise(int64_t warpSize) {
  if (warpSize != 0)
    root->setAttr(warpSizeAttrName, Builder(root).getI64IntegerAttr(warpSize));
  auto rename = [&](Value old, Value raised) {
    if (aliases.contains(old))
      aliases.try_emplace(raised, aliases.lookup(old));
  };
  raiseKernel({holder.get(), root,
               [&](Operation *op) { return getOriginal(op); },
               [&](Value old, Value raised) {
                 llvm::replace(passed, old, raised);
                 rename(old, raised);
               },
               rename});
}

InlinedKernel::InlinedKernel(Operation *original, ProgramFacts &program) {
  IRMapping copies;
  holder = sliceAround(original, copies);
  addOrigins(copies, std::nullopt);
  root = copies.lookup(original);
  inlineCalls(program);
  raise(getDeclaredWarpSizes(original).front());
}

/// `call` may be null.
static void keepClusterSize(Operation *launch, gpu::LaunchFuncOp call,
                            Operation *function) {
  SmallVector<int64_t, 3> size;
  for (StringRef name : {"known_cluster_size", "nvvm.cluster_dim"})
    if (auto stated = function->getAttrOfType<DenseI32ArrayAttr>(name))
      size.assign(stated.asArrayRef().begin(), stated.asArrayRef().end());
  if (call && call.hasClusterSize()) {
    auto [x, y, z] = call.getClusterSizeOperandValues();
    size = llvm::map_to_vector<3>(std::array{x, y, z}, [](Value blocks) {
      return getConstantIntValue(blocks).value_or(0);
    });
  }
  if (size.empty())
    return;
  size.resize(3, 1);
  launch->setAttr(clusterSizeAttrName,
                  DenseI64ArrayAttr::get(launch->getContext(), size));
}

/// Makes the launch, and gives the function's arguments.
SmallVector<Value> InlinedKernel::addLaunch(OpBuilder &builder,
                                            FunctionOpInterface function,
                                            const ValueNames &names,
                                            ProgramFacts &program) {
  Location location = addOrigin({function});
  SlicedLaunch sliced = site ? program.sliceSite(site, names) : SlicedLaunch();
  if (gpu::LaunchFuncOp call = sliced.launch) {
    holder = std::move(sliced.function);
    builder.setInsertionPoint(call);
    std::optional<SmallVector<Value>> unpacked = unpackKernelOperands(
        builder, call.getKernelOperands(), function.getArgumentTypes());
    SmallVector<Value> arguments =
        unpacked ? *unpacked
                 : createUnknownOp(builder, function.getArgumentTypes())
                       ->getResults();
    root = gpu::LaunchOp::create(
        builder, location, call.getGridSizeX(), call.getGridSizeY(),
        call.getGridSizeZ(), call.getBlockSizeX(), call.getBlockSizeY(),
        call.getBlockSizeZ(), call.getDynamicSharedMemorySize());
    keepClusterSize(root, call, function);
    call.erase();
    return arguments;
  }

  site = nullptr;
  auto host = func::FuncOp::create(
      builder.getUnknownLoc(), "host",
      builder.getFunctionType(function.getArgumentTypes(), {}));
  holder = host.getOperation();
  builder.setInsertionPointToEnd(host.addEntryBlock());
  Value size = createUnknownOp(builder, builder.getIndexType())->getResult(0);
  Value bytes = createUnknownOp(builder, builder.getI32Type())->getResult(0);
  aliases[bytes] = "the dynamic shared memory's size";
  root = gpu::LaunchOp::create(builder, location, size, size, size, size, size,
                               size, bytes);
  keepClusterSize(root, nullptr, function);
  func::ReturnOp::create(builder, location);
  return SmallVector<Value>(host.getArguments());
}

void InlinedKernel::setShape(Operation *function, const PlanOptions &options) {
  PartialShape shape = site ? getKnownShape(function)
                            : getDeclaredShape(function, root, options);
  std::array<bool, 6> isMeant = findMeantDims(root);
  ImplicitLocOpBuilder builder(UnknownLoc::get(root->getContext()), root);
  for (auto [id, size] : llvm::enumerate(shape)) {
    OpOperand &operand = root->getOpOperand(id);
    if (site && (!size || getConstantIntValue(operand.get())))
      continue;
    if (size) {
      operand.set(arith::ConstantIndexOp::create(builder, *size));
      continue;
    }
    // The proofs hold for every legal value of such a size. Along a dimension
    // that the kernel ignores, it is taken to be 1.
    isOpen = true;
    isGridOpen |= id < 3;
    auto dim = gpu::Dimension(id % 3);
    std::string name =
        (id < 3 ? "gridDim." : "blockDim.") + stringifyEnum(dim).str();
    operand.set(id < 3 ? gpu::GridDimOp::create(builder, dim).getResult()
                       : gpu::BlockDimOp::create(builder, dim).getResult());
    aliases[operand.get()] = name;
    if (!isMeant[id])
      operand.get().getDefiningOp()->setAttr("upper_bound",
                                             builder.getIndexAttr(1));
  }
}

InlinedKernel::InlinedKernel(Operation *op, Operation *site, int64_t warpSize,
                             const PlanOptions &options,
                             const ValueNames &names, ProgramFacts &program)
    : site(site) {
  op->getContext()
      ->loadDialect<arith::ArithDialect, func::FuncDialect, gpu::GPUDialect,
                    scf::SCFDialect>();
  auto function = cast<FunctionOpInterface>(op);
  OpBuilder builder(op->getContext());
  SmallVector<Value> arguments = addLaunch(builder, function, names, program);
  passed = arguments;
  auto launch = cast<gpu::LaunchOp>(root);
  if (auto kernel = dyn_cast<gpu::GPUFuncOp>(op)) {
    for (Value buffer : kernel.getWorkgroupAttributions())
      arguments.push_back(launch.addWorkgroupAttribution(
          buffer.getType(), addOrigin({op, buffer})));
    for (Value buffer : kernel.getPrivateAttributions())
      arguments.push_back(launch.addPrivateAttribution(
          buffer.getType(), addOrigin({op, buffer})));
  }
  for (auto [argument, written] :
       llvm::zip(arguments, function.front().getArguments()))
    aliases.try_emplace(argument, names(written));

  builder.setInsertionPointToEnd(&launch.getBody().front());
  builder.setInsertionPoint(
      gpu::TerminatorOp::create(builder, launch.getLoc()));
  inlineBody(builder, op, arguments, {}, std::nullopt);
  inlineCalls(program);
  raise(warpSize);
  setShape(op, options);
}
