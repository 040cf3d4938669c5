//===- Exports.cpp - The forms in which a library offers a function -------===//

#include "core/analysis/facts/Buffers.h"
#include "core/base/ir/Builders.h"
#include "core/compile/codegen/Rewrites.h"
#include "core/compile/host/CInterface.h"
#include "core/compile/host/CNames.h"
#include "core/compile/host/Footprints.h"
#include "core/compile/host/HostCopies.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Interfaces/AlignmentAttrInterface.h"

using namespace loopmap;

static bool isOffered(func::FuncOp function) {
  return function.isPublic() && !function.isExternal();
}

static std::string claimParameter(CScope &scope, StringRef name, Type type) {
  auto memref = dyn_cast<MemRefType>(type);
  SmallVector<std::string> suffixes =
      memref ? listDynamicParts(memref) : SmallVector<std::string>();
  suffixes.emplace_back();
  return scope.claim(name, suffixes);
}

/// The allocations of `block` that `result` is, under any casts. A branch may
/// give one of its own on each side. Empty if it may be anything else.
static SmallVector<memref::AllocOp> findReturnedAllocations(Value result,
                                                            Block *block) {
  while (auto cast = result.getDefiningOp<memref::CastOp>())
    result = cast.getSource();
  if (result.getParentBlock() != block)
    return {};
  if (auto allocation = result.getDefiningOp<memref::AllocOp>())
    return {allocation};
  SmallVector<memref::AllocOp> all;
  if (auto branch = result.getDefiningOp<scf::IfOp>())
    for (scf::YieldOp side : {branch.thenYield(), branch.elseYield()}) {
      SmallVector<memref::AllocOp> own = findReturnedAllocations(
          side.getOperand(cast<OpResult>(result).getResultNumber()),
          side->getBlock());
      if (own.empty())
        return {};
      all.append(own);
    }
  return all;
}

static bool needsOnlyElementAlignment(Value buffer) {
  return getNeededAlignment(buffer) <= getAlignmentInBytes(buffer.getType());
}

void loopmap::forgetResultAlignments(ModuleOp module) {
  for (auto function :
       llvm::make_filter_range(module.getOps<func::FuncOp>(), isOffered))
    for (func::ReturnOp exit : function.getOps<func::ReturnOp>())
      for (Value result : exit.getOperands())
        for (memref::AllocOp allocation :
             findReturnedAllocations(result, exit->getBlock()))
          if (allocation.getAlignment() &&
              needsOnlyElementAlignment(allocation))
            allocation.removeAlignmentAttr();
}

/// The alignment that the views of `argument` and the ops on them state, if it
/// is more than its element's. Otherwise 0.
static int64_t findStatedAlignment(Value argument, ProgramFacts &program) {
  auto type = dyn_cast<MemRefType>(argument.getType());
  if (!type || !type.getLayout().isIdentity())
    return 0;
  int64_t stated = 0;
  SetVector<Value> views = findDerivedMemrefs(argument, program);
  SmallVector<Operation *> users;
  for (size_t next = 0; next < views.size(); ++next) {
    Value view = views[next];
    stated = std::max(stated, getAlignmentInBytes(view.getType()));
    for (OpOperand &use : view.getUses()) {
      users.push_back(use.getOwner());
      auto launch = dyn_cast<gpu::LaunchFuncOp>(use.getOwner());
      if (auto kernel = dyn_cast_if_present<FunctionOpInterface>(
              launch ? program.resolve(launch) : nullptr);
          kernel && !kernel.isExternal())
        views.insert_range(findDerivedMemrefs(
            kernel.getArgument(
                use.getOperandNumber() -
                launch.getKernelOperands().getBeginOperandIndex()),
            program));
    }
  }
  for (Operation *user : users) {
    if (auto assumption = dyn_cast<memref::AssumeAlignmentOp>(user))
      stated = std::max<int64_t>(stated, assumption.getAlignment());
    else if (auto access = dyn_cast<AlignmentAttrOpInterface>(user))
      stated = std::max<int64_t>(stated,
                                 access.getMaybeAlign().valueOrOne().value());
    else
      stated = std::max<int64_t>(stated, getGpuOp(user).alignment);
  }
  return stated > getAlignmentInBytes(type) ? stated : 0;
}

static void writeMemcpy(ImplicitLocOpBuilder &builder, Value target,
                        Value source) {
  writeAndWait(builder, [&](Value &token) {
    token =
        gpu::MemcpyOp::create(builder, token.getType(), token, target, source)
            .getAsyncToken();
  });
}

/// Has `exit` leave its operand `index` in `target`, the caller's memory.
static void returnInto(func::ReturnOp exit, unsigned index,
                       BlockArgument target, const std::string &name) {
  Value result = exit.getOperand(index);
  auto function = exit->getParentOfType<func::FuncOp>();
  ImplicitLocOpBuilder builder(exit.getLoc(), exit);
  auto assertSizes = [&](function_ref<Value(unsigned)> getSize) {
    for (auto [dim, size] :
         llvm::enumerate(cast<MemRefType>(target.getType()).getShape())) {
      if (ShapedType::isStatic(size))
        continue;
      Value wanted = getSize(dim);
      cf::AssertOp::create(
          builder,
          arith::CmpIOp::create(
              builder, arith::CmpIPredicate::eq, wanted,
              memref::DimOp::create(builder, target, int64_t(dim))),
          llvm::formatv("{0}_size{1} is not the size of the result", name, dim)
              .str());
    }
  };
  auto mayGiveWay = [&](memref::AllocOp allocation) {
    return allocation.getType() == target.getType() &&
           (needsOnlyElementAlignment(allocation) ||
            (function->hasAttr(onTensorsAttrName) &&
             getNeededAlignment(allocation.getResult()) <= 16));
  };
  SmallVector<memref::AllocOp> allocations =
      findReturnedAllocations(result, exit->getBlock());
  if (allocations.empty() || !function.getBody().hasOneBlock() ||
      !llvm::all_of(allocations, mayGiveWay)) {
    assertSizes([&](unsigned dim) -> Value {
      return memref::DimOp::create(builder, result, int64_t(dim));
    });
    if (llvm::all_of(findOrigins(result), [](Value origin) {
          return origin.getDefiningOp<gpu::AllocOp>();
        }))
      return writeMemcpy(builder, target, result);
    return writeCopyLoops(builder, result, target);
  }
  function.setArgAttr(target.getArgNumber(), outputAttrName,
                      builder.getUnitAttr());
  for (memref::AllocOp allocation : allocations) {
    builder.setInsertionPoint(allocation);
    assertSizes([&](unsigned dim) -> Value {
      return allocation
          .getDynamicSizes()[allocation.getType().getDynamicDimIndex(dim)];
    });
    allocation.replaceAllUsesWith(target);
    allocation.erase();
  }
}

static void moveResultsToArguments(Export &exported, CScope &scope) {
  func::FuncOp function = exported.onHost;
  SmallVector<func::ReturnOp> exits(function.getOps<func::ReturnOp>());
  llvm::BitVector moved(function.getNumResults());
  for (auto [index, type] :
       llvm::enumerate(llvm::to_vector(function.getResultTypes()))) {
    std::string stem =
        moved.size() == 1 ? "result" : "result" + std::to_string(index);
    auto memref = dyn_cast<MemRefType>(type);
    if (!memref) {
      exported.scalarResults.push_back({scope.claim(stem), type});
      continue;
    }
    moved.set(index);
    Type dense = MemRefType::get(memref.getShape(), memref.getElementType());
    std::string name = claimParameter(scope, stem, dense);
    exported.parameters.push_back({name, dense, /*isWritten=*/true});
    (void)function.insertArgument(
        function.getNumArguments(), dense, {},
        NameLoc::get(StringAttr::get(function.getContext(), name)));
    for (func::ReturnOp exit : exits)
      returnInto(exit, index, function.getArguments().back(), name);
  }
  for (func::ReturnOp exit : exits)
    exit->eraseOperands(moved);
  (void)function.eraseResults(moved);
}

/// The function then works on a temporary of the host's, like any other.
static void stageArgument(func::FuncOp function, BlockArgument argument,
                          bool isWritten) {
  auto builder =
      ImplicitLocOpBuilder::atBlockBegin(function.getLoc(), &function.front());
  auto type = cast<MemRefType>(argument.getType());
  auto staged = memref::AllocOp::create(
      builder, memref::getMixedSizes(builder, builder.getLoc(), argument),
      type.getElementType(), type.getMemorySpace());
  Value view = builder.createOrFold<memref::CastOp>(type, staged);
  argument.replaceUsesWithIf(view, [&](OpOperand &use) {
    return use.getOwner()->getBlock() != staged->getBlock() ||
           staged->isBeforeInBlock(use.getOwner());
  });
  writeMemcpy(builder, view, argument);
  for (func::ReturnOp exit : function.getOps<func::ReturnOp>()) {
    builder.setInsertionPoint(exit);
    if (isWritten)
      writeMemcpy(builder, argument, view);
  }
}

static void addDeviceForm(Export &exported, SymbolTable &symbols,
                          ProgramFacts &program, UseFinder &uses) {
  OwningOpRef<func::FuncOp> function = exported.onHost.clone();
  DenseSet<Value> touchedByHost;
  uses.forEachUse(exported.onHost,
                  [&](Operation *user, Value memref, MemoryUse) {
                    if (!isLaunchOp(user) && !isDeviceCode(user))
                      touchedByHost.insert(memref);
                  });
  UnitAttr unit = UnitAttr::get(function->getContext());
  for (auto [onHost, argument, parameter] :
       llvm::zip(exported.onHost.getArguments(), function->getArguments(),
                 exported.parameters)) {
    auto type = dyn_cast<MemRefType>(argument.getType());
    if (!type)
      continue;
    function->setArgAttr(argument.getArgNumber(), onDeviceAttrName, unit);
    if (!touchedByHost.contains(onHost)) {
      parameter.alignment = findStatedAlignment(onHost, program);
      continue;
    }
    if (!type.getLayout().isIdentity())
      return;
    stageArgument(*function, argument, parameter.isWritten);
    function.get()->setAttr(distinctAttrName, unit);
  }
  symbols.insert(exported.onDevice = function.release());
}

static Export prepareExport(func::FuncOp function, SymbolTable &symbols,
                            ProgramFacts &program, UseFinder &uses,
                            const ValueNames &names) {
  Export exported{.symbol = function.getSymNameAttr(),
                  .onHost = function.clone()};
  // The guard of each form will cover its results too.
  eraseGuard(exported.onHost);
  UnitAttr unit = UnitAttr::get(function.getContext());
  CScope scope(CScope::Kind::Parameters);
  scope.claim("stream");
  for (auto [argument, use] :
       llvm::zip(function.getArguments(), uses.findArgumentUses(function))) {
    std::string name = names(argument).substr(1);
    if (llvm::isDigit(name.front()))
      name = "arg" + std::to_string(argument.getArgNumber());
    exported.parameters.push_back(
        {claimParameter(scope, name, argument.getType()), argument.getType(),
         use.writes});
    if (getSpace(argument.getType()) == Space::Global)
      exported.onHost.setArgAttr(argument.getArgNumber(), onHostAttrName, unit);
  }
  symbols.insert(exported.onHost);
  moveResultsToArguments(exported, scope);
  if (exported.parameters.size() > function.getNumArguments() ||
      holdsOp(function, isLaunchOp))
    exported.onHost->setAttr(distinctAttrName, unit);
  addDeviceForm(exported, symbols, program, uses);
  return exported;
}

/// A function keeps its name if C leaves that free. Otherwise it gets the
/// library's in front: as `exp`, it would take the place of libm's in a
/// program.
static void nameExports(MutableArrayRef<Export> exports,
                        ArrayRef<func::FuncOp> functions, StringRef library) {
  CScope scope(CScope::Kind::File);
  for (StringRef own : {"_last_error", "_time_kernels", "_free_device_memory",
                        "_dlpack_deleter"})
    scope.claim((library + own).str());
  for (StringRef status :
       {"_OK", "_NO_GPU", "_BAD_ARGUMENT", "_OUT_OF_MEMORY", "_DRIVER_ERROR"})
    scope.claim(library.upper() + status.str());
  for (bool keepsName : {true, false})
    for (auto [exported, each] : llvm::zip(exports, functions))
      if (StringRef name = func::FuncOp(each).getName();
          keepsName == (scope.allows(name) && !name.starts_with("loopmap")))
        exported.name =
            scope.claim(keepsName ? name.str() : (library + "_" + name).str(),
                        {"", "_device"});
}

std::vector<Export> loopmap::prepareExports(ModuleOp module, StringRef library,
                                            const ValueNames &names) {
  module.getContext()
      ->loadDialect<arith::ArithDialect, cf::ControlFlowDialect,
                    gpu::GPUDialect, memref::MemRefDialect, scf::SCFDialect>();
  SymbolTable symbols(module);
  ProgramFacts program(module);
  UseFinder uses(program);
  auto offered =
      llvm::filter_to_vector(module.getOps<func::FuncOp>(), isOffered);
  for (func::FuncOp function : module.getOps<func::FuncOp>())
    function.setPrivate();
  std::vector<Export> exports;
  for (func::FuncOp function : offered)
    exports.push_back(prepareExport(function, symbols, program, uses, names));
  nameExports(exports, offered, library);
  // What only its copy replaces needs no kernels of its own.
  SymbolTableCollection tables;
  SymbolUserMap users(tables, module);
  for (func::FuncOp function : offered)
    if (users.useEmpty(function))
      function.erase();
  return exports;
}

/// The layers of a model repeat, and each kernel takes LLVM a tenth of a
/// second.
static void shareRepeatedKernels(const Export &exported) {
  SymbolTableCollection symbols;
  DenseMap<std::pair<DictionaryAttr, int64_t>,
           SmallVector<std::pair<gpu::GPUFuncOp, SymbolRefAttr>>>
      kept;
  SetVector<Operation *> unused;
  for (func::FuncOp function : {exported.onHost, exported.onDevice}) {
    if (!function || !function->hasAttr(onTensorsAttrName))
      continue;
    function.walk([&](gpu::LaunchFuncOp launch) {
      auto kernel = symbols.lookupNearestSymbolFrom<gpu::GPUFuncOp>(
          launch, launch.getKernel());
      // Beside other symbols, equal names may stand for other things.
      if (!kernel || !llvm::hasSingleElement(*kernel->getBlock()))
        return;
      NamedAttrList attributes(kernel->getAttrDictionary());
      attributes.erase(SymbolTable::getSymbolAttrName());
      int64_t size = 0;
      kernel.walk([&](Operation *) { ++size; });
      auto &alike = kept[{attributes.getDictionary(kernel.getContext()), size}];
      auto *same = llvm::find_if(alike, [&](auto &each) {
        return OperationEquivalence::isRegionEquivalentTo(
            &each.first.getBody(), &kernel.getBody(),
            OperationEquivalence::IgnoreLocations);
      });
      if (same == alike.end()) {
        alike.emplace_back(kernel, launch.getKernel());
      } else if (same->first != kernel) {
        launch.setKernelAttr(same->second);
        unused.insert(kernel->getParentOp());
      }
    });
  }
  if (unused.empty())
    return;
  // Another function may launch one that the user wrote.
  SymbolUserMap users(symbols, exported.onHost->getParentOp());
  unused.remove_if(
      [&](Operation *kernels) { return !users.useEmpty(kernels); });
  for (Operation *kernels : unused)
    kernels->erase();
}

void loopmap::shareKernels(ArrayRef<Export> exports) {
  SymbolTableCollection symbols;
  auto findKernel = [&](gpu::LaunchFuncOp launch) {
    return symbols.lookupNearestSymbolFrom<FunctionOpInterface>(
        launch, launch.getKernel());
  };
  SmallVector<Operation *> unused;
  for (const Export &exported : exports) {
    if (!exported.onDevice)
      continue;
    for (auto [first, second] :
         llvm::zip(collectOps<gpu::LaunchFuncOp>(exported.onHost),
                   collectOps<gpu::LaunchFuncOp>(exported.onDevice))) {
      auto launch = cast<gpu::LaunchFuncOp>(second);
      FunctionOpInterface kept = findKernel(cast<gpu::LaunchFuncOp>(first)),
                          same = findKernel(launch);
      if (kept == same || kept.getAllArgAttrs() != same.getAllArgAttrs() ||
          !OperationEquivalence::isRegionEquivalentTo(
              &kept.getFunctionBody(), &same.getFunctionBody(),
              OperationEquivalence::IgnoreLocations))
        continue;
      launch.setKernelAttr(cast<gpu::LaunchFuncOp>(first).getKernel());
      unused.push_back(same->getParentOp());
    }
  }
  for (Operation *kernels : unused)
    kernels->erase();
  llvm::for_each(exports, shareRepeatedKernels);
}
