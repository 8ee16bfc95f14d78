#include "device/implementation.hpp"

#include <dlfcn.h>
#include <elf.h>
#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "interposer/registry.hpp"
#include "support/elf.hpp"
#include "support/files.hpp"
#include "support/text.hpp"
#include "warpcheck/errors.hpp"

namespace warpcheck::device {
namespace {

constexpr char kHowToBuild[] = "build one with nvcc -shared -Xcompiler -fPIC -cudart shared";

/// The driver is not told a cubin's length, and would read past the end.
bool is_cut_short(const Elf64_Ehdr& header, std::size_t bytes) {
  return header.e_shoff > bytes || header.e_shnum > (bytes - header.e_shoff) / sizeof(Elf64_Shdr) ||
         header.e_phoff > bytes || header.e_phnum > (bytes - header.e_phoff) / sizeof(Elf64_Phdr);
}

}  // namespace

Implementation::Implementation(const std::string& library) : library_(printable(library)) {
  if (library.empty()) return;
  std::string file = read_file(library, std::size_t{4} << 30);
  if (!file.starts_with(ELFMAG) || file.size() < sizeof(Elf64_Ehdr)) {
    if (!library.ends_with(".ptx"))
      throw InputError(fmt::format("{}: it is not a shared library; {}", library_, kHowToBuild));
    kernels_.emplace(library_, std::string(without_byte_order_mark(file)));
    return;
  }
  if (const auto header = elf::record_at<Elf64_Ehdr>(file, 0); header.e_machine == EM_CUDA) {
    if (is_cut_short(header, file.size())) throw InputError(library_ + ": the cubin is cut short");
    kernels_.emplace(library_, std::move(file));
    return;
  }
  const bool has_kernels = file.find(".nv_fatbin") != std::string::npos;
  const std::size_t registered = interposer::registry().images.size();
  // Local, or a library's calls to its own wc_* functions could bind to another's.
  handle_ = ::dlopen(std::filesystem::absolute(library).c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle_ == nullptr)
    throw InputError(fmt::format("cannot load the library: {}", printable(::dlerror())));
  has_static_runtime_ = has_kernels && interposer::registry().images.size() == registered;
}

std::vector<std::string> Implementation::find_kernels(const Catalogue& catalogue) {
  std::vector<std::string> names, lacking;
  for (const Contract* contract : catalogue.contracts()) {
    const std::optional<KernelCall>& kernel = contract->spec().kernel;
    if (kernel && kernels_->has(*kernel))
      names.push_back(contract->name());
    else if (kernel)
      lacking.push_back(printable(kernel->name));
  }
  if (!names.empty()) return names;
  if (!lacking.empty())
    throw InputError(fmt::format("{}: it has no kernel {}; spell a name as its .entry line does",
                                 library_, fmt::join(lacking, " or ")));
  throw InputError(fmt::format(
      "{}: it is PTX or a cubin, not a shared library; name its kernel with op.kernel(...), or {}",
      library_, kHowToBuild));
}

std::vector<std::string> Implementation::find_operators(const Catalogue& catalogue) {
  if (kernels_) return find_kernels(catalogue);
  std::vector<std::string> names;
  for (const Contract* contract : catalogue.contracts()) {
    const std::string symbol = "wc_" + contract->name();
    if (handle_ == nullptr) {
      if (contract->spec().launch) names.push_back(contract->name());
    } else if (void* call = ::dlsym(handle_, symbol.c_str())) {
      names.push_back(contract->name());
      entry_points_[contract->name()] = {reinterpret_cast<decltype(EntryPoints::call)>(call),
                                         reinterpret_cast<decltype(EntryPoints::workspace)>(
                                             ::dlsym(handle_, (symbol + "_workspace").c_str()))};
    }
  }
  if (handle_ != nullptr && names.empty()) {
    throw InputError(fmt::format(
        "{}: it exports no wc_* symbol of a known operator; declare entry points extern \"C\"",
        library_));
  }
  return names;
}

const Implementation::EntryPoints& Implementation::entry_points(const Contract& contract) const {
  const auto found = entry_points_.find(contract.name());
  if (found == entry_points_.end())
    throw CannotCheck(fmt::format("the implementation has no wc_{}", contract.name()));
  return found->second;
}

const void* Implementation::pack(const Contract& contract, const Launch& launch) {
  packed_.clear();
  const auto append = [&](auto field) {
    const auto* bytes = reinterpret_cast<const std::byte*>(&field);
    packed_.insert(packed_.end(), bytes, bytes + sizeof field);
  };
  for (const auto role :
       {TensorSpec::Role::input, TensorSpec::Role::inout, TensorSpec::Role::output}) {
    for (std::size_t i = 0; i < launch.pointers.size(); ++i) {
      if (contract.spec().tensors[i].role == role)
        append(reinterpret_cast<std::uintptr_t>(launch.pointers[i]));
    }
  }
  for (const std::int64_t size : launch.sizes) append(size);
  for (std::size_t i = 0; i < launch.scalars.size(); ++i) {
    if (contract.spec().scalars[i].dtype == DType::f32) {
      append(static_cast<float>(launch.scalars[i]));
      continue;
    }
    packed_.resize(packed_.size() + packed_.size() % sizeof(double));
    append(launch.scalars[i]);
  }
  append(0.0F);  // Room for the struct's padding.
  return packed_.data();
}

std::size_t Implementation::workspace_bytes(const Contract& contract, const Launch& launch) {
  if (handle_ == nullptr) {
    return contract.spec().workspace ? contract.spec().workspace(launch) : 0;
  }
  const auto query = entry_points(contract).workspace;
  return query == nullptr ? 0 : query(pack(contract, launch));
}

int Implementation::call(const Contract& contract, const Launch& launch) {
  if (library_.empty() && contract.spec().launch) return contract.spec().launch(launch);
  if (kernels_ && contract.spec().kernel) return kernels_->launch(contract, launch);
  const int status =
      entry_points(contract).call(pack(contract, launch), launch.workspace, launch.stream);
  // The arguments may be gone once the call returns, so work that still reads them must go wrong.
  std::ranges::fill(packed_, std::byte{0xdd});
  return status;
}

}  // namespace warpcheck::device
