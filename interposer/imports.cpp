#include "interposer/imports.hpp"

#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "interposer/api/entry.hpp"

namespace warpcheck::interposer {
namespace {

constexpr std::size_t kTraps = 128;
std::vector<std::string>& trapped_names() {
  static std::vector<std::string> names;
  return names;
}

template <std::size_t Number>
int trap() {
  return refuse_call(trapped_names()[Number]);
}

bool starts_with_any(std::string_view name, std::initializer_list<std::string_view> prefixes) {
  return std::ranges::any_of(prefixes,
                             [&](std::string_view prefix) { return name.starts_with(prefix); });
}

const void* object_of(const void* address) {
  Dl_info info{};
  ::dladdr(address, &info);
  return info.dli_fbase;
}

bool needs_trap(const char* symbol) {
  const std::string_view name = symbol;
  const bool is_driver = name.size() > 2 && name.starts_with("cu") && std::isupper(name[2]) != 0;
  if (!is_driver && !starts_with_any(name, {"cuda", "cublas", "cudnn", "cufft", "curand",
                                            "cusolver", "cusparse", "nccl"}))
    return false;
  if (name.starts_with("cudaGetError")) return false;  // They need no device.
  return own_function(symbol) == nullptr;
}

// NOLINTBEGIN(performance-no-int-to-ptr): ELF tables hold addresses as integers.
int patch_object(dl_phdr_info* object, std::size_t /*size*/, void* /*data*/) {
  const std::string_view path = object->dlpi_name;
  const std::span headers(object->dlpi_phdr, object->dlpi_phnum);
  const auto dynamic = std::ranges::find(headers, PT_DYNAMIC, &ElfW(Phdr)::p_type);
  if (dynamic == headers.end() ||
      starts_with_any(path.substr(path.rfind('/') + 1), {"linux-vdso", "libcudart.", "libcuda."}))
    return 0;

  std::array<std::uintptr_t, DT_NUM> tags{};
  for (const auto* entry = reinterpret_cast<const ElfW(Dyn)*>(object->dlpi_addr + dynamic->p_vaddr);
       entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag < DT_NUM) tags[entry->d_tag] = entry->d_un.d_val;
  }
  const auto* symbols = reinterpret_cast<const ElfW(Sym)*>(tags[DT_SYMTAB]);
  for (const auto& [table, bytes] :
       {std::pair{DT_JMPREL, DT_PLTRELSZ}, std::pair{DT_RELA, DT_RELASZ}}) {
    for (const ElfW(Rela) & relocation : std::span(reinterpret_cast<const ElfW(Rela)*>(tags[table]),
                                                   tags[bytes] / sizeof(ElfW(Rela)))) {
      const ElfW(Sym)& symbol = symbols[ELF64_R_SYM(relocation.r_info)];
      const char* name = reinterpret_cast<const char*>(tags[DT_STRTAB]) + symbol.st_name;
      if (symbol.st_shndx != SHN_UNDEF || !needs_trap(name)) continue;
      const std::uintptr_t slot = object->dlpi_addr + relocation.r_offset, page = ::getpagesize();
      if (::mprotect(reinterpret_cast<void*>(slot / page * page), page, PROT_READ | PROT_WRITE) ==
          0)
        *reinterpret_cast<void**>(slot) = trap_for(name);
    }
  }
  return 0;
}
// NOLINTEND(performance-no-int-to-ptr)

}  // namespace

std::string object_at(const void* address) {
  Dl_info info{};
  return ::dladdr(address, &info) != 0 && info.dli_fname != nullptr ? info.dli_fname
                                                                    : "the program";
}

void* own_function(const std::string& name) {
  static const void* const ours = object_of(reinterpret_cast<void*>(&needs_trap));
  void* const function = ::dlsym(RTLD_DEFAULT, name.c_str());
  return object_of(function) == ours ? function : nullptr;
}

void* trap_for(const std::string& name) {
  static constexpr auto kTable = []<std::size_t... N>(std::index_sequence<N...>) {
    return std::array{&trap<N>...};
  }(std::make_index_sequence<kTraps>());
  std::vector<std::string>& names = trapped_names();
  if (names.size() == kTraps - 1) names.emplace_back("one of this library's many CUDA imports");
  if (names.size() < kTraps) names.push_back(name);
  return reinterpret_cast<void*>(kTable[names.size() - 1]);
}

void trap_unserved_imports() { ::dl_iterate_phdr(patch_object, nullptr); }

}  // namespace warpcheck::interposer
