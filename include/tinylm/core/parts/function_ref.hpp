#pragma once

namespace tinylm {

template <class Signature>
class FunctionRef;

/// A borrowed callable, for parameters. Unlike a template's, the code that takes one is compiled only once,
/// and unlike a std::function it never allocates.
template <class Result, class... Arguments>
class FunctionRef<Result(Arguments...)> {
 public:
  FunctionRef() = default;

  template <class Callable>
  FunctionRef(const Callable& callable)  // implicit, so that callers pass lambdas
      : callable_(&callable), call_([](const void* hidden, Arguments... arguments) -> Result {
          return static_cast<Result>((*static_cast<const Callable*>(hidden))(arguments...));
        }) {}

  Result operator()(Arguments... arguments) const { return call_(callable_, arguments...); }

 private:
  const void* callable_ = nullptr;
  Result (*call_)(const void*, Arguments...) = nullptr;
};

}  // namespace tinylm
