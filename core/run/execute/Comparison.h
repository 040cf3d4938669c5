//===- Comparison.h - Runs one function and its kernel, in the child ------===//

#ifndef LOOPMAP_CORE_RUN_EXECUTE_COMPARISON_H
#define LOOPMAP_CORE_RUN_EXECUTE_COMPARISON_H

#include "core/run/execute/Probes.h"
#include "core/run/execute/Request.h"

namespace loopmap::execute {

/// The comparison of one function with its kernel, in the child process.
class Comparison {
public:
  Comparison(Request &request, raw_ostream &parent, Device *device,
             PtxCompiler compilePtx)
      : request(request), loops(request.loops), kernel(request.kernel),
        options(request.options), parent(parent), device(device),
        compilePtx(compilePtx) {}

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
  void noteCaveats(const RunRecord &record);
  void reportSuccess();
  double getTolerance(FloatType type);
  std::optional<std::string> compare(const RunRecord &record,
                                     ArrayRef<Output> outputs);
  /// Returns false if it has reported a fault.
  bool runProbes(const Inputs &first, const Program &loopsProgram,
                 const Program &kernelProgram);
  bool runProbe(const Inputs &inputs, const Program &loopsProgram,
                const Program &kernelProgram, RunSettings settings);
  void runKernel(const Inputs &inputs, const Program &loopsProgram,
                 const Program &kernelProgram);
  void runPtx(const DataSet &data, const Program &loopsProgram);
  void runOnDevice(const DataSet &data, const Program &loopsProgram);
  /// Returns whether all runs ended.
  bool timeLaunches(const DataSet &data, const Program &program);

  Request &request;
  func::FuncOp loops, kernel;
  const VerifyOptions &options;
  raw_ostream &parent;
  /// Null if the kernel runs on the machine.
  Device *device;
  /// Null if the PTX is not to run.
  PtxCompiler compilePtx;
  /// Whether anything was lowered. If not, the function is compared with
  /// itself.
  bool hasLoops = true;
  /// Whether the kernel's side allocates on the device what the other does not.
  bool copiesForLaunches = false;
  std::string inputsText, note;
  std::vector<LaunchTime> times;
  std::vector<KeptValue> keptData;
  std::vector<VerifyStage> stages;
  std::optional<SkippedPtx> skippedPtx;
  int64_t launches = 0;
  /// Of one run of the kernel's side, as `RunRecord` counts it.
  uint64_t launchWork = 0;
  std::vector<std::string> caveats;
  /// The inputs at which the function failed, and how.
  SmallVector<std::string> givenUp;
  FurtherTests tests;
  bool isTooLarge = false;
  /// Of all further tests, as `RunRecord` counts it.
  uint64_t probeWork = 0;
  /// How many terms a reordered sum may have in the test that is running.
  int64_t reorderedTerms = 0;
  /// Whether floats must be the same to the last bit in that test.
  bool isExact = false;
  RunRecord expectedRecord;
  std::vector<Output> expected;
};

} // namespace loopmap::execute

#endif // LOOPMAP_CORE_RUN_EXECUTE_COMPARISON_H
