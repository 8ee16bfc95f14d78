#include "device/worker/declarations.hpp"

#include <dlfcn.h>
#include <fmt/core.h>
#include <link.h>
#include <sys/stat.h>

#include <algorithm>
#include <filesystem>

#include "core/mistakes.hpp"
#include "support/text.hpp"

namespace warpcheck::device {
namespace {

std::string this_program() {
  struct stat file{};
  ::stat("/proc/self/exe", &file);
  return fmt::format("{}:{}", file.st_dev, file.st_ino);
}

std::string signature_of(const Contract& contract) {
  std::string text;
  for (const SizeSpec& size : contract.spec().sizes) text += size.name + " ";
  for (const ScalarSpec& scalar : contract.spec().scalars) text += scalar.name + " ";
  for (const TensorSpec& tensor : contract.spec().tensors) {
    text +=
        fmt::format("{} {} {} ", tensor.name, name_of(tensor.dtype), static_cast<int>(tensor.role));
    for (const Extent& axis : tensor.storage) text += axis.text() + " ";
  }
  return text;
}

Declaration locate(const SentDeclaration& sent) {
  if (sent.library.empty() && sent.program != this_program()) {
    const std::vector<Declaration>& own = default_catalogue().declarations();
    const auto found = std::ranges::find(own, sent.name, &Declaration::name);
    if (found == own.end()) throw MistakeIn(sent.name, "the worker's program does not declare it");
    return *found;
  }
  void* handle = ::dlopen(sent.library.empty() ? nullptr : sent.library.c_str(), RTLD_NOW);
  link_map* object = nullptr;
  if (handle == nullptr || ::dlinfo(handle, RTLD_DI_LINKMAP, static_cast<void*>(&object)) != 0)
    throw MistakeIn(sent.name, "a worker cannot load it: " + printable(::dlerror()));
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return {sent.name, reinterpret_cast<void (*)(Contract&)>(object->l_addr + sent.offset)};
}

}  // namespace

std::vector<SentDeclaration> to_send(const Catalogue& catalogue) {
  const std::string program = this_program();
  std::vector<SentDeclaration> sent;
  for (const auto& [name, declare] : catalogue.declarations()) {
    Dl_info symbol{};
    void* found = nullptr;
    if (::dladdr1(reinterpret_cast<void*>(declare), &symbol, &found, RTLD_DL_LINKMAP) == 0)
      throw MistakeIn(name, "the library that declares it is no longer loaded");
    const link_map& object = *static_cast<const link_map*>(found);
    sent.push_back({name, *object.l_name == '\0' ? "" : std::filesystem::absolute(object.l_name),
                    program, reinterpret_cast<std::uintptr_t>(declare) - object.l_addr,
                    signature_of(catalogue.find(name))});
  }
  return sent;
}

Catalogue declare_again(const std::vector<SentDeclaration>& sent) {
  std::vector<Declaration> declarations;
  std::ranges::transform(sent, std::back_inserter(declarations), locate);
  const Catalogue catalogue(std::move(declarations));
  for (const SentDeclaration& one : sent) {
    if (signature_of(catalogue.find(one.name)) != one.signature)
      throw MistakeIn(
          one.name,
          "a worker declares other arguments for it; it must not depend on what main has done");
  }
  return catalogue;
}

}  // namespace warpcheck::device
