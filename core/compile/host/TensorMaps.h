//===- TensorMaps.h - The TMA descriptors that the host makes -------------===//
//
// A descriptor must name the device's copy of its tensor. So while copies and
// guards are planned, the launch takes the tensor itself:
//
//   %map = nvgpu.tma.create.descriptor %a      gpu.launch {
//   gpu.launch {                           =>    %map = ...descriptor %a
//     nvgpu.tma.async.load %map                  nvgpu.tma.async.load %map
//   }                                          }
//
//===----------------------------------------------------------------------===//

#ifndef LOOPMAP_CORE_COMPILE_HOST_TENSORMAPS_H
#define LOOPMAP_CORE_COMPILE_HOST_TENSORMAPS_H

#include "core/analysis/facts/Effects.h"
#include "core/analysis/facts/ProgramFacts.h"

namespace loopmap {

class RuntimeBuilder;

/// Moves the creation of each descriptor into the `gpu.launch`es that take it.
void sinkTensorMaps(Operation *root);
/// Moves each back out, to just before its launch.
void hoistTensorMaps(Operation *root);

/// What kernels do to the tensor of `descriptor`.
MemoryUse findTensorUse(Value descriptor, ProgramFacts &program);

/// Replaces each `nvgpu.tma.create.descriptor` with a call of the runtime.
LogicalResult replaceTensorMaps(ModuleOp module, RuntimeBuilder &builder);

} // namespace loopmap

#endif // LOOPMAP_CORE_COMPILE_HOST_TENSORMAPS_H
