//===- State.cpp - What every call of the mock driver does ----------------===//

#include "test/driver/State.h"

#include <cstdio>
#include <cstdlib>
#include <cstring>

using namespace loopmap;
using namespace loopmap::cuda;
using namespace loopmap::mock;

// Libraries call the driver while they are unloaded, so it is never destroyed.
State &mock::state = *new State;
thread_local CUcontext mock::current;

static int readSetting(const char *name, int otherwise) {
  const char *text = std::getenv(name);
  return text ? std::stoi(text) : otherwise;
}

int mock::getCapability() { return readSetting("MOCK_CUDA_DEVICE", 80); }

void mock::require(bool holds, const char *rule) {
  if (holds)
    return;
  std::fprintf(stderr, "mock driver: misuse: %s\n", rule);
  std::_Exit(70);
}

CUresult mock::serve(const char *name, const std::function<void()> &body,
                     Needs needs) {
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
