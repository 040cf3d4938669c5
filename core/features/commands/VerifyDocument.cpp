//===- VerifyDocument.cpp - From text to verdicts -------------------------===//

#include "core/features/commands/VerifyDocument.h"

#include "core/analysis/facts/ProgramFacts.h"
#include "core/analysis/nest/LoopNest.h"

#include "core/features/check/CheckDocument.h"
#include "core/features/check/Contained.h"
#include "core/features/commands/ChunkPipeline.h"
#include "core/features/commands/CudaDevice.h"
#include "core/features/commands/Launchers.h"
#include "core/features/commands/ProofJob.h"
#include "core/features/commands/PtxStage.h"
#include "core/features/pipeline/Scheduling.h"

using namespace loopmap;

namespace {

/// Names values by where they are written, which survives the lowering.
class NamesByPlace {
public:
  explicit NamesByPlace(const ParsedUnit &unit) : unit(unit) {
    unit.getModule().walk([&](Block *block) {
      llvm::for_each(block->getArguments(), [&](Value value) { add(value); });
      for (Operation &op : *block)
        if (op.getNumResults() && isa<MemRefType>(op.getResult(0).getType()))
          add(op.getResult(0));
    });
  }

  /// `owner` is a parse of the same text.
  std::string find(const ParsedUnit &owner, Value value) const {
    std::optional<TextRange> place = owner.findRange(value.getLoc());
    return place ? names.lookup(place->begin) : "";
  }

private:
  void add(Value value) {
    if (std::optional<TextRange> place = unit.findRange(value.getLoc());
        place && !unit.getName(value).empty())
      names.try_emplace(place->begin, unit.getName(value));
  }

  const ParsedUnit &unit;
  DenseMap<size_t, std::string> names;
};

} // namespace

static void appendErrors(ArrayRef<Finding> findings, const ParsedUnit &unit,
                         const Document &document,
                         std::vector<Finding> &errors) {
  for (Finding finding : findings) {
    moveToDocument(finding, unit.getLayout(), document);
    finding.severity = Severity::Error;
    errors.push_back(std::move(finding));
  }
}

static SmallVector<Operation *> findNamedFunctions(const ParsedUnit &unit,
                                                   StringRef name) {
  SmallVector<Operation *> functions;
  unit.getModule().walk([&](func::FuncOp function) {
    if (function.getSymName() == name)
      functions.push_back(function);
  });
  return functions;
}

/// A kernel is run by its launcher, or by the first function that launches it.
static std::string findFunctionToRun(const ParsedUnit &unit, StringRef name,
                                     ArrayRef<Launcher> launchers) {
  for (const Launcher &launcher : launchers)
    if (SymbolTable::getSymbolName(launcher.kernel) == name)
      return launcher.host ? SymbolTable::getSymbolName(launcher.host).str()
                           : "";
  for (Operation *function : findNamedFunctions(unit, name))
    if (!isDeviceCode(function))
      return name.str();
  ProgramFacts program(unit.getModule());
  for (Operation *op : unit.getOps())
    if (program.isKernel(op) && SymbolTable::getSymbolName(op) == name)
      for (Operation *site : program.getSites(op))
        if (auto host = site ? site->getParentOfType<func::FuncOp>() : nullptr)
          return host.getSymName().str();
  return "";
}

static void compareChunks(const ParsedUnit &loops, TextRange loopsChunk,
                          const ParsedUnit &kernel, TextRange kernelChunk,
                          ArrayRef<Launcher> launchers,
                          const VerifyDocumentOptions &options,
                          VerifiedDocument &verified) {
  NamesByPlace loopsNames(loops);
  std::optional<NamesByPlace> kernelNames;
  if (options.kernels)
    kernelNames.emplace(kernel);
  auto isInKernel = [&](Operation *op) {
    return kernel.getModule()->isAncestor(op);
  };

  VerifyOptions run = options.run;
  run.target = options.plan.target;
  run.isKernelGiven = options.kernels;
  run.reassociates = options.plan.reassociates;
  run.proves = options.proves;
  if (!options.onDevice)
    run.proofJob = &proofJob;
  if (options.onDevice)
    run.job = &cudaVerifyJob;
  else if (options.runsPtx)
    addPtxStage(run, options.plan, options.toolkitRoot);
  run.getName = [&](Value value) {
    if (!isInKernel(value.getParentBlock()->getParentOp()))
      return loopsNames.find(loops, value);
    return (kernelNames ? *kernelNames : loopsNames).find(kernel, value);
  };
  for (VerifyResult &result :
       verifyKernels(loops.getModule(), kernel.getModule(), run)) {
    for (const Launcher &launcher : launchers)
      if (launcher.host &&
          SymbolTable::getSymbolName(launcher.host) == result.function)
        result.function = SymbolTable::getSymbolName(launcher.kernel).str();
    bool inKernel = isInKernel(result.op);
    TextRange range = (inKernel ? kernel : loops)
                          .findRange(result.op->getLoc())
                          .value_or(TextRange());
    size_t base = (inKernel ? kernelChunk : loopsChunk).begin;
    verified.functions.push_back({std::move(result.function),
                                  result.verdict,
                                  std::move(result.message),
                                  std::move(result.inputs),
                                  {base + range.begin, base + range.end},
                                  inKernel && options.kernels,
                                  std::move(result.note),
                                  {},
                                  std::move(result.data),
                                  std::move(result.stages),
                                  std::move(result.skippedPtx),
                                  result.launches,
                                  std::move(result.caveats),
                                  result.isCaller,
                                  result.tests,
                                  result.isTooLarge,
                                  std::move(result.proof)});
    for (const LaunchTime &time : result.times) {
      TextRange place =
          kernel.findRange(time.op->getLoc()).value_or(TextRange());
      verified.functions.back().times.push_back(
          {{kernelChunk.begin + place.begin, kernelChunk.begin + place.end},
           time.figures});
    }
  }
}

/// Gives the errors that keep the kernel's side from running. For a GPU, it
/// leaves kernels in modules of their own, with copies of the host's buffers.
static std::vector<Finding>
lowerKernelSide(const ParsedUnit &kernel, StringRef function,
                const VerifyDocumentOptions &options,
                VerifiedDocument &verified, const Document &document) {
  if (options.kernels && !options.onDevice)
    return {};
  // Only the function and all that it calls need to be lowered.
  SetVector<Operation *> reached(llvm::from_range,
                                 findNamedFunctions(kernel, function));
  reached.insert_range(
      ProgramFacts(kernel.getModule()).findReachable(reached.getArrayRef()));
  SmallVector<Operation *> scope = llvm::to_vector(reached);
  ChunkPipeline pipeline(options.plan, options.onDevice ? PipelineStep::Outline
                                                        : PipelineStep::Copy);
  pipeline.options.first =
      options.kernels ? PipelineStep::Copy : PipelineStep::Schedule;
  pipeline.options.check.lowering = options.with;
  pipeline.options.scrutiny = Scrutiny::Nests;
  pipeline.scope = scope;
  if (options.onDevice) {
    pipeline.options.check.plan.memory = HostMemory::Copy;
    kernel.getModule().walk([&](func::FuncOp each) {
      each->setAttr(toolkitAttrName,
                    StringAttr::get(each.getContext(), options.toolkitRoot));
    });
  }
  UnitReport report = pipeline.run(kernel);
  verified.unmappedNests += report.unmappedNests;
  std::vector<Finding> errors;
  for (Finding &finding : report.findings)
    if (finding.severity == Severity::Error)
      errors.push_back(std::move(finding));
    else if (finding.rule == leftOnCpuRule)
      moveToDocument(verified.findings.emplace_back(finding),
                     kernel.getLayout(), document);
  return errors;
}

VerifiedDocument loopmap::verifyDocument(Parser &parser,
                                         const Document &document,
                                         const VerifyDocumentOptions &options) {
  VerifiedDocument verified;
  const Document &kernels = options.kernels ? *options.kernels : document;
  std::vector<TextRange> chunks = document.getChunks();
  std::vector<TextRange> kernelChunks = kernels.getChunks();
  // A missing chunk lacks every function, and each is then reported.
  kernelChunks.resize(chunks.size());

  for (auto [chunk, kernelChunk] : llvm::zip(chunks, kernelChunks)) {
    ParsedUnit loops = parser.parseChunk(document, chunk);
    if (auto obstacles = loops.getObstacles(options.plan.release);
        !loops.isValid() || !obstacles.empty()) {
      appendErrors(obstacles, loops, document, verified.findings);
      continue;
    }
    std::vector<Launcher> launchers =
        addLaunchers(loops, options.plan, LauncherUse::Running);
    StringRef asked = options.run.function;
    for (const auto &[op, host, obstacle] : launchers)
      if (StringRef symbol = SymbolTable::getSymbolName(op);
          !host && (asked.empty() || asked == symbol))
        verified.functions.push_back(
            {.name = symbol.str(),
             .message = obstacle,
             .range = loops.getLayout().toDocument(loops.getNameRange(op))});
    VerifyDocumentOptions own = options;
    std::string &name = own.run.function;
    if (!asked.empty()) {
      name = findFunctionToRun(loops, asked, launchers);
      if (name.empty())
        continue;
    }

    ParsedUnit kernel = parser.parseChunk(kernels, kernelChunk);
    if (auto obstacles = kernel.getObstacles(options.plan.release);
        !kernel.isValid() || !obstacles.empty()) {
      appendErrors(obstacles, kernel, kernels, verified.kernelFindings);
      continue;
    }
    addLaunchers(kernel, options.plan, LauncherUse::Running);
    if (auto errors =
            lowerKernelSide(kernel, name, options, verified, document);
        !errors.empty()) {
      appendErrors(errors, kernel, kernels,
                   options.kernels ? verified.kernelFindings
                                   : verified.findings);
      continue;
    }
    if (auto crash =
            runContained(loops, "the comparison", getFirstPlace(loops), [&] {
              compareChunks(loops, chunk, kernel, kernelChunk, launchers, own,
                            verified);
            })) {
      kernel.abandon();
      appendErrors(*crash, loops, document, verified.findings);
    }
    if (!verified.functions.empty() &&
        verified.functions.back().verdict == VerifyVerdict::Cancelled)
      break;
  }
  return verified;
}
