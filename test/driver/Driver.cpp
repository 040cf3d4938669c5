//===- Driver.cpp - A libcuda.so.1 that runs kernels on the CPU -----------===//
//
// It is as strict as the driver API's documentation allows: queued work runs
// only when somebody waits for it, and a misuse ends the process with status
// 70. It has two devices, and shuts down at exit. These variables of the
// environment steer it:
//
//   MOCK_CUDA_COUNTS  A file that gets a line for each launch: its warps'
//                     instructions, and the sectors that they touch.
//   MOCK_CUDA_DEVICE  The compute capability, as in 80, or 0 for no GPU.
//   MOCK_CUDA_FAIL    The number of the call that fails, counted from 1.
//   MOCK_CUDA_LOG     A file that gets a line for each call.
//
//===----------------------------------------------------------------------===//

#include "core/run/runtime/Driver.h"
#include "core/run/ptx/Launch.h"
#include "core/run/ptx/TensorMap.h"
#include "core/run/ptx/WarpCounter.h"

#include <algorithm>
#include <bit>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <unistd.h>
#include <utility>

using namespace loopmap::cuda;
namespace ptx = loopmap::ptx;
using ptx::Launch;
using ptx::Memory;
using Kernel = ptx::Function;
using Clock = std::chrono::steady_clock;

struct loopmap::cuda::Module : ptx::Module {};
struct loopmap::cuda::Stream {
  std::vector<std::function<void()>> queue;
};
/// The primary context of a device.
struct loopmap::cuda::Context {
  int references = 0;
  /// It is 0 while the context is not active, and new after each reset.
  unsigned long long id = 0;
  Stream defaultStream;
  std::set<CUdeviceptr> allocations;
};
struct loopmap::cuda::Event {
  std::optional<Clock::time_point> time;
};

namespace {
/// Thrown with the status that the driver then gives.
struct Fault {
  int status;
  std::string why;
};
enum Status {
  InvalidValue = 1,
  InvalidPtx = 218,
  IllegalAddress = 700,
  MisalignedAddress = 716,
  LaunchFailed = 719,
  NotSupported = 801
};

struct State {
  std::mutex lock;
  Memory memory;
  Context primary[2];
  unsigned long long lastId = 0;
  /// The modules, kernels, streams and events that exist.
  std::set<const void *> handles;
  /// The context in which a module, a stream or an event was made.
  std::map<const void *, CUcontext> homes;
  std::set<Stream *> streams{&primary[0].defaultStream,
                             &primary[1].defaultStream};
  bool isInitialized = false, isShutDown = false;
  int calls = 0;
  std::map<const Kernel *, CUmodule> owners;
  /// What `cuFuncSetAttribute` has allowed a kernel.
  std::map<const Kernel *, size_t> dynamicSharedLimits;
  /// What the log says of the call in hand.
  std::string detail;
  /// A kernel's fault spoils the context for good.
  int fault = 0;
};
} // namespace

// Libraries call the driver while they are unloaded, so it is never destroyed.
static State &state = *new State;
static thread_local CUcontext current;

static int readSetting(const char *name, int otherwise) {
  const char *text = std::getenv(name);
  return text ? std::stoi(text) : otherwise;
}

static int getCapability() { return readSetting("MOCK_CUDA_DEVICE", 80); }

static void require(bool holds, const char *rule) {
  if (holds)
    return;
  std::fprintf(stderr, "mock driver: misuse: %s\n", rule);
  std::_Exit(70);
}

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

enum class Needs { Nothing, Initialization, Context };

static CUresult serve(const char *name, const std::function<void()> &body,
                      Needs needs = Needs::Context) {
  std::scoped_lock guard(state.lock);
  require(needs == Needs::Nothing || state.isInitialized, "cuInit comes first");
  require(!state.isShutDown, "no call may follow the end of the program");
  require(needs != Needs::Context || (current && current->id != 0),
          "an active context must be current");
  int status = 0;
  state.detail.clear();
  if (++state.calls == readSetting("MOCK_CUDA_FAIL", 0)) {
    status = std::strstr(name, "Alloc") ? CUDA_ERROR_OUT_OF_MEMORY : 999;
  } else {
    try {
      body();
    } catch (const Fault &fault) {
      status = fault.status;
      state.detail = " " + fault.why;
    }
  }
  if (const char *path = std::getenv("MOCK_CUDA_LOG")) {
    std::FILE *log = std::fopen(path, "a");
    require(log, "MOCK_CUDA_LOG must name a file that can be written");
    std::fprintf(log, "%d %s%s\n", status, name, state.detail.c_str());
    std::fclose(log);
  }
  return CUresult(status);
}

template <typename Handle>
static Handle *use(Handle *handle) {
  require(state.handles.contains(handle), "a handle must be alive");
  require(!state.homes.contains(handle) || state.homes[handle] == current,
          "a handle must belong to the current context");
  return handle;
}

template <typename Handle>
static void create(Handle **handle) {
  state.handles.insert(*handle = new Handle);
  state.homes[*handle] = current;
}

template <typename Handle>
static void destroy(Handle *handle) {
  state.handles.erase(use(handle));
  state.homes.erase(handle);
  delete handle;
}

static Stream &findStream(CUstream stream) {
  return isDefaultStream(stream) ? current->defaultStream : *use(stream);
}

static void drain(Stream &stream) {
  for (const std::function<void()> &work : std::exchange(stream.queue, {})) {
    try {
      if (!state.fault)
        work();
    } catch (const Fault &fault) {
      state.fault = fault.status;
      state.detail = " " + fault.why;
    }
  }
}

static char *findBytes(CUdeviceptr address, size_t bytes) {
  if (!Memory::isOnDevice(address))
    return std::bit_cast<char *>(address);
  char *data = state.memory.find(address, bytes);
  require(data, "a copy must lie in one allocation");
  return data;
}

static void queueCopy(CUdeviceptr to, CUdeviceptr from, size_t bytes,
                      CUstream stream) {
  state.detail = " " + std::to_string(bytes);
  findStream(stream).queue.emplace_back([=] {
    std::memcpy(findBytes(to, bytes), findBytes(from, bytes), bytes);
  });
}

static void freeMemory(uint64_t address) {
  // The real driver waits too.
  for (Stream *stream : state.streams)
    drain(*stream);
  require(state.memory.release(address), "only an allocation can be freed");
}

static Context &findPrimary(CUdevice device) {
  require(device == 0 || device == 1, "a device must exist");
  return state.primary[device];
}

/// Handles are not freed, so that no new one can be taken for an old one.
static void deactivate(Context &context) {
  for (Stream *stream : state.streams)
    drain(*stream);
  for (auto [handle, home] : state.homes)
    if (home == &context)
      state.handles.erase(handle);
  for (CUdeviceptr address : std::exchange(context.allocations, {}))
    state.memory.release(address);
  context.id = 0;
  state.fault = 0;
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
// A definition that differs from the runtime's declaration does not compile.
#define DRIVER_FUNCTION(name, ...)                                             \
  __attribute__((visibility("default"))) CUresult name(__VA_ARGS__);
#include "core/run/runtime/Driver.def"

/// What `cudaDeviceReset` calls.
__attribute__((visibility("default"))) CUresult
cuDevicePrimaryCtxReset_v2(CUdevice device) {
  return serve(
      __func__, [&] { deactivate(findPrimary(device)); },
      Needs::Initialization);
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

CUresult cuInit(unsigned flags) {
  auto body = [&] {
    require(flags == 0, "cuInit takes no flags");
    if (getCapability() == 0)
      throw Fault{100, "there is no device"};
    if (!std::exchange(state.isInitialized, true))
      std::atexit([] { state.isShutDown = true; });
  };
  return serve(__func__, body, Needs::Nothing);
}

CUresult cuGetErrorName(CUresult error, const char **name) {
  static const auto &names = *new std::map<int, const char *>{
      {InvalidValue, "CUDA_ERROR_INVALID_VALUE"},
      {2, "CUDA_ERROR_OUT_OF_MEMORY"},
      {100, "CUDA_ERROR_NO_DEVICE"},
      {InvalidPtx, "CUDA_ERROR_INVALID_PTX"},
      {IllegalAddress, "CUDA_ERROR_ILLEGAL_ADDRESS"},
      {MisalignedAddress, "CUDA_ERROR_MISALIGNED_ADDRESS"},
      {LaunchFailed, "CUDA_ERROR_LAUNCH_FAILED"},
      {NotSupported, "CUDA_ERROR_NOT_SUPPORTED"},
      {999, "CUDA_ERROR_UNKNOWN"}};
  *name = names.contains(error) ? names.at(error) : nullptr;
  return CUresult(*name ? 0 : InvalidValue);
}

CUresult cuDeviceGet(CUdevice *device, int number) {
  return serve(__func__, [&] { *device = number; }, Needs::Initialization);
}

CUresult cuDeviceGetName(char *name, int size, CUdevice) {
  auto body = [&] { std::snprintf(name, size, "Mock on the CPU"); };
  return serve(__func__, body, Needs::Initialization);
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute which, CUdevice) {
  auto body = [&] {
    *value = which == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR
                 ? getCapability() / 10
                 : getCapability() % 10;
  };
  return serve(__func__, body, Needs::Initialization);
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
  auto body = [&] {
    Context &primary = findPrimary(device);
    ++primary.references;
    if (primary.id == 0)
      primary.id = ++state.lastId;
    state.detail = " " + std::to_string(device);
    *context = &primary;
  };
  return serve(__func__, body, Needs::Initialization);
}

CUresult cuDevicePrimaryCtxRelease_v2(CUdevice device) {
  auto body = [&] {
    Context &primary = findPrimary(device);
    require(--primary.references >= 0, "a context must be retained");
    if (primary.references == 0)
      deactivate(primary);
  };
  return serve(__func__, body, Needs::Initialization);
}

CUresult cuCtxGetCurrent(CUcontext *context) {
  return serve(__func__, [&] { *context = current; }, Needs::Initialization);
}

CUresult cuCtxSetCurrent(CUcontext context) {
  return serve(__func__, [&] { current = context; }, Needs::Initialization);
}

CUresult cuCtxGetDevice(CUdevice *device) {
  auto body = [&] {
    require(current, "a context must be current");
    if (current->id == 0)
      throw Fault{CUDA_ERROR_CONTEXT_IS_DESTROYED, "it was reset"};
    *device = CUdevice(current - state.primary);
  };
  return serve(__func__, body, Needs::Initialization);
}

CUresult cuCtxGetId(CUcontext context, unsigned long long *id) {
  auto body = [&] {
    if (context->id == 0)
      throw Fault{CUDA_ERROR_CONTEXT_IS_DESTROYED, "it was reset"};
    *id = context->id;
  };
  return serve(__func__, body, Needs::Initialization);
}

CUresult cuCtxSynchronize() {
  return serve(__func__, [&] {
    for (Stream *stream : state.streams)
      drain(*stream);
  });
}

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

CUresult cuMemAlloc_v2(CUdeviceptr *address, size_t bytes) {
  return serve(__func__, [&] {
    require(bytes > 0, "an allocation must not be empty");
    state.detail = " " + std::to_string(bytes);
    *address = state.memory.allocate(bytes);
    current->allocations.insert(*address);
  });
}

CUresult cuMemFree_v2(CUdeviceptr address) {
  return serve(__func__, [&] {
    require(current->allocations.erase(address),
            "cuMemFree takes memory of the current context");
    freeMemory(address);
  });
}

CUresult cuMemAllocHost_v2(void **pointer, size_t bytes) {
  return serve(__func__, [&] {
    *pointer = state.memory.find(state.memory.allocateOnHost(bytes), bytes);
  });
}

CUresult cuMemFreeHost(void *pointer) {
  return serve(__func__,
               [&] { freeMemory(reinterpret_cast<uint64_t>(pointer)); });
}

CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes,
                       CUstream stream) {
  return serve(__func__, [&] { queueCopy(to, from, bytes, stream); });
}

CUresult cuMemcpyHtoDAsync_v2(CUdeviceptr to, const void *from, size_t bytes,
                              CUstream stream) {
  return serve(__func__, [&] {
    auto source = reinterpret_cast<CUdeviceptr>(from);
    require(Memory::isOnDevice(to) && !Memory::isOnDevice(source),
            "HtoD copies from the host to the device");
    queueCopy(to, source, bytes, stream);
  });
}

CUresult cuMemcpyDtoHAsync_v2(void *to, CUdeviceptr from, size_t bytes,
                              CUstream stream) {
  return serve(__func__, [&] {
    auto target = reinterpret_cast<CUdeviceptr>(to);
    require(Memory::isOnDevice(from) && !Memory::isOnDevice(target),
            "DtoH copies from the device to the host");
    queueCopy(target, from, bytes, stream);
  });
}

CUresult cuStreamCreate(CUstream *stream, unsigned) {
  return serve(__func__, [&] {
    create(stream);
    state.streams.insert(*stream);
  });
}

CUresult cuStreamGetCtx(CUstream stream, CUcontext *context) {
  auto body = [&] {
    require(state.handles.contains(stream), "a handle must be alive");
    *context = state.homes[stream];
  };
  return serve(__func__, body, Needs::Initialization);
}

CUresult cuStreamSynchronize(CUstream stream) {
  return serve(__func__, [&] {
    drain(findStream(stream));
    if (state.fault)
      throw Fault{state.fault, state.detail};
  });
}

CUresult cuStreamDestroy_v2(CUstream stream) {
  return serve(__func__, [&] {
    state.streams.erase(stream);
    destroy(stream);
  });
}

CUresult cuEventCreate(CUevent *event, unsigned) {
  return serve(__func__, [&] { create(event); });
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
  return serve(__func__, [&] {
    use(event)->time.reset();
    findStream(stream).queue.emplace_back([=] {
      if (state.handles.contains(event))
        event->time = Clock::now();
    });
  });
}

CUresult cuEventElapsedTime(float *milliseconds, CUevent start, CUevent end) {
  return serve(__func__, [&] {
    std::optional<Clock::time_point> from = use(start)->time,
                                     to = use(end)->time;
    require(from && to, "both events must have happened");
    if (from && to)
      *milliseconds =
          std::chrono::duration<float, std::milli>(*to - *from).count();
  });
}

CUresult cuEventDestroy_v2(CUevent event) {
  return serve(__func__, [&] { destroy(event); });
}
}
// NOLINTEND(readability-identifier-naming,misc-use-internal-linkage)
