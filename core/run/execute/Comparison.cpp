//===- Comparison.cpp - Runs one function and its kernel, in the child ----===//

#include "core/run/execute/Comparison.h"

#include "core/run/execute/PtxLaunches.h"
#include "core/run/execute/Report.h"
#include "core/run/execute/WideSums.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/NVGPU/IR/NVGPUDialect.h"

using namespace loopmap;

using namespace loopmap::execute;
using llvm::formatv;

namespace {
struct Trial {
  RunSettings settings;
  StringRef orderName;
};

} // namespace

/// With more data than this, optimising costs less than it saves.
static constexpr int64_t bytesWorthOptimizing = 1 << 20;

void Comparison::report(VerifyVerdict verdict, const Twine &message,
                        Operation *op) {
  writeReport(parent, {"", verdict, message.str(), inputsText,
                       op ? op : loops.getOperation(), note, times, keptData,
                       stages, skippedPtx, launches, caveats, tests, isTooLarge,
                       !expectedRecord.fault});
}

std::optional<Program> Comparison::compile(func::FuncOp function,
                                           CompileSettings settings) {
  report(VerifyVerdict::CannotRun,
         settings.isKernel ? "compiling the kernel" : "compiling the loops");
  auto compiled = compileProgram(function, settings, options);
  if (auto *fault = std::get_if<Fault>(&compiled)) {
    report(*fault);
    return std::nullopt;
  }
  return std::get<Program>(std::move(compiled));
}

static double getDefaultTolerance(FloatType type) {
  unsigned precision = type.getFPMantissaWidth();
  return precision > 24   ? 1e-9
         : precision > 11 ? 1e-4
         : precision > 8  ? 1e-2
                          : 5e-2;
}

/// A sum that was reordered in a narrow type carries its error into wide ones.
double Comparison::getTolerance(FloatType type) {
  if (options.tolerance)
    return *options.tolerance;
  if (isExact)
    return 0;
  // The error of a sum grows with its terms.
  auto getOwnTolerance = [&](FloatType real) {
    return std::max(
        getDefaultTolerance(real),
        std::ldexp(double(reorderedTerms), -int(real.getFPMantissaWidth())));
  };
  double tolerance = getOwnTolerance(type);
  auto takeIn = [&](Operation *op) {
    for (Type result : op->getResultTypes())
      if (auto narrow = dyn_cast<FloatType>(getElementTypeOrSelf(result)))
        tolerance = std::max(tolerance, getOwnTolerance(narrow));
  };
  loops.walk([&](Operation *op) {
    if (isa<scf::ParallelOp, affine::AffineParallelOp>(op))
      takeIn(op);
  });
  if (!options.reassociates)
    return tolerance;
  // So does a result that is rounded to such a type, and then widened again.
  SmallVector<Operation *> roundings;
  DenseSet<Type> widened;
  loops->getParentOp()->walk([&](Operation *op) {
    if (isa<arith::TruncFOp, arith::AddFOp>(op))
      roundings.push_back(op);
    else if (isa<arith::ExtFOp>(op))
      widened.insert(getElementTypeOrSelf(op->getOperand(0)));
  });
  for (Operation *op : roundings)
    if (widened.contains(getElementTypeOrSelf(op->getResult(0))))
      takeIn(op);
  return tolerance;
}

std::optional<std::string> Comparison::compare(const RunRecord &record,
                                               ArrayRef<Output> outputs) {
  RunNames runs =
      device ? RunNames{"on the CPU", "on the GPU"}
      : stages.back() == VerifyStage::Ptx
          ? RunNames{hasLoops ? "after the loops" : "after the launch",
                     "after the PTX"}
      : hasLoops ? RunNames{"after the loops", "after the kernel"}
                 : RunNames{"in one run", "in another"};
  if (auto difference =
          findDifference(expected, outputs, runs,
                         [&](FloatType type) { return getTolerance(type); }))
    return difference;
  // A GPU prints for itself.
  if (device)
    return std::nullopt;
  auto wanted = expectedRecord.prints, printed = record.prints;
  for (const auto &prints : {wanted, printed})
    for (const std::string &format : llvm::make_first_range(prints))
      if (wanted[format] != printed[format])
        return formatv(
            "the loops print \"{0}\" {1} times and the kernel {2} times",
            StringRef(format).trim(), wanted[format], printed[format]);
  return std::nullopt;
}

/// A lowering hands the host's buffers to its kernels, as they are.
RunSettings Comparison::watch(RunSettings settings) const {
  settings.watchesAccesses = settings.keepsDeviceApart = true;
  settings.keepsHostApart = !hasLoops && !device && !copiesForLaunches &&
                            request.tensorArguments.none();
  return settings;
}

/// Runs the loops with other garbage. Returns whether that changed the result.
bool Comparison::reportUnsetMemory(const DataSet &data,
                                   const Program &loopsProgram) {
  constexpr uint8_t otherGarbage = 0xc5;
  std::vector<Output> outputs;
  report(VerifyVerdict::CannotRun, "running the loops again");
  RunRecord record = data.run(loopsProgram, *options.target,
                              {Order::Ascending, otherGarbage}, outputs);
  if (!record.fault && !compare(record, outputs))
    return false;
  StringRef message =
      hasLoops ? "what the loops compute depends on memory that they never set"
               : "the result depends on memory that was never set";
  if (std::optional<Program> watched =
          hasLoops ? compile(loops, {.isWatched = true}) : loopsProgram)
    record =
        data.run(*watched, *options.target,
                 {.garbage = otherGarbage, .watchesAccesses = true}, outputs);
  if (record.unsetRead)
    report(*record.unsetRead, "", ", so " + message);
  else
    report(VerifyVerdict::UnsetMemory, message);
  return true;
}

void Comparison::noteCaveats(const RunRecord &record) {
  launches = record.launches;
  launchWork = record.work;
  if (launches == 0)
    caveats.emplace_back("no kernel was launched, so both sides ran as loops");
  if (!hasLoops && !device && !options.isKernelGiven)
    caveats.emplace_back("there are no loops to compare it with");
  if (record.isPartlyWatched)
    caveats.emplace_back(
        "only a part of its many accesses was watched for races");
  if (!givenUp.empty())
    caveats.push_back("gave up " + llvm::join(givenUp, ", and "));
}

void Comparison::reportSuccess() {
  std::string count =
      formatv("{0} {1}", launches, launches == 1 ? "launch" : "launches");
  std::string message =
      device
          ? formatv("on the GPU, the kernel computes what {0} on the CPU ({1})",
                    hasLoops ? "the loops compute" : "it computes", count)
                .str()
          : formatv("{0} ({1}, 3 thread orders)",
                    hasLoops ? "the kernel computes what the loops compute"
                             : "no fault shows, and the result does not vary",
                    count)
                .str();
  for (const std::string &caveat : caveats)
    message += "; " + caveat;
  report(VerifyVerdict::Same, message);
}

/// The last stage, after the launch has passed. It makes the last report.
void Comparison::runPtx(const DataSet &data, const Program &loopsProgram) {
  // The interpreter takes about a twentieth of the time limit for these.
  constexpr uint64_t stepsForEachSecond = 10'000'000;
  auto skip = [&](SkippedPtx skipped) {
    skippedPtx = std::move(skipped);
    reportSuccess();
    skippedPtx.reset();
  };
  if (!compilePtx)
    return skip({SkippedPtx::NotAsked, "it was not asked for"});
  if (launches == 0)
    return skip({SkippedPtx::NoLaunch, "no kernel was launched"});
  if (countOps(kernel, isMappedToGpu) != 0)
    return skip({SkippedPtx::NotCompiled, "a mapped loop is not yet lowered"});

  skip({SkippedPtx::Failed, "compiling it"});
  auto module = kernel->getParentOfType<ModuleOp>();
  PtxRun run{.steps = stepsForEachSecond * options.limits.time.count(),
             .alignsArguments =
                 request.tensorArguments.any() ||
                 asksForAlignment(loops->getParentOfType<ModuleOp>()) ||
                 (options.isKernelGiven && asksForAlignment(module))};
  if (hasOnlyCountedLoops(module))
    run.work = launchWork;
  run.memory.heapLimit = options.target->heapSize;
  llvm::Expected<std::string> text =
      compilePtx(module, *options.target, options.limits);
  if (!text)
    return skip({SkippedPtx::NotCompiled, toString(text.takeError())});
  if (!run.load(*text))
    return skip(*run.skipped);
  auto host = compileProgram(kernel, {.launchesPtx = true}, options);
  if (auto *fault = std::get_if<Fault>(&host))
    return skip({SkippedPtx::Unsupported, fault->message});

  skip({SkippedPtx::Failed, "running it"});
  std::vector<Output> outputs;
  RunRecord record =
      data.run(std::get<Program>(host), *options.target,
               {.garbage = ptx::unwrittenByte, .ptx = &run}, outputs);
  if (run.skipped)
    return skip(*run.skipped);
  stages.push_back(VerifyStage::Ptx);
  if (record.fault)
    return report(*record.fault, "in the PTX, ");
  // The host cannot see the globals of a gpu.module.
  llvm::erase_if(expected, [&](const Output &wanted) {
    return llvm::none_of(outputs, [&](const Output &output) {
      return output.label == wanted.label;
    });
  });
  std::optional<std::string> difference = compare(record, outputs);
  if (!difference)
    reportSuccess();
  else if (!reportUnsetMemory(data, loopsProgram))
    report(VerifyVerdict::Different, *difference);
}

void Comparison::runKernel(const Inputs &inputs, const Program &loopsProgram,
                           const Program &kernelProgram) {
  DataSet data(inputs, options.seed);
  if (options.keepsData)
    keptData = data.keep(expected);
  // As numbers of any type, these bytes are large and of either sign.
  const std::array<Trial, 3> trials{
      {{watch({Order::Ascending, 0x7a}), "ascending"},
       {{Order::Descending, 0xe9}, "descending"},
       {{Order::Shuffled, std::nullopt, options.seed}, "shuffled"}}};
  // Loops may read what they never set, and then so does their lowering.
  bool isWritten = !hasLoops || options.isKernelGiven;
  RunRecord watched;
  std::vector<Output> outputs;
  if (hasLoops)
    stages.push_back(VerifyStage::Launch);
  for (const Trial &trial : trials) {
    std::string order = formatv(" with threads in {0} order", trial.orderName);
    report(VerifyVerdict::Crash, "running the kernel" + order);
    RunRecord record =
        data.run(kernelProgram, *options.target, trial.settings, outputs);
    if (trial.settings.order == Order::Ascending) {
      order.clear();
      watched = record;
    } else {
      order.insert(0, ",");
    }
    if (record.fault)
      return report(*record.fault, "in the kernel, ", order);
    std::optional<std::string> difference = compare(record, outputs);
    if (!difference)
      continue;
    if (watched.race && !hasLoops)
      break;
    if (watched.uninitializedRead && !watched.race && isWritten)
      break;
    if (reportUnsetMemory(data, loopsProgram))
      return;
    if (watched.race)
      note = watched.race->message;
    return report(VerifyVerdict::Different, *difference + order,
                  watched.race ? watched.race->op : nullptr);
  }
  if (watched.race)
    return report(*watched.race, "in the kernel, ");
  if (watched.uninitializedRead && isWritten)
    return report(*watched.uninitializedRead, "in the kernel, ");
  noteCaveats(watched);
  if (runProbes(inputs, loopsProgram, kernelProgram))
    runPtx(data, loopsProgram);
}

bool Comparison::timeLaunches(const DataSet &data, const Program &program) {
  constexpr int timedRuns = 9;
  // For each op: microseconds, and bytes for each of them.
  llvm::MapVector<Operation *, std::array<std::vector<double>, 2>> samples;
  std::vector<Output> outputs;
  for (int run = 0; run < timedRuns; ++run) {
    if (RunRecord record = data.run(program, *options.target, {}, outputs);
        record.fault) {
      report(*record.fault);
      return false;
    }
    for (auto [op, bytes, microseconds] : device->getLaunches()) {
      samples[op][0].push_back(microseconds);
      samples[op][1].push_back(microseconds > 0 ? double(bytes) / microseconds
                                                : 0);
    }
  }
  for (auto &[op, series] : samples) {
    auto &[durations, rates] = series;
    llvm::sort(durations);
    llvm::sort(rates);
    size_t middle = durations.size() / 2;
    times.push_back({op,
                     {durations[middle], durations.front(), durations.back(),
                      rates[middle] / 1000, int64_t(durations.size())}});
  }
  return true;
}

/// The run that is compared also warms up those that are timed.
void Comparison::runOnDevice(const DataSet &data, const Program &loopsProgram) {
  report(VerifyVerdict::CannotRun, "compiling the kernel to PTX");
  if (std::optional<Fault> fault =
          device->prepare(kernel->getParentOfType<ModuleOp>(), *options.target))
    return report(*fault);
  std::optional<Program> program =
      compile(kernel, {.isKernel = true, .device = device});
  if (!program)
    return;
  stages.push_back(VerifyStage::Gpu);
  report(VerifyVerdict::Crash, "running the kernel on the GPU");
  std::vector<Output> outputs;
  RunRecord record = data.run(*program, *options.target, {}, outputs);
  if (record.fault)
    return report(*record.fault);
  if (std::optional<std::string> difference = compare(record, outputs)) {
    if (!reportUnsetMemory(data, loopsProgram))
      report(VerifyVerdict::Different, *difference);
    return;
  }
  if (options.times && !timeLaunches(data, *program))
    return;
  if (record.launches == 0)
    return report(VerifyVerdict::CannotRun,
                  "no kernel was launched, so nothing ran on the GPU");
  noteCaveats(record);
  reportSuccess();
}

/// Makes the run that the others are compared with. Returns whether it ended.
bool Comparison::runFirst(const Inputs &inputs, const Program &program) {
  inputsText = inputs.describe();
  stages = {hasLoops ? VerifyStage::Loops : VerifyStage::Launch};
  report(VerifyVerdict::CannotRun,
         hasLoops ? "running the loops" : "running the kernel");
  // Both sides together run no more than this, even on plain loops.
  constexpr uint64_t iterationsForEachSecond = 50'000'000;
  RunSettings settings{.garbage = loopsGarbage,
                       .mostForecast = iterationsForEachSecond *
                                       options.limits.time.count()};
  expectedRecord = DataSet(inputs, options.seed)
                       .run(program, *options.target,
                            hasLoops ? settings : watch(settings), expected);
  return !expectedRecord.fault;
}

void Comparison::run() {
  report(VerifyVerdict::CannotRun, "bufferizing");
  if (llvm::Error error = request.bufferize())
    return report(VerifyVerdict::CannotRun, toString(std::move(error)));
  if (options.reassociates &&
      countOps(kernel, llvm::IsaPred<nvgpu::MmaSyncOp>) != 0)
    widenNarrowSums(loops->getParentOp());
  llvm::Expected<std::vector<Input>> given = readArguments(loops, options);
  if (!given)
    return report(VerifyVerdict::BadArgument, toString(given.takeError()));
  for (unsigned number : request.tensorArguments.set_bits())
    (*given)[number].isOutput = false;
  std::vector<Inputs> candidates = proposeInputs(loops, *given);
  int64_t bytes = candidates.front().getBytes();
  isTooLarge = bytes > mostInputBytes;
  if (isTooLarge)
    return report(VerifyVerdict::CannotRun,
                  "the arguments take more than 1 GiB");

  hasLoops = request.hasLoops();
  auto isAllocation = llvm::IsaPred<gpu::AllocOp>;
  copiesForLaunches =
      countOps(kernel, isAllocation) > countOps(loops, isAllocation);
  std::optional<Program> loopsProgram =
      compile(loops, {!hasLoops, bytes > bytesWorthOptimizing});
  if (!loopsProgram)
    return;

  StringRef where = hasLoops ? "in the loops, " : "";
  auto isByOwnSize = [](const Fault &fault) {
    return fault.verdict == VerifyVerdict::OutOfBounds ||
           fault.verdict == VerifyVerdict::DivergentBarrier;
  };
  std::optional<Fault> firstFault;
  for (const Inputs &inputs : candidates) {
    if (!runFirst(inputs, *loopsProgram)) {
      // No choice of sizes excuses a fault in the use of memory.
      if (expectedRecord.fault->verdict >= VerifyVerdict::DataRace &&
          expectedRecord.fault->verdict < VerifyVerdict::CannotRun)
        return report(*expectedRecord.fault, where);
      if (!firstFault) {
        firstFault = expectedRecord.fault;
        isTooLarge = expectedRecord.isTooLong;
      }
      givenUp.push_back(formatv(
          "{0} ({1})", inputsText.empty() ? "larger integers" : inputsText,
          getVerdictName(expectedRecord.fault->verdict)));
      if (llvm::count(givenUp, givenUp.back()) > 1)
        givenUp.pop_back();
      continue;
    }
    isTooLarge = false;
    // A function that only needs large buffers is no worse off with larger
    // ones.
    if (Inputs grown = inputs.grow(); firstFault && grown != inputs) {
      if (!runFirst(grown, *loopsProgram) && isByOwnSize(*expectedRecord.fault))
        return report(*expectedRecord.fault, where,
                      "; it runs with " + inputs.describe());
      runFirst(inputs, *loopsProgram);
    }
    if (device)
      runOnDevice(DataSet(inputs, options.seed), *loopsProgram);
    else if (auto kernelProgram =
                 compile(kernel, {/*isKernel=*/true,
                                  inputs.getBytes() > bytesWorthOptimizing}))
      runKernel(inputs, *loopsProgram, *kernelProgram);
    return;
  }
  inputsText = candidates.front().describe();
  report(*firstFault, isTooLarge ? "" : where);
}

void execute::serveComparison(ArrayRef<std::string> inputs,
                              MLIRContext &context, raw_ostream &parent,
                              Device *device, PtxCompiler compilePtx) {
  Request request(inputs, context);
  Comparison(request, parent, device, compilePtx).run();
}
