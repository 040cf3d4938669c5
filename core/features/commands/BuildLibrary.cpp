//===- BuildLibrary.cpp - A document as a shared library ------------------===//

#include "core/features/commands/BuildLibrary.h"
#include "core/analysis/facts/ProgramFacts.h"
#include "core/compile/codegen/KernelModule.h"
#include "core/compile/host/CInterface.h"
#include "core/compile/host/HostCopies.h"
#include "core/compile/host/OverlapGuard.h"
#include "core/compile/host/PythonModule.h"
#include "core/compile/host/SharedLibrary.h"
#include "core/compile/host/TensorMaps.h"
#include "core/compile/lowering/Outline.h"
#include "core/compile/transforms/Draft.h"
#include "core/features/check/CheckDocument.h"
#include "core/features/check/Contained.h"
#include "core/features/commands/ChunkPipeline.h"
#include "core/features/commands/PrintChunk.h"

using namespace loopmap;

namespace {
class LibraryBuilder {
public:
  LibraryBuilder(const ParsedUnit &chunk, const Document &document,
                 const BuildOptions &options, BuiltLibrary &built)
      : chunk(chunk), module(chunk.getModule()), document(document),
        options(options), built(built) {}

  void run();

private:
  /// These return whether there is still no error.
  bool add(std::vector<Finding> findings);
  bool transform(StringRef what, function_ref<LogicalResult()> work) {
    return add(transformChunk(chunk, what, getFirstPlace(chunk), work));
  }
  bool refuse(Operation *op, const Twine &why) {
    return add({{"cannot-lower", Severity::Error,
                 op ? chunk.getNameRange(op) : TextRange(), why.str()}});
  }
  bool checkFunctions();
  void eraseUncallable();
  bool lower();
  bool compileKernels();

  const ParsedUnit &chunk;
  ModuleOp module;
  const Document &document;
  const BuildOptions &options;
  BuiltLibrary &built;
  DenseMap<Location, std::string> argumentNames;
  DenseMap<StringAttr, SizeRelations> sizeRelations;
  std::vector<Export> exports;
  bool passesBarePointers = false;
  std::string ptx;
};
} // namespace

bool LibraryBuilder::add(std::vector<Finding> findings) {
  for (Finding &finding : findings)
    moveToDocument(built.findings.emplace_back(std::move(finding)),
                   chunk.getLayout(), document);
  return !hasError(built.findings);
}

bool LibraryBuilder::checkFunctions() {
  ProgramFacts program(module);
  bool hasPublic = false;
  for (func::FuncOp function : module.getOps<func::FuncOp>()) {
    if (program.needsKernel(function))
      function.setPrivate();
    if (!function.isPublic() || function.isExternal())
      continue;
    hasPublic = true;
    if (std::string problem = checkCTypes(function.getFunctionType());
        !problem.empty())
      refuse(function,
             problem + "; a private function is left out of the library");
    if (llvm::any_of(function.getResultTypes(), llvm::IsaPred<TensorType>))
      function->setAttr(onTensorsAttrName, UnitAttr::get(module.getContext()));
    if (options.writesPython)
      sizeRelations[function.getSymNameAttr()] =
          findSizeRelations(function, program);
    for (Value argument : function.getArguments())
      argumentNames[argument.getLoc()] = chunk.getName(argument);
  }
  // It may be a table of symbols, and then nobody can tell which are used.
  module.walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (op != module && isa<ModuleOp>(op))
      return WalkResult::skip();
    if (op->isRegistered() || op->getNumRegions() == 0)
      return WalkResult::advance();
    refuse(
        op,
        "Loopmap cannot read this op; lower it to MLIR's own dialects first");
    return WalkResult::skip();
  });
  return hasPublic ? add({})
                   : refuse(nullptr, "the outermost module has no public "
                                     "func.func for the library to offer");
}

/// A transform script has done its work, and no call reaches an inner module.
void LibraryBuilder::eraseUncallable() {
  for (Operation &op : llvm::make_early_inc_range(module.getOps())) {
    auto inner = dyn_cast<ModuleOp>(op);
    if (inner && holdsOp(inner, llvm::IsaPred<func::FuncOp>))
      built.notes.emplace_back("the functions of an inner module are left out");
    if (inner || op.getName().getDialectNamespace() == "transform")
      op.erase();
  }
}

bool LibraryBuilder::lower() {
  ValueNames buffers = recordBufferNames(chunk);
  ValueNames names = [&](Value value) {
    std::string name = argumentNames.lookup(value.getLoc());
    return !name.empty()            ? name
           : getStem(value).empty() ? buffers(value)
                                    : getStem(value).str();
  };
  PlanOptions plan = options.plan;
  plan.memory = HostMemory::Copy;
  forgetResultAlignments(module);
  built.left.count(chunk, chunk.getOps(), plan);
  ChunkPipeline pipeline(plan, PipelineStep::Lower);
  pipeline.options.memrefs = MemrefPassing::Pointers;
  pipeline.options.bufferizesAll = true;
  pipeline.bufferNames = names;
  UnitReport report = pipeline.run(chunk);
  built.left.mappedNests += report.scheduledNests;
  if (!add(std::move(report.findings)))
    return false;

  // Each form of a function needs copies of its own.
  eraseUncallable();
  pipeline.options.first = PipelineStep::Copy;
  pipeline.options.last = PipelineStep::Outline;
  return transform("exporting",
                   [&] {
                     sinkTensorMaps(module);
                     exports = prepareExports(module, options.name, names);
                     return guardOverlap(module, names);
                   }) &&
         add(pipeline.run(chunk).findings) && transform("outlining", [&] {
           shareKernels(exports);
           return success();
         });
}

bool LibraryBuilder::compileKernels() {
  OwningOpRef<ModuleOp> kernels = module.clone();
  passesBarePointers = canPassBarePointers(module);
  if (passesBarePointers)
    kernels.get()->setAttr(barePointersAttrName,
                           UnitAttr::get(module.getContext()));
  if (!transform("outlining", [&] {
        return keepOnlyKernels(*kernels, *options.plan.target);
      }))
    return false;
  LoweredDocument lowered;
  bool isCompiled = add(printCode(chunk, *kernels, document,
                                  {.plan = options.plan,
                                   .emit = Emit::Ptx,
                                   .toolkit = options.toolkit,
                                   .limits = options.limits},
                                  getFirstPlace(chunk), lowered));
  ptx = std::move(lowered.text);
  return isCompiled;
}

void LibraryBuilder::run() {
  if (!add(chunk.getObstacles(options.plan.release)) || !chunk.isValid() ||
      !checkFunctions() || !lower() || !compileKernels())
    return;
  for (const Export &exported : exports)
    if (!exported.onDevice)
      built.notes.push_back(exported.name +
                            " has no form for device memory, as the host works "
                            "on a strided buffer in it");
  if (!transform("compiling the host code", [&] {
        keepConstantsOnDevice(module);
        if (failed(replaceWithRuntimeCalls(module, passesBarePointers)))
          return failure();
        writeEntryPoints(module, exports, options.name, ptx);
        if (options.writesPython)
          writeDLPackDeleter(module, options.name);
        return lowerForLibrary(module);
      }))
    return;
  if (llvm::Error error =
          linkLibrary(module, options.fileName, options.linker, options.limits)
              .moveInto(built.bytes)) {
    refuse(nullptr, toString(std::move(error)));
    return;
  }
  built.needs = describeNeeds(built.bytes, ptx);
  built.header = writeHeader(exports, options.name, built.needs);
  if (!options.writesPython)
    return;
  for (const Export &exported : exports)
    if (std::string why = checkPythonTypes(exported); !why.empty())
      built.notes.push_back(exported.name +
                            " is left out of the Python module, as " + why);
  built.pythonModule =
      writePythonModule(exports, sizeRelations, options.name, options.fileName);
}

BuiltLibrary loopmap::buildLibrary(Parser &parser, const Document &document,
                                   const BuildOptions &options) {
  BuiltLibrary built;
  std::vector<TextRange> chunks = document.getChunks();
  if (chunks.size() > 1) {
    built.findings.push_back(
        {"cannot-lower",
         Severity::Error,
         {chunks[1].begin, chunks[1].begin},
         "a library is made of one module, and a second chunk starts here"});
    return built;
  }
  ParsedUnit chunk = parser.parseChunk(document, chunks.front());
  LibraryBuilder(chunk, document, options, built).run();
  return built;
}
