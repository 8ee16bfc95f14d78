// Graphs: captured or built, and launched.

#include "interposer/api/requests.hpp"

using namespace warpcheck;
using namespace warpcheck::interposer;

namespace {

Work admitted(EmulatedGpu& gpu, Work work) {
  gpu.runner.admit(work);
  return work;
}

Work work_of(EmulatedGpu& gpu, const cudaKernelNodeParams* node) {
  require(node != nullptr);
  return admitted(gpu, {launch_of(gpu, node->func,
                                  shape_of(node->gridDim, node->blockDim, node->sharedMemBytes),
                                  {node->kernelParams, node->extra})});
}

Work work_of(EmulatedGpu& gpu, const cudaMemsetParams* node) {
  require(node != nullptr && node->elementSize <= 4 && std::has_single_bit(node->elementSize));
  return admitted(
      gpu, {fill_of(gpu, {address_of(node->dst), node->pitch}, node->value, node->elementSize,
                    {node->width * node->elementSize, node->height})});
}

Work work_of(EmulatedGpu& gpu, const cudaHostNodeParams* node) {
  require(node != nullptr && node->fn != nullptr);
  return admitted(gpu, {HostCall{[call = *node] { call.fn(call.userData); }}});
}

void add_node(EmulatedGpu& gpu, cudaGraphNode_t* node, cudaGraph_t graph,
              std::span<const cudaGraphNode_t> after, cudaGraphNodeType type, Work work) {
  put(node, gpu.streams.graphs.at(graph).add(type, std::move(work), after));
}

Graph::Node& node_of(EmulatedGpu& gpu, cudaGraphNode_t node) {
  for (auto& [handle, graph] : gpu.streams.graphs) {
    if (graph.has(node)) return graph.node(node);
  }
  throw Error{cudaErrorInvalidValue};
}

void put_nodes(const Graph& graph, cudaGraphNode_t* nodes, std::size_t* count) {
  require(count != nullptr);
  const std::size_t room = nodes == nullptr ? 0 : *count, size = graph.nodes().size();
  for (std::size_t k = 0; k < room; ++k) nodes[k] = k < size ? graph.nodes()[k].handle : nullptr;
  *count = nodes == nullptr ? size : std::min(room, size);
}

void instantiate(EmulatedGpu& gpu, cudaGraphExec_t* executable, cudaGraph_t graph) {
  put(executable, gpu.streams.executables.add(ExecutableGraph(gpu.streams.graphs.at(graph))));
}

void update(EmulatedGpu& gpu, cudaGraphExec_t executable, cudaGraph_t graph, auto* outcome) {
  const cudaGraphExecUpdateResult result =
      gpu.streams.executables.at(executable).update(gpu.streams.graphs.at(graph));
  require(outcome != nullptr);
  *outcome = {static_cast<decltype(outcome->result)>(result)};
  require(result == cudaGraphExecUpdateSuccess, cudaErrorGraphExecUpdateFailure);
}

void put_capture(EmulatedGpu& gpu, cudaStream_t stream, auto* status, auto* id, cudaGraph_t* graph,
                 const cudaGraphNode_t** frontier, auto* edges, std::size_t* count) {
  put(status, gpu.streams.capture_status(stream));
  const Stream& on = gpu.streams.at(stream);
  put_if_asked(id, on.capture ? on.capture->id : 0);
  put_if_asked(graph, on.capture ? on.capture->graph : nullptr);
  put_if_asked(frontier, on.frontier.data());
  put_if_asked(edges, nullptr);
  put_if_asked(count, on.frontier.size());
}

void exchange_mode(auto* mode) {
  require(mode != nullptr);
  put(mode, std::exchange(Streams::mode_of_thread(), static_cast<cudaStreamCaptureMode>(*mode)));
}

}  // namespace

// clang-format off
ENTRY(cudaStreamBeginCapture, (stream, mode), gpu.streams.begin_capture(stream, mode))
ENTRY(cudaStreamEndCapture, (stream, graph), gpu.streams.end_capture(stream, graph))
ENTRY(cudaStreamIsCapturing, (stream, status), put(status, gpu.streams.capture_status(stream)))
ENTRY(cudaStreamGetCaptureInfo, (stream, status, id, graph, frontier, edges, count), put_capture(gpu, stream, status, id, graph, frontier, edges, count))
DEVICE_ENTRY(cudaThreadExchangeStreamCaptureMode, (mode), exchange_mode(mode))
ENTRY(cudaGraphCreate, (graph, flags), put(graph, gpu.streams.graphs.add({})))
ENTRY(cudaGraphClone, (clone, graph), put(clone, gpu.streams.graphs.add(gpu.streams.graphs.at(graph).clone())))
ENTRY(cudaGraphDestroy, (graph), gpu.streams.graphs.erase(graph))
ENTRY(cudaGraphAddEmptyNode, (node, graph, after, count), add_node(gpu, node, graph, {after, count}, cudaGraphNodeTypeEmpty, {}))
ENTRY(cudaGraphAddKernelNode, (node, graph, after, count, launch), add_node(gpu, node, graph, {after, count}, cudaGraphNodeTypeKernel, work_of(gpu, launch)))
ENTRY(cudaGraphAddMemsetNode, (node, graph, after, count, fill), add_node(gpu, node, graph, {after, count}, cudaGraphNodeTypeMemset, work_of(gpu, fill)))
ENTRY(cudaGraphAddHostNode, (node, graph, after, count, function), add_node(gpu, node, graph, {after, count}, cudaGraphNodeTypeHost, work_of(gpu, function)))
ENTRY(cudaGraphAddMemcpyNode, (node, graph, after, count, copy), add_node(gpu, node, graph, {after, count}, cudaGraphNodeTypeMemcpy, admitted(gpu, {copy_of(gpu, copy)})))
ENTRY(cudaGraphAddMemcpyNode1D, (node, graph, after, count, to, from, bytes, kind),
      add_node(gpu, node, graph, {after, count}, cudaGraphNodeTypeMemcpy, admitted(gpu, {copy_of(gpu, {address_of(to)}, {address_of(from)}, {bytes}, kind)})))
ENTRY(cudaGraphAddDependencies, (graph, from, to, edges, count), for (std::size_t k = 0; k < count; ++k) gpu.streams.graphs.at(graph).add_edge(from[k], to[k]))
ENTRY(cudaGraphGetNodes, (graph, nodes, count), put_nodes(gpu.streams.graphs.at(graph), nodes, count))
ENTRY(cudaGraphNodeGetType, (node, type), put(type, node_of(gpu, node).type))
ENTRY(cudaGraphKernelNodeSetParams, (node, launch), require(node_of(gpu, node).type == cudaGraphNodeTypeKernel); node_of(gpu, node).work = work_of(gpu, launch))
ENTRY(cudaGraphInstantiate, (executable, graph, flags), instantiate(gpu, executable, graph))
ENTRY(cudaGraphInstantiateWithFlags, (executable, graph, flags), instantiate(gpu, executable, graph))
ENTRY(cudaGraphUpload, (executable, stream), gpu.streams.executables.at(executable))
NOTED_ENTRY(cudaGraphLaunch, (executable, stream), CallRecord::note_work(call, stream), gpu.streams.launch(executable, stream))
ENTRY(cudaGraphExecKernelNodeSetParams, (executable, node, launch), gpu.streams.executables.at(executable).replace(node, cudaGraphNodeTypeKernel, work_of(gpu, launch)))
ENTRY(cudaGraphExecUpdate, (executable, graph, outcome), update(gpu, executable, graph, outcome))
ENTRY(cudaGraphExecDestroy, (executable), gpu.streams.executables.erase(executable))

ENTRY(cuStreamBeginCapture, (stream, mode), gpu.streams.begin_capture(stream, static_cast<cudaStreamCaptureMode>(mode)))
ENTRY(cuStreamEndCapture, (stream, graph), gpu.streams.end_capture(stream, graph))
ENTRY(cuStreamIsCapturing, (stream, status), put(status, gpu.streams.capture_status(stream)))
ENTRY(cuStreamGetCaptureInfo, (stream, status, id, graph, frontier, edges, count), put_capture(gpu, stream, status, id, graph, frontier, edges, count))
DEVICE_ENTRY(cuThreadExchangeStreamCaptureMode, (mode), exchange_mode(mode))
ENTRY(cuGraphDestroy, (graph), gpu.streams.graphs.erase(graph))
ENTRY(cuGraphGetNodes, (graph, nodes, count), put_nodes(gpu.streams.graphs.at(graph), nodes, count))
ENTRY(cuGraphInstantiateWithFlags, (executable, graph, flags), instantiate(gpu, executable, graph))
ENTRY(cuGraphUpload, (executable, stream), gpu.streams.executables.at(executable))
NOTED_ENTRY(cuGraphLaunch, (executable, stream), CallRecord::note_work(call, stream), gpu.streams.launch(executable, stream))
ENTRY(cuGraphExecUpdate, (executable, graph, outcome), update(gpu, executable, graph, outcome))
ENTRY(cuGraphExecDestroy, (executable), gpu.streams.executables.erase(executable))
// clang-format on
