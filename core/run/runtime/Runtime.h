//===- Runtime.h - What compiled host code calls for the GPU --------------===//
//
// It is part of Loopmap, for `verify`, and of each library that `build` makes,
// so it uses only the C library. It loads the driver on first use, and calls it
// only during a run: at exit, the driver may be gone before the library is.
//
//===----------------------------------------------------------------------===//

#ifndef LOOPMAP_CORE_RUN_RUNTIME_RUNTIME_H
#define LOOPMAP_CORE_RUN_RUNTIME_RUNTIME_H

#include <cstdint>

namespace loopmap::runtime {

/// A library's header gives these numbers to its users.
enum Status : int32_t { Ok, NoGpu, BadArgument, OutOfMemory, DriverError };

/// Has a run wait for each launch, and time it.
struct Observer {
  /// Each launch passes the number of its op, and the bytes of its buffers.
  virtual void onLaunch(int64_t site, int64_t bytes) = 0;
  virtual void onLaunchEnd(float milliseconds) = 0;

protected:
  ~Observer() = default;
};

/// A TMA descriptor, in words. Dimensions count from the innermost.
struct TensorMapRequest {
  static constexpr int64_t maxRank = 5;

  /// These five have the driver's numbers.
  int64_t type, interleave, swizzle, promotion, fill;
  int64_t rank, elementBytes;
  struct Dimension {
    /// All are in elements.
    int64_t size, stride, box;
  } dimensions[maxRank];
};

struct DeviceInfo {
  char name[256];
  int major, minor;
};

/// Of the device that a run would take.
Status describeDevice(DeviceInfo &info);

Status runObserved(void (*body)(void *), void *frame, const char *ptx,
                   Observer &observer);

} // namespace loopmap::runtime

extern "C" {

/// Calls `body(frame)`, which may call the functions below. The first of those
/// that fails ends it, and whatever it still holds is then freed. `ptx` may be
/// null, and is the same in all runs. With `onDevice`, the work goes to the
/// caller's stream, and may outlast the run.
int32_t loopmapRun(void (*body)(void *), void *frame, const char *ptx,
                   int32_t onDevice, void *stream);

/// Frees the device memory that runs have kept, once no run is in progress.
int32_t loopmapFreeKeptMemory();

/// Why this thread's last run failed.
const char *loopmapLastError();

/// Has this thread's runs wait for each kernel, and add its time to `total`,
/// until that is null.
void loopmapTimeKernels(float *total);

/// With `isShared`, the host can reach the memory too.
void *loopmapAllocateDevice(int64_t bytes, int64_t isShared);
void loopmapFreeDevice(void *memory);
/// The device's copy of bytes that never change or move. There is at least one.
void *loopmapGetConstant(const void *constant, int64_t bytes);
void *loopmapAllocateHost(int64_t bytes);
void loopmapFreeHost(void *memory);

void loopmapCopy(void *target, const void *source, int64_t bytes);

/// Gives the descriptor in device memory, which `loopmapFreeDevice` frees.
void *loopmapMakeTensorMap(void *tensor,
                           const loopmap::runtime::TensorMapRequest *request);

/// `shape` has the grid, the block, the bytes of dynamic shared memory, and the
/// cluster, which is 1 by 1 by 1 if there is none.
void loopmapLaunch(const char *kernel, const int64_t *shape, void **parameters,
                   int64_t site, int64_t bytes);

/// Waits until the host can use its memory again.
void loopmapWait();

[[noreturn]] void loopmapRefuse(const char *message);
}

#endif // LOOPMAP_CORE_RUN_RUNTIME_RUNTIME_H
