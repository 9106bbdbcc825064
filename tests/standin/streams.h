// Streams put their work off until something waits for it, which is the worst that a card may do.
#pragma once

#include <algorithm>
#include <chrono>
#include <deque>
#include <functional>
#include <memory>
#include <vector>

#include "errors.h"
#include "settings.h"

namespace standin {

using Work = std::function<void()>;

struct Context;
struct Stream;

// A place in a stream, which is reached when that many of its tasks are done.
struct Mark {
    Stream* stream = nullptr;
    size_t tasks = 0;

    bool is_reached() const;
    void reach() const;
};

struct Task {
    Work work;
    Mark after;
};

struct Stream {
    Context* context;
    std::deque<Task> queue;
    size_t done = 0;
    bool is_destroyed = false;

    Mark end() { return {this, done + queue.size()}; }
    void run_next();
    void push(Task task);
};

// A card's primary context.
struct Context {
    int card;
    int references = 0;
    // A kernel's fault, which every later call returns.
    Error fault;
    // The first is the default stream. Marks point to them, so none is ever removed.
    std::deque<Stream> streams;

    void finish() {
        for (Stream& stream : streams) stream.end().reach();
    }

    // Lets the other streams overtake `last` as far as their events allow.
    void hurry_all_but(const Stream* last) {
        for (Stream& stream : streams) {
            while (&stream != last && !stream.queue.empty() && stream.queue.front().after.is_reached()) {
                stream.run_next();
            }
        }
    }
};

inline bool Mark::is_reached() const { return !stream || stream->done >= tasks; }

inline void Mark::reach() const {
    while (!is_reached()) {
        stream->queue.front().after.reach();
        // A missing wait may show in either order, so the two modes take one each.
        if (settings.check) stream->context->hurry_all_but(stream);
        stream->run_next();
    }
}

inline void Stream::run_next() {
    try {
        if (queue.front().work && !context->fault.code) queue.front().work();
    } catch (const Error& error) {
        context->fault = error;
        fprintf(stderr, "stand-in: %s\n", error.reason.c_str());
    }
    queue.pop_front();
    done++;
}

inline void Stream::push(Task task) {
    // A real queue fills up too, and then makes the host wait.
    constexpr size_t CAPACITY = 1024;
    if (queue.size() == CAPACITY) Mark{this, done + 1}.reach();
    queue.push_back(std::move(task));
}

inline void throw_fault(const Context& context) {
    if (context.fault.code) throw context.fault;
}

// The host blocks.
inline void wait_for(Mark mark) {
    log("wait");
    mark.reach();
    if (mark.stream) throw_fault(*mark.stream->context);
}

struct Event {
    using Time = std::chrono::steady_clock::time_point;

    Context* context;
    bool has_timing;
    Mark mark;
    std::shared_ptr<Time> time;
};

}  // namespace standin
