//===- Verify.cpp - Running loops and their kernel, and comparing them ----===//

#include "core/run/execute/Verify.h"

#include "core/run/execute/Device.h"
#include "core/run/execute/Report.h"
#include "core/run/execute/Request.h"

using namespace loopmap;
using namespace loopmap::execute;
using llvm::formatv;

StringRef loopmap::getVerdictName(VerifyVerdict verdict) {
  switch (verdict) {
  case VerifyVerdict::Same:
    return "same";
  case VerifyVerdict::Different:
    return "different";
  case VerifyVerdict::OutOfBounds:
    return "out-of-bounds";
  case VerifyVerdict::DivergentBarrier:
    return "divergent-barrier";
  case VerifyVerdict::IllegalLaunch:
    return "illegal-launch";
  case VerifyVerdict::Crash:
    return "crash";
  case VerifyVerdict::UnsetMemory:
    return "unset-memory";
  case VerifyVerdict::LeftOnHost:
    return "left-on-cpu";
  case VerifyVerdict::DataRace:
    return "data-race";
  case VerifyVerdict::MissingWait:
    return "missing-wait";
  case VerifyVerdict::UseAfterFree:
    return "use-after-free";
  case VerifyVerdict::HostMemory:
    return "host-memory";
  case VerifyVerdict::DeviceError:
    return "device-error";
  case VerifyVerdict::MisalignedAccess:
    return "misaligned-access";
  case VerifyVerdict::UninitializedRead:
    return "uninitialized-read";
  case VerifyVerdict::Deadlock:
    return "deadlock";
  case VerifyVerdict::CannotRun:
    return "cannot-run";
  case VerifyVerdict::BadArgument:
    return "bad-argument";
  case VerifyVerdict::Cancelled:
    return "cancelled";
  }
  llvm_unreachable("unknown verdict");
}

StringRef loopmap::getStageName(VerifyStage stage) {
  static constexpr StringLiteral names[] = {"loops", "launch", "ptx", "gpu"};
  return names[size_t(stage)];
}

StringRef loopmap::getCauseName(SkippedPtx::Cause cause) {
  static constexpr StringLiteral names[] = {"not-asked",    "no-launch",
                                            "not-compiled", "unsupported",
                                            "too-large",    "failed"};
  return names[cause];
}

bool execute::isMappedToGpu(Operation *op) {
  auto mapping = op->getAttrOfType<ArrayAttr>("mapping");
  return mapping && llvm::any_of(mapping, [](Attribute entry) {
           if (auto dim = dyn_cast<gpu::ParallelLoopDimMappingAttr>(entry))
             return dim.getProcessor() != gpu::Processor::Sequential;
           return isa_and_present<gpu::GPUDialect>(entry.getDialect());
         });
}

const ChildJob loopmap::verifyJob = {
    "verify", [](ArrayRef<std::string> inputs, MLIRContext &context,
                 raw_ostream &parent) {
      serveComparison(inputs, context, parent, nullptr);
    }};

static VerifyResult compareInChild(func::FuncOp loops, func::FuncOp kernel,
                                   const VerifyOptions &options,
                                   SymbolTableCollection &symbols) {
  PackedModule packed(symbols, options.getName);
  ChildResult child =
      runInChild(options.job ? *options.job : verifyJob,
                 writeRequest(loops, kernel, options, packed), options.limits);
  VerifyResult result{loops.getSymName().str(), VerifyVerdict::CannotRun,
                      "starting", "", loops};
  readLastReport(child.output, packed, result);

  // What goes wrong in the tools of the last stage leaves the others standing.
  std::string &step =
      result.skippedPtx ? result.skippedPtx->message : result.message;
  switch (child.ending) {
  case ChildResult::Ending::Returned:
    break;
  case ChildResult::Ending::Crashed:
    step = formatv("a crash while {0}: {1}", step, child.cause);
    break;
  case ChildResult::Ending::TimedOut:
    if (result.skippedPtx)
      result.skippedPtx->cause = SkippedPtx::TooLarge;
    else
      result.verdict = VerifyVerdict::CannotRun;
    result.isTooLarge = !result.skippedPtx;
    step = formatv("the time limit of {0} s passed while {1}",
                   options.limits.time.count(), step);
    break;
  case ChildResult::Ending::Cancelled:
    result.verdict = VerifyVerdict::Cancelled;
    result.message = "cancelled";
    break;
  }
  if (result.verdict == VerifyVerdict::Same && result.skippedPtx &&
      result.skippedPtx->cause >= SkippedPtx::Unsupported)
    result.message +=
        "; " +
        result.caveats.emplace_back(
            "the PTX did not run to its end, so its result is not known");
  return result;
}

static EqualityProof proveInChild(func::FuncOp loops, func::FuncOp kernel,
                                  const VerifyOptions &options,
                                  SymbolTableCollection &symbols,
                                  bool &isCancelled) {
  PackedModule packed(symbols, options.getName);
  ChildResult child =
      runInChild(*options.proofJob,
                 writeRequest(loops, kernel, options, packed), options.limits);
  isCancelled = child.ending == ChildResult::Ending::Cancelled;
  VerifyResult result;
  readLastReport(child.output, packed, result);
  if (result.proof)
    return *result.proof;
  return {.obstacle = child.ending == ChildResult::Ending::TimedOut
                          ? formatv("the time limit of {0} s passed",
                                    options.limits.time.count())
                                .str()
                          : "the prover crashed: " + child.cause};
}

/// Tests first, as that finds most faults, and says more of them than a proof
/// that fails. Only a run makes a difference of what a proof suspects.
static VerifyResult testAndProve(func::FuncOp loops, func::FuncOp kernel,
                                 const VerifyOptions &options,
                                 SymbolTableCollection &symbols) {
  VerifyResult result = compareInChild(loops, kernel, options, symbols);
  bool isOpen = result.verdict == VerifyVerdict::Same ||
                result.verdict == VerifyVerdict::CannotRun;
  if (!options.proofJob || !isOpen || !(options.proves || result.isTooLarge))
    return result;
  bool isCancelled = false;
  EqualityProof proof =
      proveInChild(loops, kernel, options, symbols, isCancelled);
  if (isCancelled)
    return {result.function, VerifyVerdict::Cancelled, "cancelled", "", loops};
  if (proof.suspectsDifference && !result.isTooLarge) {
    VerifyOptions own = options;
    own.job = nullptr;
    own.comparesRounding = !options.comparesVersions;
    llvm::append_range(own.arguments, proof.suspects);
    VerifyResult confirmed = compareInChild(loops, kernel, own, symbols);
    // A fault of the loops only shows that those arguments are not valid.
    if (confirmed.verdict < VerifyVerdict::CannotRun &&
        confirmed.verdict != VerifyVerdict::Same && confirmed.hasRunLoops)
      return confirmed;
  }
  if (proof.holds && result.verdict == VerifyVerdict::CannotRun)
    result = {.function = result.function,
              .verdict = VerifyVerdict::Same,
              .op = loops,
              .caveats = {"it was not run: " + result.message}};
  result.proof = std::move(proof);
  return result;
}

static SmallVector<func::FuncOp> getHostFunctions(ModuleOp module) {
  SmallVector<func::FuncOp> functions;
  module.walk([&](func::FuncOp function) {
    if (!function.isExternal() && isa<ModuleOp>(function->getParentOp()))
      functions.push_back(function);
  });
  return functions;
}

static Operation *findFirstOp(Operation *root,
                              function_ref<bool(Operation *)> test) {
  Operation *found = nullptr;
  root->walk<WalkOrder::PreOrder>([&](Operation *op) {
    found = test(op) ? op : nullptr;
    return found ? WalkResult::interrupt() : WalkResult::advance();
  });
  return found;
}

/// `functions`, and all in `module` that call one of them, however indirectly.
static SetVector<Operation *> addCallers(SetVector<Operation *> functions,
                                         ModuleOp module,
                                         SymbolTableCollection &symbols) {
  DenseMap<Operation *, SmallVector<Operation *>> callers;
  for (func::FuncOp function : getHostFunctions(module))
    function.walk([&](Operation *op) {
      // A function whose address is taken counts as called.
      if (isa<func::CallOp, func::ConstantOp>(op))
        op->getAttrDictionary().walk([&](FlatSymbolRefAttr name) {
          callers[symbols.lookupNearestSymbolFrom(function, name)].push_back(
              function);
        });
    });
  for (size_t next = 0; next < functions.size(); ++next)
    functions.insert_range(callers.lookup(functions[next]));
  return functions;
}

/// A caller shows what its callees do with the buffers that they really get.
/// It may be a whole program, so it has less time.
static VerifyResult compareCaller(func::FuncOp loops, func::FuncOp kernel,
                                  VerifyOptions options,
                                  SymbolTableCollection &symbols) {
  options.limits.time =
      std::max(options.limits.time / 6, std::chrono::seconds(1));
  VerifyResult result = testAndProve(loops, kernel, options, symbols);
  // The arguments were meant for its callee.
  if (result.verdict == VerifyVerdict::BadArgument) {
    options.arguments.clear();
    result = testAndProve(loops, kernel, options, symbols);
  }
  return result;
}

std::vector<VerifyResult> loopmap::verifyKernels(ModuleOp loops,
                                                 ModuleOp kernel,
                                                 const VerifyOptions &options) {
  // Nested modules may repeat a name, so namesakes are paired in order.
  llvm::StringMap<SmallVector<func::FuncOp, 1>> namesakes;
  SmallVector<func::FuncOp> kernels = getHostFunctions(kernel);
  for (func::FuncOp function : llvm::reverse(kernels))
    namesakes[function.getSymName()].push_back(function);

  auto isLaunch = llvm::IsaPred<gpu::LaunchOp, gpu::LaunchFuncOp>;
  auto hasKernel = [&](func::FuncOp function) {
    return findFirstOp(function, isMappedToGpu) ||
           findFirstOp(function, isLaunch);
  };
  SmallVector<std::pair<func::FuncOp, func::FuncOp>> pairs;
  SetVector<Operation *> withKernel;
  for (func::FuncOp function : getHostFunctions(loops)) {
    auto &left = namesakes[function.getSymName()];
    func::FuncOp lowered = left.empty() ? nullptr : left.pop_back_val();
    pairs.emplace_back(function, lowered);
    if (findFirstOp(function, isMappedToGpu) ||
        hasKernel(lowered ? lowered : function))
      withKernel.insert(function);
  }
  // Two files of plain loops are compared too.
  if (withKernel.empty() && options.isKernelGiven)
    for (auto [function, lowered] : pairs)
      if (lowered)
        withKernel.insert(function);
  SymbolTableCollection symbols;
  SetVector<Operation *> chosen = addCallers(withKernel, loops, symbols);

  std::vector<VerifyResult> results;
  for (auto [function, lowered] : pairs) {
    std::string name = function.getSymName().str();
    if (options.function.empty() ? !chosen.contains(function)
                                 : options.function != name)
      continue;
    bool isCaller = options.function.empty() && !withKernel.contains(function);
    Operation *mapped = findFirstOp(function, isMappedToGpu);
    if (!lowered)
      results.push_back({name, VerifyVerdict::CannotRun,
                         "the kernel has no function of this name", "",
                         function});
    else if (mapped && !hasKernel(lowered))
      results.push_back({name, VerifyVerdict::LeftOnHost,
                         "the lowering leaves this loop on the CPU", "",
                         mapped});
    else if (isCaller)
      results.push_back(compareCaller(function, lowered, options, symbols));
    else
      results.push_back(testAndProve(function, lowered, options, symbols));
    results.back().isCaller = isCaller;
    if (results.back().verdict == VerifyVerdict::Cancelled)
      break;
  }
  return results;
}
