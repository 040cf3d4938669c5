//===- Ptx.cpp - Kernels as PTX, and what ptxas makes of them -------------===//

#include "core/backend/Ptx.h"

#include "mlir/Conversion/AffineToStandard/AffineToStandard.h"
#include "mlir/Dialect/Affine/Transforms/Passes.h"
#include "mlir/Dialect/GPU/Pipelines/Passes.h"
#include "mlir/Dialect/LLVMIR/Transforms/Passes.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Linalg/Passes.h"
#include "mlir/Pass/PassInstrumentation.h"
#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/GPU/GPUToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/NVVM/NVVMToLLVMIRTranslation.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FileUtilities.h"
#include "llvm/Support/Program.h"
#include "llvm/Support/Regex.h"

using namespace loopmap;
using llvm::createStringError;
using llvm::Expected;

void loopmap::keepOnlyKernels(ModuleOp module) {
  SmallVector<gpu::GPUModuleOp> parts;
  module.walk([&](gpu::GPUModuleOp part) { parts.push_back(part); });
  OwningOpRef<gpu::GPUModuleOp> joined;
  if (!parts.empty()) {
    parts.front()->remove();
    joined = parts.front();
    joined->removeTargetsAttr();
    SymbolTable joinedSymbols(*joined);
    for (gpu::GPUModuleOp part : llvm::drop_begin(parts)) {
      SymbolTable symbols(part);
      auto ops = llvm::to_vector(part.getOps<SymbolOpInterface>());
      for (SymbolOpInterface op : ops)
        if (joinedSymbols.lookup(op.getNameAttr()))
          (void)symbols.renameToUnique(op, {&joinedSymbols});
      for (SymbolOpInterface op : ops) {
        op->remove();
        joinedSymbols.insert(op);
      }
    }
  }
  module.getBody()->clear();
  if (joined)
    module.push_back(joined.release());
}

/// LLVM aborts if the version is older than the chip.
static StringRef getPtxVersion(const Target &target) {
  return llvm::StringSwitch<StringRef>(target.name)
      .Case("sm_100", "+ptx86")
      .Case("sm_120", "+ptx87")
      .Default("+ptx80");
}

namespace {
/// Adds debug scopes between two passes of MLIR's ready-made pipeline.
struct LineMarker : PassInstrumentation {
  void runBeforePass(Pass *pass, Operation *module) override {
    if (pass->getArgument() != "gpu-module-to-binary")
      return;
    PassManager passes(module->getContext());
    passes.addPass(LLVM::createDIScopeForLLVMFuncOpPass(
        {LLVM::DIEmissionKind::DebugDirectivesOnly}));
    // Without them, the PTX only has no lines.
    (void)passes.run(module);
  }
};
} // namespace

static Expected<std::string>
compileKernels(ModuleOp module, const Target &target, PtxLines lines) {
  MLIRContext &context = *module.getContext();
  registerBuiltinDialectTranslation(context);
  registerGPUDialectTranslation(context);
  registerLLVMDialectTranslation(context);
  registerNVVMDialectTranslation(context);
  std::string errors;
  ScopedDiagnosticHandler handler(&context, [&](Diagnostic &diagnostic) {
    if (diagnostic.getSeverity() == DiagnosticSeverity::Error && errors.empty())
      errors = diagnostic.str();
  });

  // A strided copy would become a call into the host's runtime library.
  context.loadDialect<linalg::LinalgDialect>();
  module.walk([](memref::CopyOp copy) {
    if (!llvm::all_of(copy->getOperandTypes(), llvm::IsaPred<MemRefType>))
      return;
    OpBuilder builder(copy);
    linalg::CopyOp::create(builder, copy.getLoc(), copy.getSource(),
                           copy.getTarget());
    copy.erase();
  });

  gpu::GPUToNVVMPipelineOptions options;
  options.cubinChip = target.name.str();
  options.cubinFeatures = getPtxVersion(target).str();
  options.cubinFormat = "isa";
  PassManager passes(&context);
  passes.addPass(createConvertLinalgToLoopsPass());
  passes.addPass(affine::createAffineExpandIndexOpsPass());
  // The pipeline lowers affine loops too late for the scf ones that they give.
  passes.addPass(createLowerAffinePass());
  gpu::buildLowerToNVVMPassPipeline(passes, options);
  if (lines == PtxLines::Mark)
    passes.addInstrumentation(std::make_unique<LineMarker>());
  if (failed(passes.run(module))) {
    if (StringRef(errors).contains("explicitly marked illegal"))
      return createStringError(errors);
    // MLIR blames the cast beside an op that nothing converted.
    module.walk([&](Operation *op) {
      if (!llvm::is_contained({"builtin", "gpu", "llvm", "nvvm"},
                              op->getName().getDialectNamespace()))
        errors =
            ("it has no conversion for '" + op->getName().getStringRef() + "'")
                .str();
    });
    return createStringError(errors);
  }

  std::string ptx;
  module.walk([&](gpu::BinaryOp binary) {
    ptx = cast<gpu::ObjectAttr>(binary.getObjects()[0])
              .getObject()
              .getValue()
              .rtrim('\0');
  });
  return ptx;
}

/// The first libdevice function that `ptx` declares and does not define.
static StringRef findUnresolvedCall(StringRef ptx) {
  for (StringRef line : llvm::split(ptx, '\n'))
    if (line.starts_with(".extern .func") && line.contains("__nv_"))
      return line.substr(line.find("__nv_")).take_while([](char c) {
        return llvm::isAlnum(c) || c == '_';
      });
  return "";
}

Expected<std::string> loopmap::emitPtx(ModuleOp module, const Target &target,
                                       const CudaToolkit &toolkit,
                                       const ChildLimits &limits,
                                       PtxLines lines) {
  if (!target.isNvidia)
    return createStringError("PTX is for NVIDIA targets, and " + target.name +
                             " is not one");
  if (module.getBody()->empty())
    return "";

  constexpr char succeeded = '+', refused = '-';
  ChildResult child = runInChild(
      [&](raw_ostream &parent) {
        // The pipeline has no option for the toolkit.
        setenv("CUDA_ROOT", toolkit.root.c_str(), /*overwrite=*/1);
        Expected<std::string> ptx = compileKernels(module, target, lines);
        parent << (ptx ? succeeded + *ptx
                       : refused + toString(ptx.takeError()));
      },
      limits);
  if (child.ending == ChildResult::Ending::Crashed)
    return createStringError("LLVM cannot compile this to PTX: " + child.cause);
  if (child.ending != ChildResult::Ending::Returned)
    return createStringError("compiling to PTX was stopped before its end");
  StringRef text = child.output;
  if (!text.consume_front(StringRef(&succeeded, 1)))
    return createStringError("MLIR cannot compile this to PTX: " +
                             text.substr(1));

  if (StringRef call = findUnresolvedCall(text); !call.empty())
    return createStringError(
        "the kernel calls " + call +
        (toolkit.root.empty()
             ? ", which needs the CUDA Toolkit's libdevice; install the "
               "toolkit, or set CUDA_HOME to its folder"
             : ", which is not in the libdevice of " + toolkit.root));
  return text.str();
}

void loopmap::appendUnmarkedPtx(StringRef ptx, std::string &text,
                                function_ref<void(TextRange, size_t)> link) {
  // The tables of debug information come last.
  ptx = ptx.take_front(std::min(ptx.find("\t.section"), ptx.find("\t.file")));
  size_t source = 0;
  while (!ptx.empty()) {
    StringRef line;
    std::tie(line, ptx) = ptx.split('\n');
    if (line.starts_with("$L__func_") || line.starts_with("$L__tmp"))
      continue;
    if (StringRef place = line; place.consume_front("\t.loc\t")) {
      if (place.split(' ').second.split(' ').first.getAsInteger(10, source))
        source = 0;
      continue;
    }
    if (line == "}")
      source = 0;
    bool isInstruction = line.size() > 1 && line[0] == '\t' &&
                         (llvm::isAlpha(line[1]) || line[1] == '@');
    if (source != 0 && isInstruction)
      link({text.size() + 1, text.size() + line.size()}, source);
    text += line;
    text += '\n';
  }
}

static llvm::StringMap<KernelResources> parsePtxasLog(StringRef log) {
  llvm::StringMap<KernelResources> kernels;
  StringRef kernel, subject;
  for (StringRef line : llvm::split(log, '\n')) {
    auto readNumber = [&](StringRef unit, int64_t &number) {
      SmallVector<StringRef, 2> groups;
      if (llvm::Regex(("([0-9]+) " + unit).str()).match(line, &groups))
        groups[1].getAsInteger(10, number);
    };
    if (line.contains("Compiling entry function"))
      kernel = line.split('\'').second.split('\'').first;
    // The functions that a kernel calls have their frames listed too.
    if (line.contains("Function properties for "))
      subject = line.rsplit(' ').second.trim();
    if (kernel.empty())
      continue;
    KernelResources &resources = kernels[kernel];
    readNumber("registers", resources.registers);
    readNumber("bytes smem", resources.sharedMemory);
    if (subject == kernel) {
      readNumber("bytes stack frame", resources.stackFrame);
      readNumber("bytes spill stores", resources.spillStores);
      readNumber("bytes spill loads", resources.spillLoads);
    }
  }
  return kernels;
}

Expected<llvm::StringMap<KernelResources>>
loopmap::measurePtx(StringRef ptx, const Target &target,
                    const CudaToolkit &toolkit, const ChildLimits &limits) {
  SmallString<64> input, log;
  std::error_code code =
      llvm::sys::fs::createTemporaryFile("loopmap", "ptx", input);
  llvm::FileRemover inputRemover(input);
  if (!code)
    code = llvm::sys::fs::createTemporaryFile("loopmap", "log", log);
  llvm::FileRemover logRemover(log);
  if (code)
    return createStringError("cannot make a temporary file: " + code.message());
  if (llvm::Error error = llvm::writeToOutput(input, [&](raw_ostream &file) {
        file << ptx;
        return llvm::Error::success();
      }))
    return error;

  std::string failure;
  int status = llvm::sys::ExecuteAndWait(
      toolkit.ptxas,
      {toolkit.ptxas, "-v", "-arch", target.name, "-o", "/dev/null", input},
      std::nullopt, {StringRef(), StringRef(log), StringRef(log)},
      limits.time.count(), /*MemoryLimit=*/0, &failure);
  auto output = llvm::MemoryBuffer::getFile(log);
  StringRef text = output ? (*output)->getBuffer() : "";
  if (status == 0)
    return parsePtxasLog(text);
  for (StringRef line : llvm::split(text, '\n'))
    if (failure.empty() && (line.contains("error") || line.contains("fatal")))
      failure = line.split(" : ").second.trim();
  return createStringError("ptxas failed: " + failure);
}
