// The driver's calls for streams, events and graphs.
#pragma once

#include "calls.h"

namespace standin {

API cuStreamCreate(Stream** created, unsigned flags) {
    constexpr unsigned NON_BLOCKING = 1;
    return call(__func__, [&] {
        require(flags == NON_BLOCKING, NOT_SUPPORTED, "the stand-in has only non-blocking streams");
        *created = &context().streams.emplace_back(Stream{&context()});
    });
}

API cuStreamDestroy_v2(Stream* stream) {
    return call(__func__, [&] { stream_of(stream).is_destroyed = true; });
}

API cuStreamSynchronize(Stream* handle) {
    return call(__func__, [&] {
        Stream& stream = stream_of(handle);
        forbid_in_capture(stream);
        forbid_during_capture();
        wait_for(stream.end());
    });
}

API cuStreamWaitEvent(Stream* handle, Event* event, unsigned) {
    return call(__func__, [&] {
        Stream& stream = stream_of(handle);
        if (event->capture != stream.capture) {
            forbid(event->capture.get(), NOT_SUPPORTED, "the stand-in captures one stream to a graph");
            if (event->mark.stream) {
                forbid(stream.capture.get(), STREAM_CAPTURE_ISOLATION, "a capture waits for work outside it");
            }
        }
        if (!stream.capture) stream.push({nullptr, event->mark});
    });
}

API cuEventCreate(Event** created, unsigned flags) {
    constexpr unsigned DISABLE_TIMING = 2;
    return call(__func__, [&] { *created = new Event{&context(), !(flags & DISABLE_TIMING)}; });
}

API cuEventDestroy_v2(Event* event) {
    return call(__func__, [&] { delete event; });
}

API cuEventRecord(Event* handle, Stream* stream_handle) {
    return call(__func__, [&] {
        Event& event = owned(handle);
        Stream& stream = stream_of(stream_handle);
        event.capture = stream.capture;
        if (stream.capture) return;
        event.time = std::make_shared<Event::Time>();
        stream.push({[time = event.time] { *time = std::chrono::steady_clock::now(); }});
        event.mark = stream.end();
    });
}

inline Mark mark_of(const Event* event) {
    forbid(event->capture.get(), CAPTURED_EVENT, "the event was recorded during a capture");
    forbid_during_capture();
    return event->mark;
}

API cuEventSynchronize(Event* event) {
    return call(__func__, [&] { wait_for(mark_of(event)); });
}

// The first answer is no, and the work is then done, so that a loop which polls comes to an end.
API cuEventQuery(Event* event) {
    return call(__func__, [&] {
        Mark mark = mark_of(event);
        bool was_reached = mark.is_reached();
        mark.reach();
        throw_fault(*event->context);
        require(was_reached, NOT_READY, "device not ready");
    });
}

API cuEventElapsedTime(float* milliseconds, Event* start, Event* end) {
    return call(__func__, [&] {
        for (Event* event : {start, end}) {
            require(mark_of(event).is_reached(), NOT_READY, "device not ready");
            require(event->has_timing && event->time, INVALID_HANDLE, "the event has recorded no time");
        }
        *milliseconds = std::chrono::duration<float, std::milli>(*end->time - *start->time).count();
    });
}

API cuStreamBeginCapture_v2(Stream* handle, CaptureMode mode) {
    return call(__func__, [&] {
        require(handle, STREAM_CAPTURE_UNSUPPORTED, "the default stream cannot be captured");
        Stream& stream = stream_of(handle);
        require(!stream.capture, ILLEGAL_STATE, "the stream is already capturing");
        stream.capture = captures.emplace_back(new Capture{{stream.context}, mode});
    });
}

API cuStreamIsCapturing(Stream* handle, int* status) {
    enum { NONE, ACTIVE, INVALIDATED };
    return call(__func__, [&] {
        auto& capture = stream_of(handle).capture;
        *status = !capture ? NONE : capture->is_invalid ? INVALIDATED : ACTIVE;
    });
}

API cuStreamEndCapture(Stream* handle, Graph** graph) {
    return call(__func__, [&] {
        *graph = nullptr;
        Stream& stream = stream_of(handle);
        require(stream.capture != nullptr, ILLEGAL_STATE, "the stream is not capturing");
        require(stream.capture->mode == RELAXED || stream.capture->thread == std::this_thread::get_id(),
                STREAM_CAPTURE_WRONG_THREAD, "another thread began the capture");
        auto capture = std::move(stream.capture);
        std::erase(captures, capture);
        require(!capture->is_invalid, STREAM_CAPTURE_INVALIDATED, "an earlier error spoilt the capture");
        *graph = new Graph(std::move(capture->graph));
    });
}

// Launches that are still queued share its nodes, and so outlive it.
struct Executable {
    Context* context;
    std::shared_ptr<std::vector<Work>> nodes;
};

API cuGraphInstantiateWithFlags(Executable** created, Graph* graph, unsigned long long flags) {
    constexpr unsigned long long UPLOAD = 2;
    return call(__func__, [&] {
        require(!(flags & UPLOAD), INVALID_VALUE, "only cuGraphInstantiateWithParams can upload");
        *created = new Executable{owned(graph).context, std::make_shared<std::vector<Work>>(graph->nodes)};
    });
}

API cuGraphUpload(Executable* executable, Stream* stream) {
    return call(__func__, [&] {
        owned(executable);
        forbid_in_capture(stream_of(stream));
    });
}

API cuGraphLaunch(Executable* executable, Stream* handle) {
    return call(__func__, [&] {
        Stream& stream = stream_of(handle);
        forbid_in_capture(stream);
        log("nodes", std::to_string(owned(executable).nodes->size()).c_str());
        stream.push({[nodes = executable->nodes] {
            for (const Work& node : *nodes) node();
        }});
    });
}

API cuGraphExecDestroy(Executable* executable) {
    return call(__func__, [&] { delete executable; });
}

API cuGraphDestroy(Graph* graph) {
    return call(__func__, [&] { delete graph; });
}

}  // namespace standin
