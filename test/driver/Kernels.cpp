//===- Kernels.cpp - The mock driver's modules and launches ---------------===//

#include "test/driver/State.h"

#include "core/run/ptx/Launch.h"
#include "core/run/ptx/TensorMap.h"
#include "core/run/ptx/WarpCounter.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <memory>
#include <unistd.h>

using namespace loopmap;
using namespace loopmap::cuda;
using namespace loopmap::mock;

using ptx::Launch;

[[noreturn]] static void throwFault(const ptx::Fault &fault) {
  using enum ptx::Fault::Kind;
  throw Fault{fault.kind == InvalidText ? InvalidPtx
              : fault.kind == Unsupported || fault.kind == TooLarge
                  ? NotSupported
              : fault.kind == IllegalAddress    ? Status::IllegalAddress
              : fault.kind == MisalignedAddress ? Status::MisalignedAddress
                                                : LaunchFailed,
              fault.message};
}

static void runKernel(Launch launch) {
  const char *path = std::getenv("MOCK_CUDA_COUNTS");
  ptx::WarpCounter counter;
  launch.counter = path ? &counter : nullptr;
  uint64_t steps = UINT64_MAX;
  if (auto fault = ptx::runLaunch(launch, state.memory, steps))
    throwFault(*fault);
  if (path)
    require(bool(std::ofstream(path, std::ios::app)
                 << counter.instructions << ' ' << counter.sectors << '\n'),
            "MOCK_CUDA_COUNTS must name a file that can be written");
}

static void checkLaunch(const Launch &launch) {
  auto [x, y, z] = launch.block;
  const Kernel &kernel = *launch.kernel;
  uint64_t threads = uint64_t(x) * y * z;
  size_t withoutAsking = 48 * 1024 - kernel.sharedBytes;
  if (threads == 0 || threads > kernel.maxThreads || z > 64 ||
      std::ranges::count(launch.grid, 0U) || launch.grid[1] > 65535 ||
      launch.grid[2] > 65535 ||
      launch.dynamicSharedBytes >
          std::max(withoutAsking, state.dynamicSharedLimits[&kernel]))
    throw Fault{InvalidValue, "a size is out of range"};
  for (int dim = 0; dim < 3; ++dim)
    if (launch.cluster[dim] == 0 || launch.grid[dim] % launch.cluster[dim] != 0)
      throw Fault{InvalidValue, "the cluster does not divide the grid"};
}

static void queueLaunch(const CUlaunchConfig &config, CUfunction function,
                        void **parameters, void **extra) {
  require(!extra, "parameters go in one way only");
  const Kernel *kernel = use(reinterpret_cast<Kernel *>(function));
  Launch launch{
      state.owners[kernel],       kernel,
      std::to_array(config.grid), std::to_array(config.block),
      config.sharedMemBytes,      std::vector<char>(kernel->parameterBytes)};
  for (unsigned index = 0; index < config.numAttrs; ++index)
    if (config.attrs[index].id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION)
      std::copy_n(config.attrs[index].value, 3, launch.cluster.begin());
  checkLaunch(launch);
  for (auto [offset, bytes] : kernel->parameters)
    std::memcpy(&launch.parameters[offset], *parameters++, bytes);
  state.detail =
      " " + kernel->name + " " + std::to_string(kernel->parameterBytes);
  findStream(config.hStream).queue.emplace_back([launch] {
    runKernel(launch);
  });
}

// NOLINTBEGIN(readability-identifier-naming,misc-use-internal-linkage)
extern "C" {
CUresult cuModuleLoadDataEx(CUmodule *module, const void *image, unsigned,
                            CUjit_option *, void **) {
  return serve(__func__, [&] {
    auto parsed =
        ptx::parseModule(static_cast<const char *>(image), state.memory);
    if (auto *fault = std::get_if<ptx::Fault>(&parsed))
      throwFault(*fault);
    auto &program = std::get<ptx::Module>(parsed);
    state.detail = " sm_" + std::to_string(program.target);
    if (program.target > getCapability())
      throw Fault{InvalidPtx, "the target is newer than the device"};
    create(module);
    **module = {std::move(program)};
    for (const Kernel &kernel : (*module)->functions) {
      state.handles.insert(&kernel);
      state.owners[&kernel] = *module;
      state.dynamicSharedLimits[&kernel] = 0;
    }
  });
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module,
                             const char *name) {
  return serve(__func__, [&] {
    const Kernel *kernel = use(module)->findKernel(name);
    if (!kernel)
      throw Fault{CUDA_ERROR_NOT_FOUND, name};
    *function = reinterpret_cast<CUfunction>(const_cast<Kernel *>(kernel));
  });
}

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute,
                            int bytes) {
  // Another thread gets its turn between this call and the launch.
  std::unique_ptr<State, void (*)(State *)> pause(
      &state, [](State *) { usleep(1000); });
  return serve(__func__, [&] {
    Kernel &kernel = *use(reinterpret_cast<Kernel *>(function));
    if (bytes + kernel.sharedBytes > size_t(163 * 1024))
      throw Fault{InvalidValue, "the device has less shared memory"};
    state.dynamicSharedLimits[&kernel] = bytes;
  });
}

/// The strides of elements, the interleave and the promotion are not read.
CUresult cuTensorMapEncodeTiled(
    CUtensorMap *result, CUtensorMapDataType type, uint32_t rank, void *tensor,
    const uint64_t *sizes, const uint64_t *strides, const uint32_t *box,
    const uint32_t *, CUtensorMapInterleave, CUtensorMapSwizzle swizzle,
    CUtensorMapL2promotion, CUtensorMapFloatOOBfill fillsWithNaN) {
  return serve(__func__, [&] {
    // In the order of `CUtensorMapDataType`.
    constexpr std::array<uint8_t, 10> bytes{1, 2, 4, 4, 8, 8, 2, 4, 8, 2};
    ptx::TensorMap map{.address = reinterpret_cast<uint64_t>(tensor),
                       .rank = uint8_t(rank),
                       .elementBytes = bytes.at(type),
                       .swizzleBytes = uint8_t(16 << swizzle)};
    map.fill = int(fillsWithNaN) != 0 ? map.nanPattern : 0;
    for (size_t dim = 0; dim < std::min<size_t>(rank, map.maxRank); ++dim) {
      map.sizes[dim] = sizes[dim];
      map.strides[dim] = dim == 0 ? map.elementBytes : strides[dim - 1];
      map.box[dim] = box[dim];
    }
    if (std::string error = map.findError(); !error.empty())
      throw Fault{InvalidValue, error};
    std::memcpy(static_cast<void *>(result), &map, sizeof map);
  });
}

CUresult cuLaunchKernel(CUfunction function, unsigned gridX, unsigned gridY,
                        unsigned gridZ, unsigned x, unsigned y, unsigned z,
                        unsigned sharedBytes, CUstream stream,
                        void **parameters, void **extra) {
  return serve(__func__, [&] {
    queueLaunch(
        {{gridX, gridY, gridZ}, {x, y, z}, sharedBytes, stream, nullptr, 0},
        function, parameters, extra);
  });
}

CUresult cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction function,
                          void **parameters, void **extra) {
  return serve(__func__,
               [&] { queueLaunch(*config, function, parameters, extra); });
}
}
// NOLINTEND(readability-identifier-naming,misc-use-internal-linkage)
