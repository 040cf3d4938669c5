//===- Contexts.cpp - The mock driver's devices and contexts --------------===//

#include "test/driver/State.h"

#include <cstdio>
#include <cstdlib>
#include <utility>

using namespace loopmap;
using namespace loopmap::cuda;
using namespace loopmap::mock;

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

// NOLINTBEGIN(readability-identifier-naming,misc-use-internal-linkage)
extern "C" {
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

/// What `cudaDeviceReset` calls.
__attribute__((visibility("default"))) CUresult
cuDevicePrimaryCtxReset_v2(CUdevice device) {
  return serve(
      __func__, [&] { deactivate(findPrimary(device)); },
      Needs::Initialization);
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
}
// NOLINTEND(readability-identifier-naming,misc-use-internal-linkage)
