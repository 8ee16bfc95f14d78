#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "emulator/listing.hpp"
#include "emulator/target.hpp"

namespace warpcheck::emu {

/// Code that the emulator cannot run: an instruction without a row, malformed PTX, an unknown
/// fat-binary layout. The message is one line and names the cause.
class Unsupported : public std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// An address as a kernel sees it. Device memory is never mapped on the host, so a launcher that
/// reads it crashes, as it would beside a GPU.
using Address = std::uint64_t;

/// Whether it is one that the host cannot map, valid or not.
bool is_device_address(Address address);

struct Dim3 {
  std::uint32_t x = 1, y = 1, z = 1;

  std::uint64_t volume() const { return std::uint64_t{x} * y * z; }
  bool operator==(const Dim3&) const = default;
};

struct LaunchShape {
  Dim3 grid, block;
  std::size_t dynamic_shared_bytes = 0;
  std::optional<Dim3> cluster = {};  ///< In blocks. It divides the grid.
};

/// One allocation. Every access is checked against its exact extent.
struct Region {
  std::string name;
  std::size_t bytes = 0;
  std::size_t element_bytes = 1;    ///< 0 if its type is not known.
  std::vector<std::int64_t> shape;  ///< For naming an index in a finding; may be empty.
  std::size_t misalignment = 0;     ///< The address modulo 256.
  /// Pinned or managed: the host reads and writes it at the same address.
  bool is_on_host = false;
};

/// Where a region lies.
struct Extent {
  Address start;
  std::size_t bytes;
  std::string_view name;
  bool is_on_host, is_freed;
};

/// What the kernels of the current call may do with a region.
enum class Role {
  input,    ///< Any store is a finding.
  output,   ///< Storing a value that derives from uninitialised memory is a finding.
  scratch,  ///< May hold anything.
};

/// What one thread did, and where in the code.
struct Site {
  std::string action;  ///< Empty for the only site of a finding.
  std::string kernel;
  Dim3 block, thread;
  std::string file;  ///< Empty without `-lineinfo`.
  std::uint32_t line = 0, ptx_line = 0;
  /// The file and line of each call through which the code was inlined, the nearest first.
  std::vector<std::pair<std::string, std::uint32_t>> inlined_at;
  bool has_thread = true;  ///< False where only the line is known.
};

/// A fault of a kernel or a transfer.
struct Finding {
  enum class Kind {
    out_of_bounds,
    misaligned,
    input_written,
    race,
    uninitialised,
    barrier,
    trap,
    assertion,
    endless_loop,
  };
  Kind kind;
  std::string summary;  ///< One line, with the tensor and index.
  std::vector<Site> sites;
  Address address = 0;  ///< In or near the memory that it concerns, if any.
};

/// For each region, the start and end of each stretch of bytes that was stored to, in no order.
using WriteLog = std::map<Address, std::vector<std::pair<std::uint64_t, std::uint64_t>>>;

struct Footprint;

struct RunOptions {
  /// Also look for races, uses of uninitialised memory and broken barriers.
  bool deep_checks = false;
  /// 0 runs blocks and warps in order; anything else seeds an adversarial schedule.
  std::uint64_t schedule = 0;
  /// A warp that executes more instructions than this in one launch is in an endless loop.
  std::uint64_t warp_budget = 100'000'000;
  /// Planted for this launch alone.
  std::optional<Fault> fault;
  /// Gathers the `CoverageBit`s of each instruction of the kernel's listing.
  std::vector<std::uint8_t>* coverage = nullptr;
  /// As `warp_budget`, for all warps together.
  std::uint64_t launch_budget = UINT64_MAX;
  /// How many blocks the card holds at once.
  std::uint64_t resident_blocks = 128;
  /// If there are any, these alone run, by their position in the grid.
  std::vector<std::uint64_t> only_blocks;
  WriteLog* writes = nullptr;
  /// If set, it is told once of each fault that a card would survive, and the launch goes on. A
  /// stray read then gives zeros, and a stray write is dropped.
  std::function<void(Finding)> on_finding;
  Footprint* footprint = nullptr;  ///< Gathers the bytes of global memory that the launch uses.
  Address grid_barrier = 0;        ///< For a cooperative launch: 8 bytes of zeros.
  /// For a dependent launch: what the kernel before it used, which may still be running.
  const Footprint* prerequisite = nullptr;
  /// With a footprint, a long launch may run on this many. Its results and findings stay the same.
  std::uint32_t threads = 1;
};

struct KernelSignature {
  struct Parameter {
    std::size_t offset, bytes;
  };
  std::vector<Parameter> parameters;
  std::size_t parameter_bytes = 0;
  std::size_t static_shared_bytes = 0;
  std::uint32_t max_threads = 1024;     ///< From `__launch_bounds__`.
  bool blocks_may_communicate = false;  ///< It has atomic or volatile accesses to global memory.
  int architecture = 0;                 ///< Of its PTX: 80 for compute_80.
  std::optional<Dim3> cluster;          ///< From `__cluster_dims__`.
  std::uint32_t largest_cluster = 0;    ///< From `__launch_bounds__`, in blocks; 0 for any.
  bool needs_cluster = false;           ///< A launch must give one if the kernel does not.
};

/// A GPU's insides: global memory, loaded modules, and launches that run to their end.
class Machine {
 public:
  using ModuleId = std::size_t;
  using KernelId = std::size_t;

  explicit Machine(const Target& target = kTargets[0]);
  ~Machine();

  ModuleId load(std::string ptx);
  /// Files that were compiled apart (`-rdc`), and may use each other's functions and variables.
  ModuleId link(std::vector<std::string> files);
  bool has_kernel(ModuleId module, std::string_view mangled_name) const;
  /// Decodes the kernel and what it calls, once. Throws Unsupported before anything runs.
  KernelId kernel(ModuleId module, std::string_view mangled_name);
  const KernelSignature& signature(KernelId kernel) const;
  Listing listing(KernelId kernel) const;
  /// The address of a `__device__` or `__constant__` variable.
  std::optional<Address> variable(ModuleId module, std::string_view mangled_name);

  /// The region starts as uninitialised scratch. Its pages cost nothing until they are touched, so
  /// it may be far larger than the host's memory.
  Address allocate(const Region& region);
  /// Makes the caller's own memory a region, until it is released.
  void adopt(const Region& region, void* memory);
  void release(Address region);
  void set_role(Address region, Role role);
  /// Keeps the bytes, but counts them as never written.
  void mark_uninitialised(Address address, std::size_t bytes);
  /// Whether it is a device address, valid or not, or lies in host memory that kernels can use.
  bool contains(Address address) const;
  /// The region that an address lies in or has strayed from, even if it was released not long ago.
  std::optional<Extent> extent_near(Address address) const;
  /// A region's bytes, where they lie. Empty for no region.
  std::span<const std::byte> contents(Address region) const;

  /// From an address to the end of its region: the bytes, and a bit for each of their bits that is
  /// set if it has been initialised. Both are empty for no region.
  std::array<std::span<std::byte>, 2> storage_at(Address address);
  /// Gives a region another name, type and shape, for findings.
  void describe(Address address, const Region& region);
  /// What is uninitialised in the region of `to` stems from that of `from`; see `find_spoiled`.
  void pass_on_spoiled(Address to, Address from);

  /// Transfers initialise what they write; `copy` carries the state of its source along.
  std::optional<Finding> write(Address to, std::span<const std::byte> from);
  std::optional<Finding> read(std::span<std::byte> to, Address from) const;
  /// With deep checks: whether a kernel has put there what it computed from uninitialised memory.
  std::optional<Finding> find_spoiled(Address from, std::size_t bytes) const;
  std::optional<Finding> copy(Address to, Address from, std::size_t bytes);
  std::optional<Finding> fill(Address to, std::byte value, std::size_t bytes);
  /// Fills with a pattern, over and over. A huge stretch costs nothing until its pages are touched.
  std::optional<Finding> repeat(Address to, std::span<const std::byte> pattern, std::size_t bytes);

  /// Takes what the variables of all modules hold now as their initial values.
  void keep_variables();
  bool variables_have_changed() const;

  /// Runs a launch whose shape the caller has held to the hardware's limits. Returns what stopped
  /// it.
  std::optional<Finding> launch(KernelId kernel, const LaunchShape& shape,
                                std::span<const std::byte> parameters, const RunOptions& options);

  /// What kernels have printed since the last call.
  std::string take_printed();
  std::uint64_t warp_instructions() const;
  /// The blocks, or clusters, that have run on several threads.
  std::uint64_t blocks_shared_out() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace warpcheck::emu
