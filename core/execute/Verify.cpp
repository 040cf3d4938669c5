//===- Verify.cpp - Running loops and their kernel, and comparing them ----===//

#include "core/execute/Verify.h"

#include "core/execute/Data.h"
#include "core/execute/Shipment.h"

using namespace loopmap;
using namespace loopmap::execute;
using llvm::formatv;

namespace {

/// What the child sends, followed by the message, the inputs and the note. It
/// reports before each step what a crash in that step would mean; the last
/// report holds.
struct ReportHeader {
  VerifyVerdict verdict;
  /// The number that `Shipment` gave it.
  size_t op;
  size_t messageSize;
  size_t inputsSize;
  size_t noteSize;
};

struct Trial {
  RunSettings settings;
  StringRef orderName;
};

/// The comparison of one function with its kernel, in the child process.
class Comparison {
public:
  Comparison(func::FuncOp loops, func::FuncOp kernel,
             const VerifyOptions &options, raw_ostream &parent)
      : loops(loops), kernel(kernel), options(options), parent(parent) {}

  void run();

private:
  void report(VerifyVerdict verdict, const Twine &message,
              Operation *op = nullptr);
  void report(const Fault &fault, const Twine &before = "",
              const Twine &after = "") {
    report(fault.verdict, before + fault.message + after, fault.op);
  }
  std::optional<Program> compile(func::FuncOp function,
                                 CompileSettings settings);
  RunSettings watch(RunSettings settings) const;
  bool runFirst(const Inputs &inputs, const Program &program);
  bool reportUnsetMemory(const DataSet &data, const Program &loopsProgram);
  void reportSuccess(const RunRecord &watched);
  double getTolerance(FloatType type);
  std::optional<std::string> compare(const RunRecord &record,
                                     ArrayRef<Output> outputs);
  void runKernel(const DataSet &data, const Program &loopsProgram,
                 const Program &kernelProgram);

  func::FuncOp loops, kernel;
  const VerifyOptions &options;
  raw_ostream &parent;
  /// Whether anything was lowered. If not, the function is compared with
  /// itself.
  bool hasLoops = true;
  std::string inputsText, note;
  /// The inputs at which the function failed, and how.
  SmallVector<std::string> givenUp;
  RunRecord expectedRecord;
  std::vector<Output> expected;
};

} // namespace

/// The data is held about four times: seeded, in use, and after both runs.
static constexpr int64_t mostInputBytes = int64_t(1) << 30;
/// With more data than this, optimising costs less than it saves.
static constexpr int64_t bytesWorthOptimizing = 1 << 20;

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
  case VerifyVerdict::CannotRun:
    return "cannot-run";
  case VerifyVerdict::BadArgument:
    return "bad-argument";
  case VerifyVerdict::Cancelled:
    return "cancelled";
  }
  llvm_unreachable("unknown verdict");
}

void Comparison::report(VerifyVerdict verdict, const Twine &message,
                        Operation *op) {
  std::string text = message.str();
  ReportHeader header{verdict, getShippedNumber(op ? op : loops.getOperation()),
                      text.size(), inputsText.size(), note.size()};
  parent << std::string(reinterpret_cast<char *>(&header), sizeof header) +
                text + inputsText + note;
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
  double tolerance = getDefaultTolerance(type);
  loops.walk([&](Operation *op) {
    if (isa<scf::ParallelOp, affine::AffineParallelOp>(op))
      for (Type result : op->getResultTypes())
        if (auto reduced = dyn_cast<FloatType>(getElementTypeOrSelf(result)))
          tolerance = std::max(tolerance, getDefaultTolerance(reduced));
  });
  return tolerance;
}

std::optional<std::string> Comparison::compare(const RunRecord &record,
                                               ArrayRef<Output> outputs) {
  RunNames runs = hasLoops ? RunNames{"after the loops", "after the kernel"}
                           : RunNames{"in one run", "in another"};
  if (auto difference =
          findDifference(expected, outputs, runs,
                         [&](FloatType type) { return getTolerance(type); }))
    return difference;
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
  settings.keepsHostApart = !hasLoops;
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

void Comparison::reportSuccess(const RunRecord &watched) {
  std::string message =
      formatv("{0} ({1} {2}, 3 thread orders)",
              hasLoops ? "the kernel computes what the loops compute"
                       : "no fault shows, and the result does not vary",
              watched.launches, watched.launches == 1 ? "launch" : "launches");
  if (watched.launches == 0)
    message += "; no kernel was launched, so both sides ran as loops";
  if (!hasLoops)
    message += "; there are no loops to compare it with";
  if (watched.isPartlyWatched)
    message += "; only a part of its many accesses was watched for races";
  if (!givenUp.empty())
    message += "; gave up " + llvm::join(givenUp, ", and ");
  report(VerifyVerdict::Same, message);
}

void Comparison::runKernel(const DataSet &data, const Program &loopsProgram,
                           const Program &kernelProgram) {
  // As numbers of any type, these bytes are large and of either sign.
  const std::array<Trial, 3> trials{
      {{watch({Order::Ascending, 0x7a}), "ascending"},
       {{Order::Descending, 0xe9}, "descending"},
       {{Order::Shuffled, std::nullopt, options.seed}, "shuffled"}}};
  RunRecord watched;
  std::vector<Output> outputs;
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
    if (reportUnsetMemory(data, loopsProgram))
      return;
    if (watched.race)
      note = watched.race->message;
    return report(VerifyVerdict::Different, *difference + order,
                  watched.race ? watched.race->op : nullptr);
  }
  if (watched.race)
    return report(*watched.race, "in the kernel, ");
  reportSuccess(watched);
}

/// Makes the run that the others are compared with. Returns whether it ended.
bool Comparison::runFirst(const Inputs &inputs, const Program &program) {
  inputsText = inputs.describe();
  report(VerifyVerdict::CannotRun,
         hasLoops ? "running the loops" : "running the kernel");
  RunSettings settings{Order::Ascending, loopsGarbage};
  expectedRecord = DataSet(inputs, options.seed)
                       .run(program, *options.target,
                            hasLoops ? settings : watch(settings), expected);
  return !expectedRecord.fault;
}

static bool isMappedToGpu(Operation *op) {
  auto mapping = op->getAttrOfType<ArrayAttr>("mapping");
  return mapping && llvm::any_of(mapping, [](Attribute entry) {
           if (auto dim = dyn_cast<gpu::ParallelLoopDimMappingAttr>(entry))
             return dim.getProcessor() != gpu::Processor::Sequential;
           return isa<gpu::GPUDialect>(entry.getDialect());
         });
}

/// In the function and in all that it names.
static int64_t countOps(func::FuncOp function,
                        function_ref<bool(Operation *)> test) {
  int64_t count = 0;
  function->getParentOp()->walk([&](Operation *op) { count += test(op); });
  return count;
}

void Comparison::run() {
  FunctionType type = loops.getFunctionType();
  if (kernel.getFunctionType() != type)
    return report(VerifyVerdict::CannotRun,
                  "the kernel's function has another type");
  for (Type value :
       llvm::concat<const Type>(type.getInputs(), type.getResults()))
    if (!isSupportedData(value))
      return report(VerifyVerdict::CannotRun,
                    formatv("values of type {0} cannot be made or compared{1}",
                            value,
                            isa<TensorType>(value) ? "; bufferize first" : ""));
  auto candidates = proposeInputs(loops, options);
  if (!candidates)
    return report(VerifyVerdict::BadArgument, toString(candidates.takeError()));
  int64_t bytes = candidates->front().getBytes();
  if (bytes > mostInputBytes)
    return report(VerifyVerdict::CannotRun,
                  "the arguments take more than 1 GiB");

  auto isLaunch = llvm::IsaPred<gpu::LaunchOp, gpu::LaunchFuncOp>;
  int64_t launches = countOps(loops, isLaunch);
  hasLoops = launches == 0 || launches != countOps(kernel, isLaunch) ||
             countOps(loops, isMappedToGpu) != 0;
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
  for (const Inputs &inputs : *candidates) {
    if (!runFirst(inputs, *loopsProgram)) {
      // No choice of sizes excuses a fault in the use of memory.
      if (expectedRecord.fault->verdict >= VerifyVerdict::DataRace &&
          expectedRecord.fault->verdict < VerifyVerdict::CannotRun)
        return report(*expectedRecord.fault, where);
      if (!firstFault)
        firstFault = expectedRecord.fault;
      givenUp.push_back(formatv(
          "{0} ({1})", inputsText.empty() ? "larger integers" : inputsText,
          getVerdictName(expectedRecord.fault->verdict)));
      if (llvm::count(givenUp, givenUp.back()) > 1)
        givenUp.pop_back();
      continue;
    }
    // A function that only needs large buffers is no worse off with larger
    // ones.
    if (Inputs grown = inputs.grow(); firstFault && grown != inputs) {
      if (!runFirst(grown, *loopsProgram) && isByOwnSize(*expectedRecord.fault))
        return report(*expectedRecord.fault, where,
                      "; it runs with " + inputs.describe());
      runFirst(inputs, *loopsProgram);
    }
    if (auto kernelProgram =
            compile(kernel, {/*isKernel=*/true,
                             inputs.getBytes() > bytesWorthOptimizing}))
      runKernel(DataSet(inputs, options.seed), *loopsProgram, *kernelProgram);
    return;
  }
  inputsText = candidates->front().describe();
  report(*firstFault, where);
}

/// Inputs: both modules, the target, the seed, the tolerance and the arguments.
static void compareForParent(ArrayRef<std::string> inputs, MLIRContext &context,
                             raw_ostream &parent) {
  auto unpack = [&](StringRef input) {
    return cast<func::FuncOp>(
        unpackModule(input, context).release().getBody()->front());
  };
  VerifyOptions options{.target = findTarget(inputs[2]),
                        .arguments = inputs.drop_front(5),
                        .getName = getShippedName};
  llvm::to_integer(inputs[3], options.seed);
  if (double tolerance = 0;
      !inputs[4].empty() && llvm::to_float(inputs[4], tolerance))
    options.tolerance = tolerance;
  Comparison(unpack(inputs[0]), unpack(inputs[1]), options, parent).run();
}

const ChildJob loopmap::verifyJob = {"verify", compareForParent};

static VerifyResult compareInChild(func::FuncOp loops, func::FuncOp kernel,
                                   const VerifyOptions &options,
                                   SymbolTableCollection &symbols) {
  Shipment shipment(symbols, options.getName);
  std::vector<std::string> inputs = {
      shipment.pack(loops), shipment.pack(kernel), options.target->name.str(),
      std::to_string(options.seed),
      options.tolerance ? formatv("{0:e17}", *options.tolerance).str() : ""};
  llvm::append_range(inputs, options.arguments);
  ChildResult child = runInChild(verifyJob, inputs, options.limits);
  VerifyResult result{loops.getSymName().str(), VerifyVerdict::CannotRun,
                      "starting", "", loops};
  for (StringRef rest = child.output; rest.size() >= sizeof(ReportHeader);) {
    ReportHeader header{};
    std::memcpy(&header, rest.data(), sizeof header);
    rest = rest.substr(sizeof header);
    result.verdict = header.verdict;
    result.op = shipment.getOp(header.op);
    result.message = rest.substr(0, header.messageSize);
    result.inputs = rest.substr(header.messageSize, header.inputsSize);
    rest = rest.substr(header.messageSize + header.inputsSize);
    result.note = rest.take_front(header.noteSize);
    rest = rest.substr(header.noteSize);
  }

  switch (child.ending) {
  case ChildResult::Ending::Returned:
    break;
  case ChildResult::Ending::Crashed:
    result.message =
        formatv("a crash while {0}: {1}", result.message, child.cause);
    break;
  case ChildResult::Ending::TimedOut:
    result.verdict = VerifyVerdict::CannotRun;
    result.message = formatv("the time limit of {0} s passed while {1}",
                             options.limits.time.count(), result.message);
    break;
  case ChildResult::Ending::Cancelled:
    result.verdict = VerifyVerdict::Cancelled;
    result.message = "cancelled";
    break;
  }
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

std::vector<VerifyResult> loopmap::verifyKernels(ModuleOp loops,
                                                 ModuleOp kernel,
                                                 const VerifyOptions &options) {
  // Nested modules may repeat a name, so namesakes are paired in order.
  llvm::StringMap<SmallVector<func::FuncOp, 1>> namesakes;
  SmallVector<func::FuncOp> kernels = getHostFunctions(kernel);
  for (func::FuncOp function : llvm::reverse(kernels))
    namesakes[function.getSymName()].push_back(function);

  SymbolTableCollection symbols;
  std::vector<VerifyResult> results;
  for (func::FuncOp function : getHostFunctions(loops)) {
    std::string name = function.getSymName().str();
    if (!options.function.empty() && options.function != name)
      continue;
    func::FuncOp lowered =
        namesakes[name].empty() ? nullptr : namesakes[name].pop_back_val();
    Operation *mapped = findFirstOp(function, isMappedToGpu);
    bool hasLaunch =
        findFirstOp(lowered ? lowered : function,
                    llvm::IsaPred<gpu::LaunchOp, gpu::LaunchFuncOp>);
    if (!mapped && !hasLaunch && options.function.empty())
      continue;

    if (!lowered)
      results.push_back({name, VerifyVerdict::CannotRun,
                         "the kernel has no function of this name", "",
                         function});
    else if (mapped && !hasLaunch && !findFirstOp(lowered, isMappedToGpu))
      results.push_back({name, VerifyVerdict::LeftOnHost,
                         "the lowering leaves this loop on the CPU", "",
                         mapped});
    else
      results.push_back(compareInChild(function, lowered, options, symbols));
    if (results.back().verdict == VerifyVerdict::Cancelled)
      break;
  }
  return results;
}
