// The optional compiled mode, and the mark of a function that it can hold.
//
// With TINYLM_COMPILED, each `TINYLM_EXTERN template ...` promises that compiled.cpp has that instance. That
// file reads the same lines without the `extern`, and so compiles them.
#pragma once

#if !defined(TINYLM_EXTERN)
#define TINYLM_EXTERN extern
#endif

/// Such a line for a function whose template arguments all have defaults, and that has no such overload.
// NOLINTNEXTLINE(bugprone-macro-parentheses): `name` is that of a template
#define TINYLM_COMPILED_FUNCTION(name) TINYLM_EXTERN template decltype(name<>) name<>

namespace tinylm {

/// `template <class = CompiledIfUsed>` stands for `inline` on a function that brings much code with it. An
/// inline function instantiates all that it calls in every file that includes it; a template waits for a
/// call.
struct CompiledIfUsed;

}  // namespace tinylm
