#include "interposer/work.hpp"

#include <cstring>
#include <future>
#include <thread>
#include <utility>

#include "emulator/footprint.hpp"
#include "interposer/busy.hpp"
#include "interposer/error.hpp"

namespace warpcheck::interposer {
namespace {

using Result = std::optional<emu::Finding>;
using Use = emu::Footprint::Use;

constexpr std::chrono::seconds kLongestHostCall{20};
/// Of a pool's allocation, so that a huge one costs nothing until it is used.
constexpr std::size_t kOrderedPoolBytes = 16 << 20;

class Performer {
 public:
  Performer(emu::Machine& machine, emu::RunOptions& options)
      : machine_(machine), options_(options) {}

  Result operator()(std::monostate /*nothing*/) const { return std::nullopt; }

  Result operator()(const KernelLaunch& launch) const {
    const Busy busy;
    options_.resident_blocks = launch.resident_blocks;
    if (launch.is_cooperative) {
      options_.grid_barrier = machine_.allocate({"the grid's barrier", 8});
      machine_.fill(options_.grid_barrier, {}, 8);
    }
    Result stop = machine_.launch(launch.kernel->id, launch.shape, launch.parameters, options_);
    if (launch.is_cooperative) machine_.release(options_.grid_barrier);
    return stop;
  }

  Result operator()(const Copy& copy) const {
    return for_each_row(copy.box, [&](const auto& row_of) {
      return copy_row(row_of(copy.to), row_of(copy.from), copy.box.width);
    });
  }

  Result operator()(const Fill& fill) const {
    const auto pattern = std::as_bytes(std::span(&fill.value, 1)).first(fill.value_bytes);
    return for_each_row(fill.box, [&](const auto& row_of) {
      Result stop = machine_.repeat(row_of(fill.to), pattern, fill.box.width);
      if (!stop) note(Use::write, row_of(fill.to), fill.box.width);
      return stop;
    });
  }

  // On a thread of its own, as with a card.
  Result operator()(const HostCall& call) const {
    std::packaged_task<void()> task(call.function);
    const std::future<void> done = task.get_future();
    std::thread(std::move(task)).detach();
    if (done.wait_for(kLongestHostCall) == std::future_status::ready) return std::nullopt;
    throw emu::Unsupported(
        "a host function has not returned, and emu runs it to its end when it is enqueued");
  }

  Result operator()(const PoolChange& change) const {
    if (change.keeper) machine_.mark_uninitialised(change.start, change.bytes);
    note(Use::write, change.start, std::min(change.bytes, kOrderedPoolBytes));
    return std::nullopt;
  }

 private:
  static Result for_each_row(const Box& box, const auto& transfer) {
    const Busy busy;
    for (std::size_t plane = 0; plane < box.depth; ++plane) {
      for (std::size_t row = 0; row < box.height; ++row) {
        const auto row_of = [&](const Pitched& side) {
          return side.start + plane * side.plane_pitch + row * side.row_pitch;
        };
        if (Result stop = transfer(row_of)) return stop;
      }
    }
    return std::nullopt;
  }

  Result copy_row(emu::Address to, emu::Address from, std::size_t bytes) const {
    if (Result stop = move_bytes(to, from, bytes)) return stop;
    note(Use::read, from, bytes);
    note(Use::write, to, bytes);
    if (!options_.on_finding || emu::is_device_address(to)) return std::nullopt;
    if (Result spoiled = machine_.find_spoiled(from, bytes)) options_.on_finding(*spoiled);
    return std::nullopt;
  }

  Result move_bytes(emu::Address to, emu::Address from, std::size_t bytes) const {
    const auto on_host = [&](emu::Address start) {
      return std::span(static_cast<std::byte*>(pointer_to(start)), bytes);
    };
    if (!machine_.contains(to) && !machine_.contains(from)) {
      std::memmove(pointer_to(to), pointer_to(from), bytes);
      return std::nullopt;
    }
    if (!machine_.contains(from)) return machine_.write(to, on_host(from));
    if (!machine_.contains(to)) return machine_.read(on_host(to), from);
    // A copy onto itself changes nothing, in whatever order it goes.
    if (to != from && std::max(to, from) - std::min(to, from) < bytes)
      return emu::Finding{
          emu::Finding::Kind::race, "a copy's source and destination overlap", {}, to};
    return machine_.copy(to, from, bytes);
  }

  /// A transfer is done with pageable memory when its call returns.
  void note(Use use, emu::Address start, std::size_t bytes) const {
    if (options_.footprint != nullptr && machine_.contains(start))
      options_.footprint->add(use, nullptr, start, bytes);
  }

  emu::Machine& machine_;
  emu::RunOptions& options_;
};

}  // namespace

std::optional<emu::Finding> perform(emu::Machine& machine, const Work& work,
                                    emu::RunOptions options) {
  return std::visit(Performer(machine, options), work.step);
}

std::optional<emu::Finding> perform(emu::Machine& machine, const Work& work,
                                    emu::RunOptions options, Timeline& timeline,
                                    const std::shared_ptr<emu::Footprint>& footprint) {
  const auto* const launch = std::get_if<KernelLaunch>(&work.step);
  const auto before = std::exchange(timeline.last_kernel, launch != nullptr ? footprint : nullptr);
  if (launch != nullptr && launch->is_dependent) options.prerequisite = before.get();
  options.footprint = footprint.get();
  return perform(machine, work, std::move(options));
}

}  // namespace warpcheck::interposer
