//===- Driver.h - The CUDA driver's types and constants -------------------===//
//
// Declared here, so that Loopmap builds without the toolkit. A test compares
// them with its cuda.h.
//
//===----------------------------------------------------------------------===//

#ifndef LOOPMAP_CORE_RUN_RUNTIME_DRIVER_H
#define LOOPMAP_CORE_RUN_RUNTIME_DRIVER_H

#include <cstddef>
#include <cstdint>

// NOLINTBEGIN(readability-identifier-naming)
namespace loopmap::cuda {

using CUdevice = int;
using CUdeviceptr = unsigned long long;
using CUcontext = struct Context *;
using CUmodule = struct Module *;
using CUfunction = struct KernelFunction *;
using CUstream = struct Stream *;
using CUevent = struct Event *;

enum CUresult : int {
  CUDA_SUCCESS = 0,
  CUDA_ERROR_OUT_OF_MEMORY = 2,
  CUDA_ERROR_INVALID_CONTEXT = 201,
  CUDA_ERROR_NOT_FOUND = 500,
  CUDA_ERROR_CONTEXT_IS_DESTROYED = 709
};

enum CUdevice_attribute : int {
  CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR = 75,
  CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR = 76
};

enum CUfunction_attribute : int {
  CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES = 8
};

enum CUjit_option : int {
  CU_JIT_ERROR_LOG_BUFFER = 5,
  CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES = 6
};

enum CUstream_flags : int { CU_STREAM_NON_BLOCKING = 1 };

enum CUlaunchAttributeID : int { CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION = 4 };

struct CUlaunchAttribute {
  CUlaunchAttributeID id;
  alignas(8) unsigned value[16];
};

struct CUlaunchConfig {
  unsigned grid[3], block[3], sharedMemBytes;
  CUstream hStream;
  CUlaunchAttribute *attrs;
  unsigned numAttrs;
};

struct alignas(128) CUtensorMap {
  uint64_t opaque[16];
};

enum CUtensorMapDataType : int {
  CU_TENSOR_MAP_DATA_TYPE_UINT8 = 0,
  CU_TENSOR_MAP_DATA_TYPE_UINT16 = 1,
  CU_TENSOR_MAP_DATA_TYPE_UINT32 = 2,
  CU_TENSOR_MAP_DATA_TYPE_UINT64 = 4,
  CU_TENSOR_MAP_DATA_TYPE_FLOAT16 = 6,
  CU_TENSOR_MAP_DATA_TYPE_FLOAT32 = 7,
  CU_TENSOR_MAP_DATA_TYPE_FLOAT64 = 8,
  CU_TENSOR_MAP_DATA_TYPE_BFLOAT16 = 9
};

/// MLIR's `nvgpu` numbers these as the driver does.
enum CUtensorMapInterleave : int {};
enum CUtensorMapSwizzle : int {};
enum CUtensorMapL2promotion : int {};
enum CUtensorMapFloatOOBfill : int {};

/// The null stream, CU_STREAM_LEGACY and CU_STREAM_PER_THREAD belong to
/// whichever context is current.
inline bool isDefaultStream(CUstream stream) {
  return reinterpret_cast<size_t>(stream) <= 2;
}

/// Null where the driver lacks one.
struct Driver {
#define DRIVER_FUNCTION(name, ...) CUresult (*name)(__VA_ARGS__);
#include "core/run/runtime/Driver.def"
};

} // namespace loopmap::cuda
// NOLINTEND(readability-identifier-naming)

#endif // LOOPMAP_CORE_RUN_RUNTIME_DRIVER_H
