// Stream capture, and the calls that it forbids. A graph is one stream's work, in order.
#pragma once

#include <thread>

#include "streams.h"

namespace standin {

enum CaptureMode { GLOBAL, THREAD_LOCAL, RELAXED };

struct Graph {
    Context* context;
    std::vector<Work> nodes;
};

struct Capture {
    Graph graph;
    CaptureMode mode;
    std::thread::id thread = std::this_thread::get_id();
    bool is_invalid = false;
};

// The captures that have begun and not ended.
inline std::vector<std::shared_ptr<Capture>> captures;

// An illegal call also spoils the capture.
inline void forbid(Capture* capture, Result code, const char* reason) {
    if (!capture) return;
    capture->is_invalid = true;
    throw Error{code, reason};
}

// For the calls that the manual names potentially unsafe, such as allocating and waiting.
inline void forbid_during_capture() {
    for (auto& capture : captures) {
        bool is_mine = capture->thread == std::this_thread::get_id();
        if (capture->mode == GLOBAL || (capture->mode == THREAD_LOCAL && is_mine)) {
            forbid(capture.get(), STREAM_CAPTURE_UNSUPPORTED, "not permitted during a capture");
        }
    }
}

inline void forbid_in_capture(Stream& stream) {
    forbid(stream.capture.get(), STREAM_CAPTURE_UNSUPPORTED, "not permitted in a stream that is capturing");
}

inline void submit(Stream& stream, Work work) {
    if (!stream.capture) return stream.push({std::move(work)});
    require(!stream.capture->is_invalid, STREAM_CAPTURE_INVALIDATED, "an earlier error spoilt the capture");
    stream.capture->graph.nodes.push_back(std::move(work));
}

}  // namespace standin
