//===- Streams.cpp - The mock driver's streams and events -----------------===//

#include "test/driver/State.h"

#include <utility>

using namespace loopmap;
using namespace loopmap::cuda;
using namespace loopmap::mock;

using Clock = std::chrono::steady_clock;

Stream &mock::findStream(CUstream stream) {
  return isDefaultStream(stream) ? current->defaultStream : *use(stream);
}

void mock::drain(Stream &stream) {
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

// NOLINTBEGIN(readability-identifier-naming,misc-use-internal-linkage)
extern "C" {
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
