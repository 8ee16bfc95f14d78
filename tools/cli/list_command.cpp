#include <fmt/format.h>

#include <array>
#include <nlohmann/json.hpp>

#include "tools/cli/commands.hpp"

namespace warpcheck::cli {
namespace {

constexpr std::array<std::string_view, 3> kRoleNames{"in", "inout", "out"};

std::vector<std::string> names_in(const auto& specs) {
  std::vector<std::string> names;
  names.reserve(specs.size());
  for (const auto& spec : specs) names.push_back(spec.name);
  return names;
}

std::vector<std::string> axes_of(const TensorSpec& tensor) {
  std::vector<std::string> axes;
  axes.reserve(tensor.storage.size());
  for (const Extent& extent : tensor.storage) axes.push_back(extent.text());
  return axes;
}

std::vector<std::string_view> properties_of(const Contract& contract,
                                            const properties::Settings& settings) {
  std::vector<std::string_view> names;
  for (const properties::Property& property : properties::all_properties()) {
    if (property.applies(contract, settings)) names.push_back(property.name);
  }
  return names;
}

nlohmann::ordered_json describe(const Contract& contract, const properties::Settings& settings) {
  const Contract::Spec& spec = contract.spec();
  nlohmann::ordered_json json{{"name", spec.name},
                              {"sizes", names_in(spec.sizes)},
                              {"scalars", names_in(spec.scalars)},
                              {"properties", properties_of(contract, settings)}};
  for (const TensorSpec& tensor : spec.tensors) {
    json["tensors"].push_back({{"name", tensor.name},
                               {"role", kRoleNames[static_cast<int>(tensor.role)]},
                               {"dtype", name_of(tensor.dtype)},
                               {"shape", axes_of(tensor)},
                               {"optional", tensor.optional}});
  }
  return json;
}

void print_contract(const Contract& contract, const properties::Settings& settings) {
  const Contract::Spec& spec = contract.spec();
  fmt::print("{}\n", spec.name);
  for (const TensorSpec& tensor : spec.tensors) {
    fmt::print("  {:8}{}{} {}[{}]\n", kRoleNames[static_cast<int>(tensor.role)], tensor.name,
               tensor.optional ? "?" : "", name_of(tensor.dtype), fmt::join(axes_of(tensor), ","));
  }
  for (const TensorSpec& field : spec.fields) {
    fmt::print("  field   {} {}[{}] at byte {} of {}\n", field.name, name_of(field.dtype),
               field.shape.back().text(), field.byte_offset, spec.tensors[field.records].name);
  }
  if (!spec.sizes.empty()) fmt::print("  sizes   {}\n", fmt::join(names_in(spec.sizes), ", "));
  if (!spec.scalars.empty()) fmt::print("  scalars {}\n", fmt::join(names_in(spec.scalars), ", "));
  fmt::print("  checks  {}\n", fmt::join(properties_of(contract, settings), ", "));
}

}  // namespace

int list(const Flags& flags) {
  const properties::Settings settings = settings_from(flags);
  nlohmann::ordered_json json{{"schema_version", 1},
                              {"operators", nlohmann::ordered_json::array()}};
  for (const Contract* contract : campaigns::select_operators(default_catalogue(), flags.globs)) {
    if (flags.json)
      json["operators"].push_back(describe(*contract, settings));
    else
      print_contract(*contract, settings);
  }
  if (flags.json) fmt::print("{}\n", json.dump(2));
  return kConforms;
}

}  // namespace warpcheck::cli
