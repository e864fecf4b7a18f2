// Chooses the kernels at run time, because a project that only adds an include path passes no -march flag.
#pragma once

#include <array>
#include <atomic>
#include <cstdlib>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tinylm/core/error.hpp"
#include "tinylm/tensor/kernel/portable.hpp"

#if defined(__x86_64__)
#include <cpuid.h>

#include "tinylm/tensor/kernel/avx2.hpp"
#include "tinylm/tensor/kernel/avx512.hpp"
#elif defined(__aarch64__)
#include "tinylm/core/system/processors.hpp"
#include "tinylm/tensor/kernel/neon.hpp"
#endif

namespace tinylm {

struct InstructionSet {
  std::string_view name;
  kernel::RowKernels rows;
  std::array<kernel::Kernels, 3> by_format;
  std::array<bool, 3> has_instruction_for = {true, false, false};

  const kernel::Kernels& kernels(Format format) const { return by_format[static_cast<int>(format)]; }
  bool has_dot_product(Format format) const { return has_instruction_for[static_cast<int>(format)]; }

  /// This set with faster kernels for one format.
  InstructionSet extended(std::string_view new_name, Format format, kernel::Kernels faster) const {
    InstructionSet set = *this;
    set.name = new_name;
    set.by_format[static_cast<int>(format)] = faster;
    set.has_instruction_for[static_cast<int>(format)] = true;
    return set;
  }
};

#define TINYLM_INSTRUCTION_SET(set)                                            \
  InstructionSet {                                                             \
    #set, {set::largest, set::exponentiate, set::rotate}, {                    \
      set::kernels<set::F32>, set::kernels<set::Bf16>, set::kernels<set::Int8> \
    }                                                                          \
  }

namespace detail {

/// Intel's bf16 dot product does at most as much in a cycle as its f32 multiply-add, and on Sapphire Rapids
/// and later half as much. So there, widening bf16 is faster, and training in f32 is faster still. The maker
/// decides, and no clock, so that a run can be repeated.
inline void rank_for_intel(std::vector<InstructionSet>& sets) {
  if (sets.back().name == "avx512_bf16") std::swap(sets.back(), sets[sets.size() - 2]);
}

/// Names every kernel, so whoever compiles this compiles them all.
template <class = CompiledIfUsed>
std::vector<InstructionSet> detect_instruction_sets() {
  using namespace kernel;
  std::vector sets = {TINYLM_INSTRUCTION_SET(portable)};
#if defined(__x86_64__)
  __builtin_cpu_init();
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return sets;
  sets.push_back(TINYLM_INSTRUCTION_SET(avx2));
  if (unsigned features = 0, unused = 0;  // clang's builtin does not know this one
      __get_cpuid_count(7, 1, &features, &unused, &unused, &unused) != 0 && (features & bit_AVXVNNI) != 0) {
    sets.push_back(sets.back().extended("avx_vnni", Format::int8,
                                        {avx2::pack<avx2::Int8>, avx2::vnni::multiply<avx2::vnni::DotInt8>}));
  }
  if (!__builtin_cpu_supports("avx512bw") || !__builtin_cpu_supports("avx512dq") ||
      !__builtin_cpu_supports("avx512vl")) {
    return sets;
  }
  sets.push_back(TINYLM_INSTRUCTION_SET(avx512));
  if (!__builtin_cpu_supports("avx512vnni")) return sets;
  sets.push_back(
      sets.back().extended("avx512_vnni", Format::int8,
                           {avx512::pack<avx512::Int8>, avx512::vnni::multiply<avx512::vnni::DotInt8>}));
  if (!__builtin_cpu_supports("avx512bf16")) return sets;
  sets.push_back(
      sets.back().extended("avx512_bf16", Format::bf16, avx512::bf16::kernels<avx512::bf16::DotBf16>));
  if (__builtin_cpu_is("intel")) rank_for_intel(sets);
#elif defined(__aarch64__)
  sets.push_back(TINYLM_INSTRUCTION_SET(neon));
  if (!has_arm_dot_product()) return sets;
  sets.push_back(sets.back().extended("neon_dot", Format::int8,
                                      {neon::pack<neon::Int8>, neon::dot::multiply<neon::dot::DotInt8>}));
#endif
  return sets;
}

#if defined(TINYLM_COMPILED)
TINYLM_EXTERN template std::vector<InstructionSet> detect_instruction_sets<>();
#endif

}  // namespace detail

#undef TINYLM_INSTRUCTION_SET

/// The sets that this CPU can run, slowest first.
inline const std::vector<InstructionSet>& available_instruction_sets() {
  static const std::vector<InstructionSet> available = detail::detect_instruction_sets();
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
  return instruction_set().has_dot_product(Format::bf16) ? Format::bf16 : Format::f32;
}

}  // namespace tinylm
