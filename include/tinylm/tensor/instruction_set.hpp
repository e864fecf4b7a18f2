// Chooses the kernels at run time, because a project that only adds an include path passes no -march flag.
#pragma once

#include <array>
#include <atomic>
#include <cstdlib>
#include <string>
#include <string_view>
#include <vector>

#include "tinylm/core/error.hpp"
#include "tinylm/tensor/kernel/portable.hpp"
#include "tinylm/tensor/kernel/x86.hpp"

namespace tinylm {

struct InstructionSet {
  std::string_view name;
  std::array<kernel::Kernels, 2> by_format;
  bool has_bf16_dot_product = false;

  const kernel::Kernels& kernels(Format format) const { return by_format[static_cast<int>(format)]; }
};

/// The sets that this CPU can run, slowest first.
inline const std::vector<InstructionSet>& available_instruction_sets() {
  static const std::vector<InstructionSet> available = [] {
    using namespace kernel;
    std::vector<InstructionSet> sets;
    sets.push_back({"portable", {portable::kernels<portable::F32>, portable::kernels<portable::Bf16>}});
#if defined(__x86_64__)
    __builtin_cpu_init();
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return sets;
    sets.push_back({"avx2", {avx2::kernels<avx2::F32>, avx2::kernels<avx2::Bf16>}});
    if (!__builtin_cpu_supports("avx512bw") || !__builtin_cpu_supports("avx512dq") ||
        !__builtin_cpu_supports("avx512vl")) {
      return sets;
    }
    sets.push_back({"avx512", {avx512::kernels<avx512::F32>, avx512::kernels<avx512::Bf16>}});
    if (!__builtin_cpu_supports("avx512bf16")) return sets;
    sets.push_back(
        {"avx512_bf16", {avx512::kernels<avx512::F32>, avx512_bf16::kernels<avx512_bf16::DotBf16>}, true});
#endif
    return sets;
  }();
  return available;
}

namespace detail {

inline const InstructionSet* find_instruction_set(std::string_view name) {
  std::string names;
  for (const InstructionSet& set : available_instruction_sets()) {
    if (set.name == name) return &set;
    names += message(names.empty() ? "" : ", ", set.name);
  }
  throw ConfigError("instruction set '", name, "' (TINYLM_ISA) is not one of this CPU's: ", names);
}

inline std::atomic<const InstructionSet*>& chosen_instruction_set() {
  static std::atomic<const InstructionSet*> chosen = [] {
    const char* forced = std::getenv("TINYLM_ISA");
    return forced != nullptr && *forced != 0 ? find_instruction_set(forced)
                                             : &available_instruction_sets().back();
  }();
  return chosen;
}

}  // namespace detail

/// The fastest set, unless the environment variable TINYLM_ISA or `use_instruction_set` names another.
inline const InstructionSet& instruction_set() { return *detail::chosen_instruction_set(); }

/// All sets share one packed layout, so models that are already loaded keep working.
inline void use_instruction_set(std::string_view name) {
  detail::chosen_instruction_set() = detail::find_instruction_set(name);
}

/// bf16 where the CPU multiplies it twice as fast as f32.
inline Format fastest_training_format() {
  return instruction_set().has_bf16_dot_product ? Format::bf16 : Format::f32;
}

}  // namespace tinylm
