//===- Ptx.h - Kernels as PTX, and what ptxas makes of them ---------------===//

#ifndef LOOPMAP_CORE_BACKEND_PTX_H
#define LOOPMAP_CORE_BACKEND_PTX_H

#include "core/source/Text.h"
#include "core/support/ChildProcess.h"
#include "core/target/Target.h"

#include "mlir/IR/BuiltinOps.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/Support/Error.h"

namespace loopmap {

/// Paths into an installed CUDA Toolkit. What is missing is empty.
struct CudaToolkit {
  /// The folder that holds `nvvm/libdevice`.
  std::string root;
  std::string ptxas;
};

/// Joins all `gpu.module`s into the first, and removes everything else, so that
/// `module` is ready for `emitPtx`. Kernels are renamed where names clash.
void keepOnlyKernels(ModuleOp module);

enum class PtxLines { Omit, Mark };

/// One PTX file with all kernels of `module`, compiled in a child process. It
/// never calls a libdevice function that it does not hold. `PtxLines::Mark`
/// adds a `.loc` directive with the line of each op's location.
llvm::Expected<std::string> emitPtx(ModuleOp module, const Target &target,
                                    const CudaToolkit &toolkit,
                                    const ChildLimits &limits,
                                    PtxLines lines = PtxLines::Omit);

/// Appends `ptx` to `text` without what `PtxLines::Mark` added. Calls `link`
/// with each instruction's place in `text` and the line that it was marked
/// with.
void appendUnmarkedPtx(StringRef ptx, std::string &text,
                       function_ref<void(TextRange, size_t line)> link);

/// What ptxas reports. All but `registers` are bytes.
struct KernelResources {
  int64_t registers = 0;
  int64_t sharedMemory = 0;
  int64_t stackFrame = 0;
  int64_t spillStores = 0;
  int64_t spillLoads = 0;
};

/// Assembles `ptx` with the toolkit's ptxas, and gives each kernel's resources
/// by its name.
llvm::Expected<llvm::StringMap<KernelResources>>
measurePtx(StringRef ptx, const Target &target, const CudaToolkit &toolkit,
           const ChildLimits &limits);

} // namespace loopmap

#endif // LOOPMAP_CORE_BACKEND_PTX_H
