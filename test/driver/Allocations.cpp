//===- Allocations.cpp - The mock driver's memory and copies --------------===//

#include "test/driver/State.h"

#include <bit>
#include <cstring>

using namespace loopmap;
using namespace loopmap::cuda;
using namespace loopmap::mock;

using ptx::Memory;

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

// NOLINTBEGIN(readability-identifier-naming,misc-use-internal-linkage)
extern "C" {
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
}
// NOLINTEND(readability-identifier-naming,misc-use-internal-linkage)
