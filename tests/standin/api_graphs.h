// The driver's calls for graphs. Of the nodes that are ready, the one that was added last runs first,
// so that a missing edge changes a result.
#pragma once

#include "api_kernels.h"

namespace standin {

struct Node {
    Launch launch;
    std::vector<const Node*> after;
    // The longest chain of nodes that ends in it.
    size_t depth;
};

struct Graph {
    Context* context;
    std::deque<Node> nodes;
};

// Launches that are still queued share its nodes, and so outlive it.
struct Executable {
    Context* context;
    std::shared_ptr<std::vector<Launch>> in_order;
    size_t depth;
};

// What cuda.h calls CUDA_KERNEL_NODE_PARAMS_v2.
struct KernelNode {
    Function* function;
    Index grid, threads;
    unsigned shared;
    char** arguments;
    void** extra;
    void *kernel, *context;
};

API cuGraphCreate(Graph** created, unsigned flags) {
    return call(__func__, [&] {
        require(flags == 0, INVALID_VALUE, "the flags must be 0");
        *created = new Graph{&context()};
    });
}

API cuGraphAddKernelNode_v2(Node** created, Graph* handle, const Node** first, size_t count, const KernelNode* given) {
    return call(__func__, [&] {
        Graph& graph = owned(handle);
        Node node{checked_launch(given->function, given->grid, given->threads, given->shared, given->arguments, given->extra),
                  {first, first + count}, 1};
        for (const Node* earlier : node.after) {
            auto is_it = [&](const Node& other) { return &other == earlier; };
            require(std::ranges::any_of(graph.nodes, is_it), INVALID_VALUE, "a dependency is not in the graph");
            require(std::ranges::count(node.after, earlier) == 1, INVALID_VALUE, "a dependency is repeated");
            node.depth = std::max(node.depth, earlier->depth + 1);
        }
        *created = &graph.nodes.emplace_back(std::move(node));
    });
}

API cuGraphInstantiateWithFlags(Executable** created, Graph* handle, unsigned long long flags) {
    return call(__func__, [&] {
        require(flags == 0, NOT_SUPPORTED, "the stand-in's graphs take no flags");
        Graph& graph = owned(handle);
        *created = new Executable{graph.context, std::make_shared<std::vector<Launch>>(), 0};
        std::vector<const Node*> done;
        auto is_done = [&](const Node* node) { return std::ranges::count(done, node) > 0; };
        while (done.size() < graph.nodes.size()) {
            const Node& next = *std::find_if(graph.nodes.rbegin(), graph.nodes.rend(), [&](const Node& node) {
                return !is_done(&node) && std::ranges::all_of(node.after, is_done);
            });
            done.push_back(&next);
            (*created)->in_order->push_back(next.launch);
            (*created)->depth = std::max((*created)->depth, next.depth);
        }
    });
}

API cuGraphLaunch(Executable* handle, Stream* stream) {
    return call(__func__, [&] {
        const Executable& executable = owned(handle);
        log("nodes", std::to_string(executable.in_order->size()).c_str());
        log("depth", std::to_string(executable.depth).c_str());
        stream_of(stream).push({[launches = executable.in_order] {
            for (const Launch& launch : *launches) run(launch);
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
