//===- Program.cpp - One function, compiled for the CPU -------------------===//

#include "core/run/execute/Program.h"
#include "core/base/ir/NativeCode.h"
#include "core/base/target/Vendor.h"

#include "core/run/execute/LoopSchedule.h"
#include "core/run/execute/PtxLaunches.h"
#include "core/run/execute/ReferenceSoftmax.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/ExecutionEngine/ExecutionEngine.h"
#include "mlir/ExecutionEngine/OptUtils.h"
#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/TargetSelect.h"

using namespace loopmap;
using namespace loopmap::execute;
using llvm::formatv;

static constexpr StringLiteral entryName = "loopmap.entry";

static Fault refuse(Operation *op, const Twine &message) {
  return {VerifyVerdict::CannotRun, op, message.str()};
}

static Fault refuseUnconverted(Operation *op, const Target &target) {
  StringRef dialect = op->getName().getDialectNamespace();
  bool isOfAmd = dialect == "amdgpu" || dialect == "rocdl";
  bool isOfOtherVendor = getVendor(target).runsOnCuda
                             ? isOfAmd
                             : dialect == "nvgpu" || dialect == "nvvm";
  return refuse(
      getOriginal(op),
      "'" + op->getName().getStringRef() + "' " +
          (isOfOtherVendor
               ? "is not for " + target.name + "; give its GPU with --target"
               : Twine("has no form that runs on a CPU")));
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

static std::vector<ProgramResult> addEntry(Emitter &emitter, bool isOnMachine) {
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
    if (isOnMachine && isa<MemRefType>(result.getType()))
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
  Functions functions = getMachineFunctions();
  if (program.device)
    llvm::append_range(functions, program.device->getFunctions());
  program.engine->registerSymbols([&](llvm::orc::MangleAndInterner mangle) {
    llvm::orc::SymbolMap symbols;
    for (auto [name, address] : functions)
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

static void connectToMachine(Emitter &emitter,
                             const CompileSettings &settings) {
  std::vector<LoopSchedule> schedules = chooseSchedules(emitter);
  countWork(emitter, settings.isKernel);
  checkUndefinedValues(emitter);
  markAsyncWork(emitter);
  expandVendorOps(emitter);
  expandCopies(emitter);
  expandMatrixOps(emitter);
  checkMemoryAccesses(emitter, settings.isKernel || settings.isWatched);
  expandAtomics(emitter);
  applySchedules(emitter, schedules);
  if (settings.launchesPtx)
    replaceKernelCalls(emitter);
  replaceGpuOps(emitter);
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
  if (std::optional<Fault> fault = copyWithCallees(function, *module, settings))
    return *fault;
  eraseMemorySpaces(*module);
  erasePointerSpaces(*module);

  Program program{.device = settings.device};
  Emitter emitter(*module, options, settings.isKernel);
  program.results = addEntry(emitter, /*isOnMachine=*/!settings.device);
  defineSoftmaxOps(*module);
  if (failed(lowerToLoops(*module)))
    return refuse(nullptr, firstError);
  if (settings.device)
    expandCopies(emitter);
  else
    connectToMachine(emitter, settings);
  program.sites = std::move(emitter.sites);
  if (failed(lowerToLLVM(*module)))
    return refuse(nullptr, firstError);
  if (Operation *left = findUnconvertedOp(*module))
    return refuseUnconverted(left, *options.target);
  if (llvm::Error error = generateCode(*module, settings.optimize, program)) {
    std::string message = toString(std::move(error));
    return refuse(nullptr, firstError.empty() ? message : firstError);
  }
  return program;
}
