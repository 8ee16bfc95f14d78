#pragma once

#include "interposer/handles.hpp"
#include "interposer/runner.hpp"

namespace warpcheck::interposer {

class Graph {
 public:
  struct Node {
    cudaGraphNode_t handle;
    cudaGraphNodeType type;
    Work work;
    std::vector<std::size_t> after;  ///< The positions of the nodes that it depends on.
  };

  cudaGraphNode_t add(cudaGraphNodeType type, Work work, std::span<const cudaGraphNode_t> after);
  void add_edge(cudaGraphNode_t from, cudaGraphNode_t to);
  Node& node(cudaGraphNode_t handle) { return nodes_[position_of(handle)]; }
  bool has(cudaGraphNode_t handle) const { return positions_.contains(handle); }
  const std::vector<Node>& nodes() const { return nodes_; }
  /// Those that no other depends on.
  std::vector<cudaGraphNode_t> leaves() const;
  /// With handles of its own.
  Graph clone() const;

 private:
  std::size_t position_of(cudaGraphNode_t handle) const;

  std::vector<Node> nodes_;
  std::map<cudaGraphNode_t, std::size_t> positions_;
};

/// A graph that is ready to launch. Its edges alone order its nodes.
class ExecutableGraph {
 public:
  explicit ExecutableGraph(Graph graph);

  void launch(Timeline& stream, Runner& runner);
  void replace(cudaGraphNode_t node, cudaGraphNodeType type, Work work);
  /// Takes the work of a graph of the same shape.
  cudaGraphExecUpdateResult update(const Graph& other);

 private:
  Graph graph_;
  std::vector<std::size_t> order_, chain_of_;
  std::vector<Timeline> chains_;
  Clock last_launch_;
};

}  // namespace warpcheck::interposer
