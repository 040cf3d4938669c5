//===- Program.cpp - One function, compiled for the CPU -------------------===//

#include "core/execute/Program.h"

#include "core/execute/LoopSchedule.h"

#include "mlir/Conversion/Passes.h"
#include "mlir/Dialect/Affine/Transforms/Passes.h"
#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/Linalg/Passes.h"
#include "mlir/Dialect/MemRef/Transforms/Passes.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/Dialect/Vector/Transforms/Passes.h"
#include "mlir/ExecutionEngine/ExecutionEngine.h"
#include "mlir/ExecutionEngine/OptUtils.h"
#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/TargetSelect.h"

using namespace loopmap;
using namespace loopmap::execute;
using llvm::formatv;

static constexpr StringLiteral entryName = "loopmap.entry";

static Fault refuse(Operation *op, const Twine &message) {
  return {VerifyVerdict::CannotRun, op, message.str()};
}

/// The CPU has one address space.
static void eraseMemorySpaces(ModuleOp module) {
  AttrTypeReplacer replacer;
  replacer.addReplacement([](MemRefType type) -> Type {
    return MemRefType::Builder(type).setMemorySpace(nullptr);
  });
  replacer.addReplacement([](UnrankedMemRefType type) -> Type {
    return UnrankedMemRefType::get(type.getElementType(), nullptr);
  });
  replacer.recursivelyReplaceElementsIn(module, /*replaceAttrs=*/true,
                                        /*replaceLocs=*/false,
                                        /*replaceTypes=*/true);
  module.walk([](memref::MemorySpaceCastOp cast) {
    cast.replaceAllUsesWith(cast.getSource());
    cast.erase();
  });
}

/// Gives each writable global its first value, and returns the globals.
static SmallVector<memref::GetGlobalOp> resetGlobals(Emitter &emitter) {
  SmallVector<memref::GetGlobalOp> globals;
  for (auto global :
       llvm::to_vector(emitter.module.getOps<memref::GlobalOp>())) {
    MemRefType type = global.getType();
    if (global.getConstant() ||
        isInWorkgroupSpace(
            cast<memref::GlobalOp>(getOriginal(global)).getType()))
      continue;
    if (global.isExternal())
      global.setInitialValueAttr(emitter.getUnitAttr());
    memref::GlobalOp pristine = global.clone();
    pristine.setSymName(("loopmap.first." + global.getSymName()).str());
    emitter.module.push_back(pristine);
    globals.push_back(
        memref::GetGlobalOp::create(emitter, type, global.getSymName()));
    memref::CopyOp::create(
        emitter,
        memref::GetGlobalOp::create(emitter, type, pristine.getSymName()),
        globals.back());
  }
  return globals;
}

static std::vector<ProgramResult> addEntry(Emitter &emitter) {
  auto function = cast<func::FuncOp>(emitter.module.getBody()->front());
  Type pointer = emitter.getPointerType();
  func::FuncOp entry = emitter.addFunction(entryName, pointer);
  emitter.setInsertionPointToEnd(&entry.front());
  int32_t slot = 0;
  auto getNextSlot = [&] {
    return emitter.load(pointer,
                        LLVM::GEPOp::create(emitter, pointer, pointer,
                                            entry.getArgument(0),
                                            ArrayRef<LLVM::GEPArg>{slot++}));
  };

  SmallVector<memref::GetGlobalOp> globals = resetGlobals(emitter);
  SmallVector<Value> arguments;
  for (Type type : function.getArgumentTypes())
    arguments.push_back(emitter.load(type, getNextSlot()));
  std::vector<ProgramResult> results;
  for (OpResult result :
       func::CallOp::create(emitter, function, arguments).getResults()) {
    emitter.store(result, getNextSlot());
    if (isa<MemRefType>(result.getType()))
      emitter.call("returned", emitter.getData(result));
    if (isa<gpu::AsyncTokenType>(result.getType())) {
      // The caller waits for it.
      emitter.call("depend_on", emitter.castTo(emitter.getIndexType(), result));
      emitter.call("start_work", emitter.addSite(), emitter.getIndexType());
      emitter.call("end_work", emitter.index(0));
    }
    results.push_back(
        {function.getNumResults() == 1
             ? "result"
             : formatv("result#{0}", result.getResultNumber()).str(),
         result.getType()});
  }
  for (memref::GetGlobalOp global : globals) {
    emitter.store(global, getNextSlot());
    results.push_back({("@" + global.getName()).str(), global.getType()});
  }
  func::ReturnOp::create(emitter);
  return results;
}

namespace {

/// Runs only the passes that a module needs: most cost more than the run.
class PassSelection {
public:
  explicit PassSelection(ModuleOp module)
      : module(module), passes(module.getContext()) {
    passes.enableVerifier(false);
    module.walk([&](Operation *op) { names.insert(op->getName()); });
  }

  /// Whether the name of some op starts with one of `prefixes`.
  bool has(ArrayRef<StringRef> prefixes) const {
    return llvm::any_of(names, [&](OperationName name) {
      return llvm::any_of(prefixes, [&](StringRef prefix) {
        return name.getStringRef().starts_with(prefix);
      });
    });
  }
  void add(std::unique_ptr<Pass> pass) { passes.addPass(std::move(pass)); }
  void addForFunctions(std::unique_ptr<Pass> pass) {
    passes.addNestedPass<func::FuncOp>(std::move(pass));
  }
  LogicalResult run() { return passes.run(module); }

private:
  ModuleOp module;
  PassManager passes;
  DenseSet<OperationName> names;
};

} // namespace

/// Leaves scf loops around plain loads and stores.
static LogicalResult lowerToLoops(ModuleOp module) {
  PassSelection passes(module);
  if (passes.has({"vector.mask"}))
    passes.addForFunctions(vector::createLowerVectorMaskPass());
  if (passes.has({"vector.multi_reduction"}))
    passes.addForFunctions(vector::createLowerVectorMultiReductionPass());
  if (passes.has({"linalg."}))
    passes.add(createConvertLinalgToLoopsPass());
  if (passes.has({"affine.linearize_index", "affine.delinearize_index"}))
    passes.add(affine::createAffineExpandIndexOpsPass());
  if (passes.has({"affine.", "linalg."}))
    passes.add(createLowerAffinePass());
  return passes.run();
}

static LogicalResult lowerToLLVM(ModuleOp module) {
  PassSelection passes(module);
  bool hasViews = passes.has(
      {"memref.subview", "memref.expand_shape", "memref.collapse_shape"});
  bool hasTransfers = passes.has({"vector.transfer"});
  if (hasTransfers)
    passes.add(createConvertVectorToSCFPass());
  if (hasViews)
    passes.add(memref::createExpandStridedMetadataPass());
  if (hasViews || hasTransfers)
    passes.add(createLowerAffinePass());
  passes.add(createSCFToControlFlowPass());
  if (passes.has({"complex."})) {
    passes.add(createConvertComplexToStandardPass());
    passes.add(createConvertComplexToLLVMPass());
  }
  if (passes.has({"vector."}))
    passes.add(createConvertVectorToLLVMPass());
  if (passes.has({"math.", "complex."})) {
    passes.add(createConvertMathToLLVMPass());
    passes.add(createConvertMathToLibmPass());
    passes.add(createConvertVectorToLLVMPass());
  }
  if (passes.has({"index."}))
    passes.add(createConvertIndexToLLVMPass());
  passes.add(createFinalizeMemRefToLLVMConversionPass());
  passes.add(createArithToLLVMConversionPass());
  passes.add(createConvertFuncToLLVMPass());
  passes.add(createConvertControlFlowToLLVMPass());
  if (passes.has({"ub.", "vector.", "math."}))
    passes.add(createUBToLLVMConversionPass());
  passes.add(createReconcileUnrealizedCastsPass());
  return passes.run();
}

static std::optional<Fault> findUnconvertedOp(ModuleOp module) {
  Operation *found = nullptr;
  module.walk([&](Operation *op) {
    // A cast that is left only shows that some other op is.
    if (op != module && !isa<LLVM::LLVMDialect>(op->getDialect()) &&
        (!found || isa<UnrealizedConversionCastOp>(found)))
      found = op;
  });
  if (!found)
    return std::nullopt;
  return refuse(getOriginal(found), "'" + found->getName().getStringRef() +
                                        "' has no form that runs on a CPU");
}

/// An alloca inside a loop would take more stack in each iteration.
static void hoistAllocas(llvm::Module &module) {
  for (llvm::Function &function : module)
    for (llvm::Instruction &instruction :
         llvm::make_early_inc_range(llvm::instructions(function)))
      if (auto *alloca = dyn_cast<llvm::AllocaInst>(&instruction);
          alloca && isa<llvm::Constant>(alloca->getArraySize()) &&
          !alloca->getParent()->isEntryBlock())
        alloca->moveBefore(function.getEntryBlock().begin());
}

static llvm::Error generateCode(ModuleOp module, bool optimize,
                                Program &program) {
  llvm::InitializeNativeTarget();
  llvm::InitializeNativeTargetAsmPrinter();
  auto host = llvm::orc::JITTargetMachineBuilder::detectHost();
  if (!host)
    return host.takeError();
  host->setCodeGenOptLevel(optimize ? llvm::CodeGenOptLevel::Less
                                    : llvm::CodeGenOptLevel::None);
  auto cpu = host->createTargetMachine();
  if (!cpu)
    return cpu.takeError();

  auto transform = [&, cpu = cpu->get()](llvm::Module *module) -> llvm::Error {
    hoistAllocas(*module);
    if (!optimize)
      return llvm::Error::success();
    return makeOptimizingTransformer(2, 0, cpu)(module);
  };
  ExecutionEngineOptions options;
  options.transformer = transform;
  options.enableGDBNotificationListener = false;
  options.enablePerfNotificationListener = false;
  auto engine = ExecutionEngine::create(module, options, std::move(*cpu));
  if (!engine)
    return engine.takeError();
  program.engine = std::move(*engine);
  program.engine->registerSymbols([](llvm::orc::MangleAndInterner mangle) {
    llvm::orc::SymbolMap symbols;
    for (auto [name, address] : getMachineFunctions())
      symbols[mangle(name)] = {llvm::orc::ExecutorAddr::fromPtr(address),
                               llvm::JITSymbolFlags::Exported};
    return symbols;
  });
  llvm::Expected<void *> entry = program.engine->lookup(entryName);
  if (!entry)
    return entry.takeError();
  program.entry = reinterpret_cast<Routine>(*entry);
  return llvm::Error::success();
}

std::variant<Program, Fault>
execute::compileProgram(func::FuncOp function, const CompileSettings &settings,
                        const VerifyOptions &options) {
  MLIRContext *context = function.getContext();
  context->loadDialect<arith::ArithDialect, cf::ControlFlowDialect,
                       LLVM::LLVMDialect, memref::MemRefDialect,
                       scf::SCFDialect, ub::UBDialect, vector::VectorDialect>();
  registerBuiltinDialectTranslation(*context);
  registerLLVMDialectTranslation(*context);
  std::string firstError;
  ScopedDiagnosticHandler handler(context, [&](Diagnostic &diagnostic) {
    if (diagnostic.getSeverity() == DiagnosticSeverity::Error &&
        firstError.empty())
      firstError = diagnostic.str();
  });

  OwningOpRef<ModuleOp> module = ModuleOp::create(UnknownLoc::get(context));
  if (std::optional<Fault> fault = copyWithCallees(function, *module))
    return *fault;
  eraseMemorySpaces(*module);

  Program program;
  Emitter emitter(*module, options);
  program.results = addEntry(emitter);
  if (failed(lowerToLoops(*module)))
    return refuse(nullptr, firstError);
  std::vector<LoopSchedule> schedules = chooseSchedules(emitter);
  markAsyncWork(emitter);
  expandCopies(emitter);
  expandMatrixOps(emitter);
  expandAsyncOps(emitter, settings.isKernel);
  checkMemoryAccesses(emitter, settings.isKernel,
                      settings.isKernel || settings.isWatched);
  expandAtomics(emitter);
  applySchedules(emitter, schedules);
  replaceGpuOps(emitter, settings.isKernel);
  program.sites = std::move(emitter.sites);
  if (failed(lowerToLLVM(*module)))
    return refuse(nullptr, firstError);
  if (std::optional<Fault> fault = findUnconvertedOp(*module))
    return *fault;
  if (llvm::Error error = generateCode(*module, settings.optimize, program)) {
    std::string message = toString(std::move(error));
    return refuse(nullptr, firstError.empty() ? message : firstError);
  }
  return program;
}
