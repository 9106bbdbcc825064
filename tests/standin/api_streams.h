// The driver's calls for streams and events.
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
        wait_for(stream_of(handle).end());
    });
}

API cuStreamWaitEvent(Stream* handle, Event* event, unsigned) {
    return call(__func__, [&] { stream_of(handle).push({nullptr, event->mark}); });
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
        event.time = std::make_shared<Event::Time>();
        stream.push({[time = event.time] { *time = std::chrono::steady_clock::now(); }});
        event.mark = stream.end();
    });
}

API cuEventSynchronize(Event* event) {
    return call(__func__, [&] { wait_for(event->mark); });
}

// The first answer is no, and the work is then done, so that a loop which polls comes to an end.
API cuEventQuery(Event* event) {
    return call(__func__, [&] {
        Mark mark = event->mark;
        bool was_reached = mark.is_reached();
        mark.reach();
        throw_fault(*event->context);
        require(was_reached, NOT_READY, "device not ready");
    });
}

API cuEventElapsedTime(float* milliseconds, Event* start, Event* end) {
    return call(__func__, [&] {
        for (Event* event : {start, end}) {
            require(event->mark.is_reached(), NOT_READY, "device not ready");
            require(event->has_timing && event->time, INVALID_HANDLE, "the event has recorded no time");
        }
        *milliseconds = std::chrono::duration<float, std::milli>(*end->time - *start->time).count();
    });
}

}  // namespace standin
