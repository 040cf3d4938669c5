//===- Runtime.cpp - What compiled host code calls for the GPU ------------===//

#include "core/run/runtime/Runtime.h"
#include "core/run/runtime/Session.h"

#include <bit>
#include <cstdio>
#include <dlfcn.h>
#include <pthread.h>
#include <utility>

using namespace loopmap;
using namespace loopmap::cuda;
using namespace loopmap::runtime;

Driver runtime::driver;
Loaded *runtime::firstLoaded;
constinit thread_local Session *runtime::session;

static bool hasDriver;
static pthread_mutex_t loadLock = PTHREAD_MUTEX_INITIALIZER;
/// Runs share it, and kept memory is freed only while there is none.
static pthread_rwlock_t runLock =
    PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
static thread_local char lastError[1024];
static thread_local float *kernelTime;

//===----------------------------------------------------------------------===//
// Failures
//===----------------------------------------------------------------------===//

/// Keeps the first failure of a run.
static void record(Status status, const char *what, const char *detail = "") {
  if (session->status != Ok)
    return;
  session->status = status;
  std::snprintf(lastError, sizeof lastError, "%s%s", what, detail);
}

void runtime::leave() { std::longjmp(session->exit, 1); }

void runtime::fail(Status status, const char *what, const char *detail) {
  record(status, what, detail);
  leave();
}

bool runtime::check(CUresult result, const char *function, Status status,
                    const char *log) {
  if (result == CUDA_SUCCESS)
    return true;
  const char *name = nullptr;
  if (!driver.cuGetErrorName ||
      driver.cuGetErrorName(result, &name) != CUDA_SUCCESS)
    name = "an unknown error";
  // A kernel's fault shows only in a later call.
  const char *kernel = session->isBusy ? session->lastKernel : nullptr;
  char message[sizeof lastError];
  std::snprintf(message, sizeof message, "%s gives %s (%d)%s%s%s", function,
                name, int(result), kernel ? " at or after the launch of " : "",
                kernel ? kernel : "", *log ? ": " : "");
  record(result == CUDA_ERROR_OUT_OF_MEMORY ? OutOfMemory : status, message,
         log);
  return false;
}

//===----------------------------------------------------------------------===//
// The device
//===----------------------------------------------------------------------===//

void runtime::setLocked(bool isLocked) {
  if (session->holdsLock != isLocked)
    (isLocked ? pthread_mutex_lock : pthread_mutex_unlock)(&loadLock);
  session->holdsLock = isLocked;
}

/// Takes the lock, and notes the caller's context.
static void enterDriver() {
  setLocked(true);
  if (!hasDriver) {
    void *library = dlopen("libcuda.so.1", RTLD_NOW);
    if (!library)
      fail(NoGpu, "there is no CUDA driver: ", dlerror());
#define DRIVER_FUNCTION(name, ...)                                             \
  driver.name = reinterpret_cast<decltype(driver.name)>(dlsym(library, #name));
#include "core/run/runtime/Driver.def"
    if (!check(CALL(cuInit, 0), "there is no GPU to use: cuInit", NoGpu))
      leave();
    hasDriver = true;
  }
  MUST(cuCtxGetCurrent, &session->outerContext);
}

/// The calling thread's device, or else the first.
static CUdevice findDevice() {
  CUdevice device = 0;
  if (session->outerContext) {
    CUresult result = CALL(cuCtxGetDevice, &device);
    if (result == CUDA_SUCCESS)
      return device;
    // A context that was reset stays current.
    if (result != CUDA_ERROR_CONTEXT_IS_DESTROYED &&
        result != CUDA_ERROR_INVALID_CONTEXT) {
      check(result, "cuCtxGetDevice");
      leave();
    }
    for (Loaded *loaded = firstLoaded; loaded; loaded = loaded->next)
      if (loaded->context == session->outerContext && loaded->retained >= 0)
        return loaded->retained;
  }
  if (!check(CALL(cuDeviceGet, &device, 0),
             "there is no GPU to use: cuDeviceGet", NoGpu))
    leave();
  return device;
}

/// Work on the caller's device memory goes to the context of its stream. Any
/// other goes to a primary context, which the CUDA runtime uses too.
static CUcontext findContext() {
  CUcontext context = session->onDevice ? session->outerContext : nullptr;
  if (!isDefaultStream(session->stream))
    MUST(cuStreamGetCtx, session->stream, &context);
  if (context)
    return context;
  // This also brings it back after a reset.
  CUdevice device = findDevice();
  MUST(cuDevicePrimaryCtxRetain, &context, device);
  session->retained = device;
  return context;
}

static CUmodule loadModule() {
  char log[512] = "";
  CUjit_option options[] = {CU_JIT_ERROR_LOG_BUFFER,
                            CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  void *values[] = {log, reinterpret_cast<void *>(sizeof log - 1)};
  CUmodule module = nullptr;
  if (!check(
          CALL(cuModuleLoadDataEx, &module, session->ptx, 2, options, values),
          "cuModuleLoadDataEx", DriverError, log))
    leave();
  return module;
}

static Loaded *findLoaded(CUcontext context) {
  unsigned long long id = 0;
  // Before CUDA 12 there are no ids, and a launch after a reset fails.
  if (driver.cuCtxGetId)
    MUST(cuCtxGetId, context, &id);
  for (Loaded *loaded = firstLoaded; loaded; loaded = loaded->next)
    if (loaded->context == context && loaded->id == id)
      return loaded;
  return firstLoaded = create(Loaded{firstLoaded, context, id});
}

void runtime::enterDevice() {
  if (session->loaded)
    return;
  enterDriver();
  CUcontext context = findContext();
  MUST(cuCtxSetCurrent, context);
  session->hasSetContext = true;
  Loaded *loaded = findLoaded(context);
  if (session->ptx && !loaded->module)
    loaded->module = loadModule();
  if (loaded->retained < 0)
    loaded->retained = std::exchange(session->retained, -1);
  session->loaded = loaded;
  setLocked(false);
  if (session->onDevice)
    return;
  MUST(cuStreamCreate, &session->stream, CU_STREAM_NON_BLOCKING);
  session->ownsStream = true;
}

bool runtime::synchronize() {
  bool worked = !session->isBusy || TRY(cuStreamSynchronize, session->stream);
  session->isBusy = session->touchesHost = false;
  return worked;
}

static void endSession() {
  setLocked(false);
  if (!session->onDevice || session->touchesHost || session->status != Ok)
    synchronize();
  returnMemory();
  for (CUevent event : session->events)
    if (event)
      TRY(cuEventDestroy_v2, event);
  if (session->ownsStream)
    TRY(cuStreamDestroy_v2, session->stream);
  if (session->hasSetContext)
    TRY(cuCtxSetCurrent, session->outerContext);
  if (session->retained >= 0)
    TRY(cuDevicePrimaryCtxRelease_v2, session->retained);
}

static Status runSession(Session &own, void (*body)(void *), void *frame) {
  session = &own;
  *lastError = 0;
  if (setjmp(session->exit) == 0) {
    // Without a GPU, nothing of the caller's is half done.
    if (session->ptx)
      enterDevice();
    body(frame);
  }
  endSession();
  Status status = session->status;
  session = nullptr;
  return status;
}

int32_t loopmapRun(void (*body)(void *), void *frame, const char *ptx,
                   int32_t onDevice, void *stream) {
  Session own{.ptx = ptx,
              .onDevice = onDevice != 0,
              .stream = static_cast<CUstream>(stream)};
  pthread_rwlock_rdlock(&runLock);
  Status status = runSession(own, body, frame);
  pthread_rwlock_unlock(&runLock);
  return status;
}

int32_t loopmapFreeKeptMemory() {
  Session own;
  pthread_rwlock_wrlock(&runLock);
  Status status = runSession(
      own,
      [](void *) {
        if (!firstLoaded)
          return;
        enterDriver();
        freeKeptMemory();
      },
      nullptr);
  pthread_rwlock_unlock(&runLock);
  return status;
}

Status loopmap::runtime::runObserved(void (*body)(void *), void *frame,
                                     const char *ptx, Observer &observer) {
  Session own{.ptx = ptx, .observer = &observer};
  return runSession(own, body, frame);
}

Status loopmap::runtime::describeDevice(DeviceInfo &info) {
  Session own;
  auto describe = [](void *frame) {
    auto &found = *static_cast<DeviceInfo *>(frame);
    enterDriver();
    CUdevice device = findDevice();
    MUST(cuDeviceGetName, found.name, sizeof found.name, device);
    MUST(cuDeviceGetAttribute, &found.major,
         CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device);
    MUST(cuDeviceGetAttribute, &found.minor,
         CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device);
  };
  return runSession(own, describe, &info);
}

const char *loopmapLastError() { return lastError; }

void loopmapTimeKernels(float *total) { kernelTime = total; }

void loopmapRefuse(const char *message) { fail(BadArgument, message); }

//===----------------------------------------------------------------------===//
// Launches
//===----------------------------------------------------------------------===//

void loopmapWait() {
  if ((session->touchesHost || session->sharesMemory) && !synchronize())
    leave();
}

void *loopmapMakeTensorMap(void *tensor, const TensorMapRequest *request) {
  constexpr int64_t maxRank = TensorMapRequest::maxRank;
  enterDevice();
  if (request->dimensions[0].stride != 1)
    fail(BadArgument, "the rows of a TMA descriptor's tensor must be dense");
  uint64_t sizes[maxRank], strides[maxRank];
  uint32_t box[maxRank], steps[maxRank];
  for (int64_t dim = 0; dim < request->rank; ++dim) {
    const TensorMapRequest::Dimension &own = request->dimensions[dim];
    sizes[dim] = own.size;
    strides[dim] = own.stride * request->elementBytes;
    box[dim] = own.box > 0 && own.box <= INT32_MAX ? own.box : 0;
    steps[dim] = 1;
  }
  CUtensorMap map;
  if (!check(CALL(cuTensorMapEncodeTiled, &map,
                  CUtensorMapDataType(request->type), request->rank, tensor,
                  sizes, strides + 1, box, steps,
                  CUtensorMapInterleave(request->interleave),
                  CUtensorMapSwizzle(request->swizzle),
                  CUtensorMapL2promotion(request->promotion),
                  CUtensorMapFloatOOBfill(request->fill)),
             "cuTensorMapEncodeTiled", BadArgument))
    leave();
  void *copy = loopmapAllocateDevice(sizeof map, /*isShared=*/0);
  loopmapCopy(copy, &map, sizeof map);
  loopmapWait();
  return copy;
}

void loopmapLaunch(const char *kernel, const int64_t *shape, void **parameters,
                   int64_t site, int64_t bytes) {
  enterDevice();
  Observer *observer = session->observer;
  if (observer)
    observer->onLaunch(site, bytes);
  unsigned sizes[10];
  for (int index = 0; index < 10; ++index) {
    sizes[index] = unsigned(shape[index]);
    if (shape[index] < 0 || shape[index] > INT32_MAX)
      fail(DriverError, "a size is out of range in the launch of ", kernel);
  }
  session->lastKernel = kernel;
  session->isBusy = true;
  CUfunction function = nullptr;
  MUST(cuModuleGetFunction, &function, session->loaded->module, kernel);
  bool isTimed = observer || kernelTime;
  CUevent *events = session->events;
  for (int index = 0; isTimed && index < 2; ++index)
    if (!events[index])
      MUST(cuEventCreate, &events[index], 0);
  // Past 48 KiB in all, a kernel has to ask for it. No other thread may lower
  // the limit before the launch.
  if (sizes[6] != 0) {
    setLocked(true);
    MUST(cuFuncSetAttribute, function,
         CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, int(sizes[6]));
  }
  if (isTimed)
    MUST(cuEventRecord, events[0], session->stream);
  if (sizes[7] == 1 && sizes[8] == 1 && sizes[9] == 1) {
    MUST(cuLaunchKernel, function, sizes[0], sizes[1], sizes[2], sizes[3],
         sizes[4], sizes[5], sizes[6], session->stream, parameters, nullptr);
  } else {
    CUlaunchAttribute cluster{CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION,
                              {sizes[7], sizes[8], sizes[9]}};
    CUlaunchConfig config{.grid = {sizes[0], sizes[1], sizes[2]},
                          .block = {sizes[3], sizes[4], sizes[5]},
                          .sharedMemBytes = sizes[6],
                          .hStream = session->stream,
                          .attrs = &cluster,
                          .numAttrs = 1};
    MUST(cuLaunchKernelEx, &config, function, parameters, nullptr);
  }
  setLocked(false);
  if (!isTimed)
    return;
  float milliseconds = 0;
  MUST(cuEventRecord, events[1], session->stream);
  if (!synchronize())
    leave();
  MUST(cuEventElapsedTime, &milliseconds, events[0], events[1]);
  if (observer)
    observer->onLaunchEnd(milliseconds);
  else
    *kernelTime += milliseconds;
}

//===----------------------------------------------------------------------===//
// What LLVM calls, and libgcc has only since GCC 13
//===----------------------------------------------------------------------===//

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
/// The bf16 goes in the low half of a floating-point register.
extern "C" __attribute__((weak)) float __truncsfbf2(float value) {
  auto bits = std::bit_cast<uint32_t>(value);
  bits = __builtin_isnan(value) ? bits | 0x400000
                                : bits + 0x7fff + (bits >> 16 & 1);
  return std::bit_cast<float>(bits >> 16);
}

extern "C" __attribute__((weak)) float __truncdfbf2(double value) {
  // An inexact result is made odd, so that it is not rounded twice.
  auto single = float(value);
  auto bits = std::bit_cast<uint32_t>(single);
  if (single != value && !__builtin_isnan(value))
    bits = (bits - (__builtin_fabs(single) > __builtin_fabs(value))) | 1;
  return __truncsfbf2(std::bit_cast<float>(bits));
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)
