#include "interposer/graph.hpp"

#include <algorithm>

namespace warpcheck::interposer {
namespace {

/// Each node comes after those that it depends on.
std::vector<std::size_t> topological_order(const std::vector<Graph::Node>& nodes) {
  std::vector<std::size_t> order, waiting(nodes.size());
  std::vector<std::vector<std::size_t>> followers(nodes.size());
  for (std::size_t k = 0; k < nodes.size(); ++k) {
    waiting[k] = nodes[k].after.size();
    if (waiting[k] == 0) order.push_back(k);
    for (const std::size_t before : nodes[k].after) followers[before].push_back(k);
  }
  for (std::size_t next = 0; next < order.size(); ++next) {
    for (const std::size_t follower : followers[order[next]]) {
      if (--waiting[follower] == 0) order.push_back(follower);
    }
  }
  require(order.size() == nodes.size());
  return order;
}

}  // namespace

std::size_t Graph::position_of(cudaGraphNode_t handle) const {
  require(has(handle));
  return positions_.at(handle);
}

cudaGraphNode_t Graph::add(cudaGraphNodeType type, Work work,
                           std::span<const cudaGraphNode_t> after) {
  Node added{static_cast<cudaGraphNode_t>(new_handle()), type, std::move(work)};
  for (cudaGraphNode_t before : after) added.after.push_back(position_of(before));
  positions_[added.handle] = nodes_.size();
  return nodes_.emplace_back(std::move(added)).handle;
}

void Graph::add_edge(cudaGraphNode_t from, cudaGraphNode_t to) {
  std::vector<std::size_t>& after = node(to).after;
  require(from != to && std::ranges::count(after, position_of(from)) == 0);
  after.push_back(position_of(from));
}

std::vector<cudaGraphNode_t> Graph::leaves() const {
  std::vector<cudaGraphNode_t> handles(nodes_.size());
  std::ranges::transform(nodes_, handles.begin(), &Node::handle);
  for (const Node& later : nodes_) {
    for (const std::size_t before : later.after) handles[before] = nullptr;
  }
  std::erase(handles, nullptr);
  return handles;
}

Graph Graph::clone() const {
  Graph copy;
  for (const Node& original : nodes_)
    copy.node(copy.add(original.type, original.work, {})).after = original.after;
  return copy;
}

ExecutableGraph::ExecutableGraph(Graph graph)
    : graph_(std::move(graph)),
      order_(topological_order(graph_.nodes())),
      chain_of_(order_.size()) {
  // A node continues the chain of one before it if it can, which keeps the clocks short.
  std::vector<bool> ends_chain(order_.size());
  for (const std::size_t k : order_) {
    const std::vector<std::size_t>& after = graph_.nodes()[k].after;
    const auto end =
        std::ranges::find_if(after, [&](std::size_t one) -> bool { return ends_chain[one]; });
    if (end == after.end()) {
      chain_of_[k] = chains_.size();
      chains_.emplace_back();
    } else {
      chain_of_[k] = chain_of_[*end];
      ends_chain[*end] = false;
    }
    ends_chain[k] = true;
  }
}

void ExecutableGraph::launch(Timeline& stream, Runner& runner) {
  stream.past.join(last_launch_);
  for (Timeline& chain : chains_) chain = {chain.id, stream.past};
  std::vector<Clock> done(order_.size());
  for (const std::size_t k : order_) {
    Timeline& chain = chains_[chain_of_[k]];
    for (const std::size_t before : graph_.nodes()[k].after) chain.past.join(done[before]);
    runner.run(graph_.nodes()[k].work, chain);
    done[k] = chain.past;
  }
  for (const Timeline& chain : chains_) stream.past.join(chain.past);
  last_launch_ = stream.past;
}

void ExecutableGraph::replace(cudaGraphNode_t node, cudaGraphNodeType type, Work work) {
  require(graph_.node(node).type == type);
  graph_.node(node).work = std::move(work);
}

cudaGraphExecUpdateResult ExecutableGraph::update(const Graph& other) {
  const std::vector<Graph::Node>&ours = graph_.nodes(), &theirs = other.nodes();
  if (!std::ranges::equal(ours, theirs, {}, &Graph::Node::after, &Graph::Node::after))
    return cudaGraphExecUpdateErrorTopologyChanged;
  if (!std::ranges::equal(ours, theirs, {}, &Graph::Node::type, &Graph::Node::type))
    return cudaGraphExecUpdateErrorNodeTypeChanged;
  for (std::size_t k = 0; k < ours.size(); ++k) graph_.node(ours[k].handle).work = theirs[k].work;
  return cudaGraphExecUpdateSuccess;
}

}  // namespace warpcheck::interposer
