//===- Pipeline.cpp - The one way from loops to kernel functions ----------===//

#include "core/features/pipeline/Pipeline.h"
#include "core/compile/host/HostCopies.h"
#include "core/compile/lowering/Outline.h"
#include "core/compile/schedule/GreedyMapper.h"
#include "core/features/pipeline/NestLowering.h"
#include "core/features/pipeline/Passes.h"
#include "core/features/pipeline/RuleRunner.h"
#include "core/features/pipeline/StockLowering.h"
#include "core/features/pipeline/Tensors.h"

using namespace loopmap;

PipelineRun::PipelineRun(Operation *root, const PipelineOptions &options,
                         Reporter &reporter)
    : root(root), options(options), reporter(reporter),
      scope(getOutermostOps(root)), bufferNames(reporter.getNames()) {}

static LogicalResult runMap(PipelineRun &run) {
  const PlanOptions &plan = run.options.check.plan;
  if (std::optional<MappingPolicy> policy = plan.getGreedyPolicy())
    for (auto [loop, mapping] : mapGreedily(run.root, *policy))
      loop->setAttr(mappingAttrName, mapping);
  ProgramFacts program(run.root);
  run.schedule =
      scheduleForTarget(run.scope, plan, run.reporter.getNames(), program);
  run.schedule.addFused(std::move(run.fused));
  reportLeftNests(run.schedule, run.reporter);
  if (run.schedule.hasError())
    return failure();
  if (!run.options.keepsIR)
    run.scope = run.schedule.install(run.scope);
  placeBuffers(run);
  return success();
}

static LogicalResult runCheck(PipelineRun &run) {
  ProgramFacts program(run.root);
  RuleRunner rules(run.options.check, program, run.reporter);
  rules.checkDeviceCode(run.scope);
  rules.checkBackEnd(run.scope);
  rules.report(rules.findHostFaults(run.scope));
  if (run.options.failsOnCpu)
    for (Operation *loop :
         findNests(run.scope, run.options.check.plan).unmapped)
      if (!rules.scheduledOps.contains(loop))
        rules.report(
            {{leftOnCpuRule, Severity::Error, Anchor(loop),
              "this parallel loop has no mapping, so it stays on the CPU"}});
  return failure(rules.hasError());
}

/// Lets the host rules speak before drafts stand beside the user's loops.
static LogicalResult runHostCheckBeforeDrafts(PipelineRun &run) {
  ProgramFacts program(run.root);
  return checkHostForLowering(run, findScheduledOps(scheduleForTarget(
                                       run.scope, run.options.check.plan,
                                       run.reporter.getNames(), program)));
}

static LogicalResult runPrediction(PipelineRun &run) {
  ProgramFacts program(run.root);
  CheckOptions options = run.options.check;
  options.runsUpstream = true;
  RuleRunner rules(options, program, run.reporter);
  rules.checkDeviceCode(run.scope);
  run.unmappedNests = rules.unmappedNests;
  return success();
}

static LogicalResult runCopy(PipelineRun &run) {
  return copyToDevice(run.root, run.bufferNames);
}

static LogicalResult runOutline(PipelineRun &run) {
  const PlanOptions &plan = run.options.check.plan;
  return outlineLaunches(cast<ModuleOp>(run.root), *plan.target,
                         run.options.memrefs.value_or(
                             plan.schedules() ? MemrefPassing::Compact
                                              : MemrefPassing::Descriptors));
}

/// Alone, it has no later stage that would place its buffers.
static LogicalResult runBufferizationAlone(PipelineRun &run) {
  if (failed(bufferizeScope(run)))
    return failure();
  run.schedule.addFused(std::move(run.fused));
  reportLeftNests(run.schedule, run.reporter);
  for (Operation *function : run.bufferized)
    placeNewBuffers(cast<func::FuncOp>(function), /*onDevice=*/false,
                    [](Operation *) { return false; });
  return failure(run.schedule.hasError());
}

static constexpr Stage bufferizeStage = {
    "loopmap-bufferize",
    "Bring the functions that have kernels on tensors to memrefs",
    "target map for-dims grid block reassociate",
    "bufferization",
    runBufferizationAlone,
    /*needsModule=*/true};
static constexpr Stage mapStage = {
    "loopmap-map", "Add GPU mappings to the parallel loops that have none",
    "policy target reassociate", "scheduling", runMap};
static constexpr Stage checkStage = {
    "loopmap-check", "Report what is wrong with GPU code",
    "target map for-dims grid block levels assume-parallel reassociate memory "
    "lowering advice fail-on-cpu require-proof",
    "the analysis", runCheck};
static constexpr Stage lowerStage = {
    "loopmap-lower-nests",
    "Check mapped loops, and replace them with gpu.launch",
    "target for-dims grid block levels assume-parallel memory require-proof",
    "the lowering", checkAndLowerNests};
static constexpr Stage copyStage = {
    "loopmap-copy", "Give launches copies of the host's buffers on the device",
    "", "copying to the device", runCopy};
static constexpr Stage outlineStage = {
    "loopmap-outline", "Move the body of each gpu.launch into a gpu.func",
    "target memrefs",  "outlining",
    runOutline,        /*needsModule=*/true};

// These make sense only among the others.
static constexpr Stage tensorStage = {"loopmap-bufferize-scope", "", "",
                                      "bufferization", bufferizeScope};
static constexpr Stage keptTensorStage = {"loopmap-keep-tensors", "", "",
                                          "the analysis", reportKeptTensors};
static constexpr Stage hostCheckStage = {
    "loopmap-check-host", "", "", "the analysis", runHostCheckBeforeDrafts};
static constexpr Stage predictionStage = {"loopmap-predict-upstream", "", "",
                                          "the analysis", runPrediction};
static constexpr Stage upstreamStage = {
    "loopmap-lower-upstream", "", "", "upstream's lowering", lowerWithUpstream,
    /*needsModule=*/true,
    /*isUpstream=*/true};

ArrayRef<const Stage *> loopmap::getRegisteredStages() {
  static constexpr const Stage *stages[] = {&bufferizeStage, &mapStage,
                                            &checkStage,     &lowerStage,
                                            &copyStage,      &outlineStage};
  return stages;
}

void loopmap::buildPipeline(OpPassManager &passes, PipelineRun &run) {
  const PipelineOptions &options = run.options;
  const PlanOptions &plan = options.check.plan;
  auto add = [&](PipelineStep step, const Stage &stage) {
    if (options.first <= step && step <= options.last)
      passes.addPass(createStagePass(stage, run));
  };
  if (options.keepsIR || options.check.lowering != Lowering::Loopmap)
    add(PipelineStep::Lower, keptTensorStage);
  else if (isa<ModuleOp>(run.root))
    add(PipelineStep::Schedule, tensorStage);
  if (options.keepsIR)
    add(PipelineStep::Lower, hostCheckStage);
  // The other policies change no IR until the lowering takes their nests.
  if (plan.schedules())
    add(PipelineStep::Schedule, mapStage);
  if (options.check.lowering == Lowering::Loopmap) {
    add(PipelineStep::Lower, lowerStage);
  } else {
    add(PipelineStep::Lower, predictionStage);
    add(PipelineStep::Lower, upstreamStage);
  }
  if (plan.memory == HostMemory::Copy)
    add(PipelineStep::Copy, copyStage);
  add(PipelineStep::Outline, outlineStage);
}
