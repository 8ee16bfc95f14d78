// A worker inside a Python process. python/warpcheck/_worker/ calls these through ctypes: on a card
// in the extension module, and on `emu` in the library that stands in for CUDA.

#include <cuda_runtime_api.h>

#include "device/executor.hpp"
#include "device/findings.hpp"
#include "device/worker/serve.hpp"
#include "interposer/busy.hpp"
#include "interposer/case_runner.hpp"
#include "interposer/record.hpp"
#include "python/native/engine/declaration.hpp"
#include "warpcheck/errors.hpp"

namespace warpcheck::python {
namespace {

using interposer::EmulatedGpu;

/// How a callback has ended. Unless it says so, it has not.
enum class Answer {
  none,
  done,
  declined,
  refused,
  wrong_result,
  wrong_memory,
  uninitialised,
  wrong_stream
};

struct WorkerState {
  device::Backend* backend = nullptr;
  Answer answer = Answer::none;
  std::string text;
  std::optional<emu::Finding> cause;
  std::deque<interposer::Busy> pauses;
};

WorkerState& state() {
  static auto& one = *new WorkerState;
  return one;
}

Answer answer_of(const auto& callback) {
  state().answer = Answer::none;
  state().cause.reset();
  callback();
  if (state().answer == Answer::none) throw CannotCheck("the worker's Python gave no answer");
  if (state().answer == Answer::refused) throw CannotCheck(state().text);
  return state().answer;
}

std::string request_for(const Launch& launch) {
  nlohmann::json tensors = nlohmann::json::array();
  for (std::size_t i = 0; i < launch.pointers.size(); ++i) {
    const int buffer = launch.call->pointers[i].buffer;
    tensors.push_back(buffer < 0 ? nlohmann::json()
                                 : nlohmann::json{interposer::address_of(launch.pointers[i]),
                                                  launch.test->buffers[buffer].shape});
  }
  return nlohmann::json{
      {"op", launch.call->op},
      {"sizes", launch.sizes},
      {"scalars", launch.scalars},
      {"tensors", tensors},
      {"poison", launch.call->workspace_poison},
      {"stream", launch.test->checks.stream ? interposer::address_of(launch.stream) : 0}}
      .dump();
}

int call_python(const Launch& launch, void (*call)(const char*)) {
  const auto fault = [](Failure::Kind kind) {
    Failure failure = Failure::of(kind, state().text);
    if (state().cause) failure.sites = device::failure_of(*state().cause).sites;
    return device::LauncherFault{failure};
  };
  switch (answer_of([&] { call(request_for(launch).c_str()); })) {
    case Answer::declined:
      interposer::CallRecord::note_rejection(state().text);
      return cudaErrorNotSupported;
    case Answer::wrong_result:
      throw fault(Failure::Kind::status);
    case Answer::wrong_memory:
      throw fault(Failure::Kind::memory);
    case Answer::uninitialised:
      throw fault(Failure::Kind::uninitialised);
    case Answer::wrong_stream:
      throw fault(Failure::Kind::stream);
    default:
      return cudaSuccess;
  }
}

/// The cases come whole, so a worker needs neither the reference nor the shapes of outputs.
Catalogue catalogue_from(const nlohmann::json& contracts, void (*call)(const char*)) {
  std::map<std::string, Declarations::Declare> by_name;
  for (const auto& [name, data] : contracts.items()) {
    by_name[name] = [data = data, call](Contract& op) {
      declare(op, data, nullptr);
      op.reference([](auto&) {});
      op.launch([call](const Launch& launch) { return call_python(launch, call); });
    };
  }
  return Declarations(by_name).catalogue();
}

}  // namespace
}  // namespace warpcheck::python

using namespace warpcheck;
using python::state;

#pragma GCC visibility push(default)

/// `load` answers with the contracts, and `call` is given each call; both as JSON.
extern "C" void warpcheck_serve(void (*load)(), void (*call)(const char*)) {
  device::serve([&](device::Backend& backend) {
    state().backend = &backend;
    python::answer_of(load);
    return python::catalogue_from(nlohmann::json::parse(state().text), call);
  });
}

extern "C" void warpcheck_answer(python::Answer answer, const char* text) {
  state().answer = answer;
  state().text = text;
}

/// Looks for the kernel that has computed those bytes from uninitialised memory.
extern "C" void warpcheck_trace(std::uint64_t address, std::size_t bytes) {
  state().cause = python::EmulatedGpu::serving()->machine.find_spoiled(address, bytes);
}

/// Memory beside a guard page, until the case ends. Null if there is none.
extern "C" void* warpcheck_allocate(const char* name, std::size_t bytes, std::size_t alignment) {
  try {
    return state().backend->allocate(
        {.name = name,
         .dtype = DType::u8,
         .shape = {static_cast<std::int64_t>(bytes)},
         .placement = Buffer::Placement::against_end,
         .misalignment = static_cast<std::int64_t>(-bytes % alignment)});
  } catch (const device::OutOfMemory&) {
    return nullptr;
  }
}

/// While more pauses have begun than ended, time does not count toward a hang.
extern "C" void warpcheck_pause(bool begins) {
  begins ? void(state().pauses.emplace_back()) : state().pauses.pop_back();
}

/// On `emu`.
extern "C" std::uint64_t warpcheck_instructions() {
  return python::EmulatedGpu::serving()->machine.warp_instructions();
}

/// On `emu`: whether work is left that the default stream has not been told to wait for.
extern "C" bool warpcheck_has_work_beside() {
  auto& runner = dynamic_cast<interposer::CaseRunner&>(python::EmulatedGpu::serving()->runner);
  return runner.has_work_beside(cudaStreamLegacy);
}

#pragma GCC visibility pop
