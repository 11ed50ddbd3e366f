// Streams, events and capture.

#include <utility>

#include "machine.h"

using namespace sim;

namespace {

void wait(Machine& m, int device, const Clock& target) {
  m.forbid_during_capture("a wait");
  m.timeline.wait(target);
  m.checked(&m.contexts[device]);
}

void poll(Machine& m, int device, const Clock& target) {
  m.forbid_during_capture("a query");
  const bool finished = m.timeline.poll(target);
  m.checked(&m.contexts[device]);
  if (!finished) refuse(CUDA_ERROR_NOT_READY);
}

}  // namespace

CUresult cuStreamCreate(CUstream* phStream, unsigned int Flags) {
  return enter(__func__, [&](Machine& m) {
    using enum Stream::Kind;
    const Stream::Kind kind = Flags & CU_STREAM_NON_BLOCKING ? NonBlocking : Blocking;
    *phStream = m.streams.add(&m.timeline.create_stream(m.current().device, kind));
  });
}

CUresult cuStreamDestroy(CUstream hStream) {
  return enter(__func__, [&](Machine& m) {
    m.streams.at(hStream)->destroyed = true;
    m.streams.remove(hStream);
  });
}

CUresult cuStreamGetCtx(CUstream hStream, CUcontext* pctx) {
  return enter(__func__, [&](Machine& m) { *pctx = &m.contexts[m.stream(hStream).device]; });
}

CUresult cuStreamSynchronize(CUstream hStream) {
  return enter(__func__, [&](Machine& m) {
    Stream& stream = m.stream(hStream);
    wait(m, stream.device, m.timeline.frontier(stream));
  });
}

CUresult cuStreamQuery(CUstream hStream) {
  return enter(__func__, [&](Machine& m) {
    Stream& stream = m.stream(hStream);
    poll(m, stream.device, m.timeline.frontier(stream));
  });
}

CUresult cuStreamWaitEvent(CUstream hStream, CUevent hEvent, unsigned int /*Flags*/) {
  return enter(__func__, [&](Machine& m) {
    Stream& stream = m.stream(hStream);
    m.timeline.frontier(stream);
    stream.clock.join(m.events.at(hEvent).clock);
  });
}

CUresult cuEventCreate(CUevent* phEvent, unsigned int /*Flags*/) {
  return enter(__func__, [&](Machine& m) { *phEvent = m.events.add({m.current().device, {}}); });
}

CUresult cuEventDestroy(CUevent hEvent) {
  return enter(__func__, [&](Machine& m) { m.events.remove(hEvent); });
}

CUresult cuEventRecord(CUevent hEvent, CUstream hStream) {
  return enter(__func__, [&](Machine& m) {
    Event& event = m.events.at(hEvent);
    Stream& stream = m.stream(hStream);
    if (event.device != stream.device) {
      violate(CUDA_ERROR_INVALID_HANDLE, "an event was recorded on a stream of another device");
    }
    event.clock = m.timeline.frontier(stream);
  });
}

CUresult cuEventSynchronize(CUevent hEvent) {
  return enter(__func__, [&](Machine& m) {
    const Event& event = m.events.at(hEvent);
    wait(m, event.device, event.clock);
  });
}

CUresult cuEventQuery(CUevent hEvent) {
  return enter(__func__, [&](Machine& m) {
    const Event& event = m.events.at(hEvent);
    poll(m, event.device, event.clock);
  });
}

// Every capture is global, and no graph is made: work on a capturing stream is a violation.
CUresult cuStreamBeginCapture(CUstream hStream, CUstreamCaptureMode /*mode*/) {
  return enter(__func__, [&](Machine& m) {
    Stream& stream = m.stream(hStream);
    if (stream.kind == Stream::Kind::Legacy) refuse(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    if (std::exchange(stream.capturing, true)) refuse(CUDA_ERROR_ILLEGAL_STATE);
  });
}

CUresult cuStreamEndCapture(CUstream hStream, CUgraph* phGraph) {
  return enter(__func__, [&](Machine& m) {
    if (!std::exchange(m.stream(hStream).capturing, false)) refuse(CUDA_ERROR_ILLEGAL_STATE);
    *phGraph = nullptr;
  });
}

CUresult cuStreamIsCapturing(CUstream hStream, CUstreamCaptureStatus* captureStatus) {
  return enter(__func__, [&](Machine& m) {
    const Stream& stream = m.stream(hStream);
    for (const Stream& other : m.timeline.streams()) {
      if (stream.kind == Stream::Kind::Legacy && other.kind == Stream::Kind::Blocking &&
          other.device == stream.device && other.capturing) {
        refuse(CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
      }
    }
    *captureStatus =
        stream.capturing ? CU_STREAM_CAPTURE_STATUS_ACTIVE : CU_STREAM_CAPTURE_STATUS_NONE;
  });
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode* mode) {
  return enter(__func__, [&](Machine&) { std::swap(*mode, this_thread().capture_mode); });
}
