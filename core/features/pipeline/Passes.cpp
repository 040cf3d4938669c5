//===- Passes.cpp - The pipeline's stages, as passes ----------------------===//

#include "core/features/pipeline/Passes.h"
#include "core/compile/transforms/Passes.h"
#include "core/features/pipeline/Choices.h"
#include "core/features/pipeline/Pipeline.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/DLTI/DLTI.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/Index/IR/IndexDialect.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/NVGPU/IR/NVGPUDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/ADT/StringExtras.h"

#include <deque>

using namespace loopmap;

using llvm::Error;

namespace {
/// An option that some passes take.
struct PassOption {
  StringLiteral name, help;
  /// One of these is set: for an option that is on or off, or for any other.
  bool &(*getFlag)(PipelineOptions &);
  Error (*read)(StringRef, PipelineOptions &);
  StringLiteral initial = "";
};
} // namespace

template <std::optional<StringRef> PlanChoices::*choice>
static Error readChoice(StringRef text, PipelineOptions &options) {
  PlanChoices choices;
  choices.*choice = text;
  return choices.applyTo(options.check.plan);
}

static Error readPolicy(StringRef text, PipelineOptions &options) {
  return parseEnum<MappingPolicy>("policy", text, policyNames)
      .moveInto(options.check.plan.map);
}

static Error readLowering(StringRef text, PipelineOptions &options) {
  // In a pipeline, the lowering that is named is the one that runs next.
  options.check.runsUpstream = true;
  return parseEnum<Lowering>("lowering", text, loweringNames)
      .moveInto(options.check.lowering);
}

static Error readMemrefs(StringRef text, PipelineOptions &options) {
  return parseEnum<MemrefPassing>("way to pass memrefs", text,
                                  memrefPassingNames)
      .moveInto(options.memrefs);
}

static Error readEmit(StringRef text, PipelineOptions &options) {
  llvm::Expected<size_t> index = findName("form", text, {"launch", "outlined"});
  if (!index)
    return index.takeError();
  options.last = *index == 0 ? PipelineStep::Copy : PipelineStep::Outline;
  return Error::success();
}

static constexpr PassOption passOptions[] = {
    {"target", "The GPU whose limits apply", nullptr,
     readChoice<&PlanChoices::target>},
    {"map", "Treat unmapped nests as mapped by this policy", nullptr,
     readChoice<&PlanChoices::map>},
    {"policy", "Which dimension of a loop gets x, or auto", nullptr, readPolicy,
     "outermost-first"},
    {"for-dims", "B,T: the for loops to map to blocks and to threads", nullptr,
     readChoice<&PlanChoices::forDims>},
    {"grid", "X,Y,Z: the blocks to launch", nullptr,
     readChoice<&PlanChoices::grid>},
    {"block", "X,Y,Z: the threads of a block", nullptr,
     readChoice<&PlanChoices::block>},
    {"levels", "The levels of scf.forall to distribute", nullptr,
     readChoice<&PlanChoices::levels>},
    {"memory", "reachable or copy: what kernels get of the host's buffers",
     nullptr, readChoice<&PlanChoices::memory>},
    {"lowering", "The lowering that follows: upstream or loopmap", nullptr,
     readLowering, "upstream"},
    {"memrefs", "descriptors or compact: how a kernel gets a memref", nullptr,
     readMemrefs},
    {"emit", "launch or outlined: where the pipeline ends", nullptr, readEmit},
    {"assume-parallel", "Map for loops whose independence cannot be shown",
     [](PipelineOptions &all) -> bool & {
       return all.check.plan.assumeParallel;
     }},
    {"reassociate",
     "Let the policy auto reorder and contract floating-point arithmetic",
     [](PipelineOptions &all) -> bool & {
       return all.check.plan.reassociates;
     }},
    {"advice", "Emit findings of severity info, as remarks",
     [](PipelineOptions &all) -> bool & { return all.check.givesAdvice; },
     nullptr, "true"},
    {"fail-on-cpu", "Fail if a parallel loop is left on the CPU",
     [](PipelineOptions &all) -> bool & { return all.failsOnCpu; }},
    {"require-proof", "Fail on each kernel that is not proven",
     [](PipelineOptions &all) -> bool & { return all.check.requiresProof; }}};

/// It has no `run`, as its pass runs the other passes.
static constexpr Stage wholePipeline = {
    "loopmap-lower", "Replace GPU-mapped loops with gpu.launch, or say why not",
    "target map for-dims grid block levels assume-parallel reassociate memory "
    "require-proof emit memrefs",
    "the lowering", nullptr};

namespace {
class StagePass : public PassWrapper<StagePass, OperationPass<>> {
public:
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(StagePass)

  /// Without a `shared` run, it takes options and makes a run of its own.
  StagePass(const Stage &stage, PipelineRun *shared)
      : stage(stage), shared(shared) {
    if (!shared)
      declareOptions();
  }
  /// The pass manager then copies the values of the options.
  StagePass(const StagePass &other) : StagePass(other.stage, other.shared) {
    options = other.options;
  }

  StringRef getName() const override { return stage.name; }
  StringRef getArgument() const override { return stage.name; }
  StringRef getDescription() const override { return stage.description; }

  bool canScheduleOn(RegisteredOperationName name) const override {
    return !stage.needsModule || name.getTypeID() == TypeID::get<ModuleOp>();
  }

  void getDependentDialects(DialectRegistry &registry) const override {
    registry.insert<affine::AffineDialect, arith::ArithDialect,
                    bufferization::BufferizationDialect, index::IndexDialect,
                    linalg::LinalgDialect, nvgpu::NVGPUDialect,
                    tensor::TensorDialect, complex::ComplexDialect,
                    cf::ControlFlowDialect, DLTIDialect, func::FuncDialect,
                    gpu::GPUDialect, math::MathDialect, memref::MemRefDialect,
                    scf::SCFDialect, ub::UBDialect, vector::VectorDialect>();
  }

  LogicalResult initialize(MLIRContext *context) override;
  void runOnOperation() override;

private:
  void declareOptions();
  LogicalResult runStage(PipelineRun &run);

  const Stage &stage;
  PipelineRun *shared;
  PipelineOptions options;
  std::deque<Option<bool>> flags;
  std::deque<Option<std::string>> texts;
};
} // namespace

static const PassOption &findOption(StringRef name) {
  const PassOption *option = llvm::find_if(
      passOptions, [&](const PassOption &each) { return each.name == name; });
  assert(option != std::end(passOptions) && "a stage names an unknown option");
  return *option;
}

static SmallVector<StringRef> listOptionNames(const Stage &stage) {
  SmallVector<StringRef> names;
  llvm::SplitString(stage.options, names);
  return names;
}

void StagePass::declareOptions() {
  for (StringRef name : listOptionNames(stage)) {
    const PassOption &option = findOption(name);
    if (option.getFlag)
      flags.emplace_back(*this, option.name, llvm::cl::desc(option.help),
                         llvm::cl::init(!option.initial.empty()));
    else
      texts.emplace_back(*this, option.name, llvm::cl::desc(option.help),
                         llvm::cl::init(option.initial.str()));
  }
}

LogicalResult StagePass::initialize(MLIRContext *context) {
  options = {};
  for (const Option<bool> &flag : flags)
    findOption(flag.ArgStr).getFlag(options) = flag;
  for (const Option<std::string> &text : texts)
    if (!text.empty())
      if (Error error = findOption(text.ArgStr).read(text, options))
        return emitError(UnknownLoc::get(context))
               << stage.name << ": " << toString(std::move(error));
  return success();
}

LogicalResult StagePass::runStage(PipelineRun &run) {
  if (stage.run) {
    run.stage = &stage;
    run.reporter.forgetNames();
    return stage.run(run);
  }
  if (run.options.last == PipelineStep::Outline && !isa<ModuleOp>(run.root))
    return emitError(run.root->getLoc())
           << stage.name << ": emit=outlined must run on a builtin.module";
  OpPassManager passes(run.root->getName());
  buildPipeline(passes, run);
  return runPipeline(passes, run.root);
}

void StagePass::runOnOperation() {
  DiagnosticReporter reporter(options.check.givesAdvice);
  std::optional<PipelineRun> own;
  if (failed(runStage(shared ? *shared
                             : own.emplace(getOperation(), options, reporter))))
    signalPassFailure();
}

std::unique_ptr<Pass> loopmap::createStagePass(const Stage &stage,
                                               PipelineRun &run) {
  return std::make_unique<StagePass>(stage, &run);
}

static void registerStage(const Stage *stage) {
  registerPass(
      [stage] { return std::make_unique<StagePass>(*stage, nullptr); });
}

void loopmap::registerLoopmapPasses() {
  llvm::for_each(getRegisteredStages(), registerStage);
  registerStage(&wholePipeline);
  registerTransformPasses();
}

SmallVector<PassHelp, 0> loopmap::describeStagePasses() {
  SmallVector<PassHelp, 0> passes;
  auto describe = [&](const Stage *stage) {
    passes.push_back({stage->name, stage->description});
    for (StringRef name : listOptionNames(*stage)) {
      const PassOption &option = findOption(name);
      passes.back().options.push_back(
          {option.name, option.help, option.getFlag != nullptr});
    }
  };
  llvm::for_each(getRegisteredStages(), describe);
  describe(&wholePipeline);
  return passes;
}
