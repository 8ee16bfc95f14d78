#include "warpcheck/gradient.hpp"

#include <algorithm>

namespace warpcheck {

GradientCase::GradientCase(const Case& test) : contract(test.contract()) {
  const std::vector<const Call*> calls = test.calls();
  const auto length = std::ssize(contract.spec().forward);
  forward.assign(calls.begin(), calls.begin() + length);
  backward = calls[length];
  if (std::ssize(calls) == 3 * length + 1) {
    above.assign(calls.begin() + length + 1, calls.end() - length);
    below.assign(calls.end() - length, calls.end());
  }
  const std::string& objective = contract.spec().objective;
  if (!objective.empty()) upstreams.push_back({objective, find(forward, objective)});
  for (int i = 0; i < std::ssize(backward->pointers); ++i) {
    const TensorSpec& tensor = contract.spec().tensors[i];
    const View own = contract.view(*backward, i);
    if (!tensor.name.starts_with("d_") || own.is_null()) continue;
    const std::string name = tensor.name.substr(2);
    const View subject = find(forward, name);
    if (subject.is_null()) continue;
    if (tensor.is_written())
      inputs.push_back({name, subject, own});
    else
      upstreams.push_back({name, subject, own});
  }
}

bool GradientCase::fits(const Case& test) {
  std::vector<std::string> expected = test.contract().spec().forward;
  const std::vector<std::string> chain = expected;
  const std::vector<const Call*> calls = test.calls();
  expected.push_back(test.op);
  for (int side = 0; side < 2 && calls.size() > chain.size() + 1; ++side)
    expected.insert(expected.end(), chain.begin(), chain.end());
  return !chain.empty() && std::ranges::equal(calls, expected, {}, &Call::op);
}

View GradientCase::find(const std::vector<const Call*>& chain, const std::string& name) {
  for (const Call* call : chain) {
    const Contract& contract = call->contract();
    if (const int index = contract.find_tensor(name); index >= 0)
      return contract.view(*call, index);
  }
  return {};
}

}  // namespace warpcheck
