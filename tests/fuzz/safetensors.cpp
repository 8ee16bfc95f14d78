// Reads a safetensors file. What is accepted must survive being written and read again.
//
// sources: fixtures/safetensors.cpp fixtures/json_input.cpp
// sources: numerics/dtype.cpp core/extent.cpp support/text.cpp
// libraries: -lfmt
// seeds: tests/fixtures/v1/*.safetensors fixtures/golden/step_increment-*.safetensors

#include "fixtures/safetensors.hpp"

#include "warpcheck/errors.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace warpcheck::fixtures;
  TensorFile file;
  try {
    file = parse_safetensors({reinterpret_cast<const char*>(data), size});
  } catch (const warpcheck::InputError& refusal) {
    const std::string_view cause = refusal.what();
    if (cause.empty() || cause.find('\n') != std::string_view::npos) __builtin_trap();
    return 0;
  }
  const TensorFile again = parse_safetensors(to_safetensors(file));
  if (again.metadata != file.metadata || again.tensors.size() != file.tensors.size())
    __builtin_trap();
  for (const warpcheck::Buffer& tensor : file.tensors) {
    if (tensor.data.size() != tensor.byte_count() || *again.find(tensor.name) != tensor)
      __builtin_trap();
  }
  return 0;
}
