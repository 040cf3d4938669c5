//===- Passes.h - The pipeline's stages, as passes ------------------------===//

#ifndef LOOPMAP_CORE_FEATURES_PIPELINE_PASSES_H
#define LOOPMAP_CORE_FEATURES_PIPELINE_PASSES_H

#include "mlir/Pass/Pass.h"

#include <memory>

namespace loopmap {

struct PipelineRun;
struct Stage;

/// Registers each stage, the whole pipeline as `loopmap-lower`, and the loop
/// transforms.
void registerLoopmapPasses();

/// What `--help` says of a pass.
struct PassHelp {
  struct Option {
    llvm::StringRef name, summary;
    bool isFlag;
  };

  llvm::StringRef name, summary;
  llvm::SmallVector<Option, 0> options;
};

/// Of each stage that is registered, and of `loopmap-lower`.
llvm::SmallVector<PassHelp, 0> describeStagePasses();

/// A pass that runs `stage` as a part of `run`.
std::unique_ptr<mlir::Pass> createStagePass(const Stage &stage,
                                            PipelineRun &run);

} // namespace loopmap

#endif // LOOPMAP_CORE_FEATURES_PIPELINE_PASSES_H
