#include <elf.h>

#include <algorithm>
#include <cstring>

#include "decoder.h"
#include "interpreter.h"

namespace ptx {
namespace {

template <class T>
T read(const char* bytes) {
  T value;
  std::memcpy(&value, bytes, sizeof value);
  return value;
}

// With -lineinfo, ptxas keeps its input in a section, with a NUL at the end of each line.
std::string embedded_ptx(const char* cubin) {
  const auto header = read<Elf64_Ehdr>(cubin);
  if (header.e_machine != EM_CUDA) throw LoadError("the ELF image is not a cubin");
  const auto section = [&](size_t index) {
    return read<Elf64_Shdr>(cubin + header.e_shoff + index * header.e_shentsize);
  };
  const char* names = cubin + section(header.e_shstrndx).sh_offset;
  for (size_t index = 0; index < header.e_shnum; ++index) {
    const Elf64_Shdr found = section(index);
    if (std::string_view(names + found.sh_name) != ".nv_debug_ptx_txt") continue;
    std::string text(cubin + found.sh_offset, found.sh_size);
    std::ranges::replace(text, '\0', '\n');
    return text;
  }
  throw LoadError("the cubin has no .nv_debug_ptx_txt section: compile it with -lineinfo");
}

}  // namespace

const Kernel* Module::find(std::string_view name) const {
  const auto found = std::ranges::find(kernels, name, &Kernel::name);
  return found == kernels.end() ? nullptr : &*found;
}

Module load(const void* image) {
  const auto* bytes = static_cast<const char*>(image);
  Module module;
  module.is_cubin = std::strncmp(bytes, ELFMAG, SELFMAG) == 0;
  const Syntax syntax(module.is_cubin ? embedded_ptx(bytes) : bytes);
  module.architecture = syntax.architecture;
  module.ptx_version = syntax.version;
  for (const auto& [name, function] : syntax.functions) {
    if (function.is_kernel) module.kernels.push_back(Decoder(syntax).decode(function));
  }
  return module;
}

}  // namespace ptx
