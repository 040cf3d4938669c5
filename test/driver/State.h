//===- State.h - A libcuda.so.1 that runs kernels on the CPU --------------===//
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

#ifndef LOOPMAP_TEST_DRIVER_STATE_H
#define LOOPMAP_TEST_DRIVER_STATE_H

#include "core/run/ptx/Module.h"
#include "core/run/runtime/Driver.h"

#include <chrono>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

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
  std::optional<std::chrono::steady_clock::time_point> time;
};

namespace loopmap::mock {
using namespace cuda;

// A definition that differs from the runtime's declaration does not compile.
// NOLINTBEGIN(readability-identifier-naming)
extern "C" {
#define DRIVER_FUNCTION(name, ...)                                             \
  __attribute__((visibility("default"))) CUresult name(__VA_ARGS__);
#include "core/run/runtime/Driver.def"
}
// NOLINTEND(readability-identifier-naming)

using Kernel = ptx::Function;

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
  ptx::Memory memory;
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

extern State &state;
extern thread_local CUcontext current;

/// As in 80, or 0 for no GPU.
int getCapability();

/// Ends the process unless the caller keeps to `rule`.
void require(bool holds, const char *rule);

enum class Needs { Nothing, Initialization, Context };

/// Runs one call of the driver: counts it, logs it, and gives its status.
CUresult serve(const char *name, const std::function<void()> &body,
               Needs needs = Needs::Context);

Stream &findStream(CUstream stream);
/// Runs the work that is queued.
void drain(Stream &stream);

template <typename Handle>
Handle *use(Handle *handle) {
  require(state.handles.contains(handle), "a handle must be alive");
  require(!state.homes.contains(handle) || state.homes[handle] == current,
          "a handle must belong to the current context");
  return handle;
}

template <typename Handle>
void create(Handle **handle) {
  state.handles.insert(*handle = new Handle);
  state.homes[*handle] = current;
}

template <typename Handle>
void destroy(Handle *handle) {
  state.handles.erase(use(handle));
  state.homes.erase(handle);
  delete handle;
}

} // namespace loopmap::mock

#endif // LOOPMAP_TEST_DRIVER_STATE_H
