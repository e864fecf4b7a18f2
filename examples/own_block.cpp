// A block of one's own, which also mixes in the previous token, as RWKV does. It edits nothing in the
// library.
//   own_block CORPUS FOLDER STEPS     stop it at any time, and start it again to go on
#include <iostream>
#include <tinylm/nn/token_shift.hpp>
#include <tinylm/tinylm.hpp>

using namespace tinylm;

/// x += W · (x of the token before), and then the usual block.
template <class Scalar>
class ShiftBlock {
 public:
  static constexpr const char* name = "shift_block";  // saved models know the class by this

  struct Activations {
    Tensor<Scalar> previous;  // [rows, width]
    Block<Scalar>::Activations block;
  };

  ShiftBlock(ParameterTable<Scalar>& table, const std::string& prefix, const BlockOptions& options)
      : shift_(table, options.attention.width),
        mix_(table, prefix + ".mix", options.attention.width, options.attention.width),
        block_(table, prefix, options) {}

  /// x [rows, width], in place
  void forward(View<Scalar> x, const Segments<Scalar>& segments, Activations& saved, DropoutSeed seed) const {
    auto mixed = Tensor<Scalar>::scratch(x.rows(), x.cols());
    saved.previous.resize(x.rows(), x.cols());
    shift_.forward(x, segments, saved.previous);  // it keeps each sequence's last row in the KV cache
    mix_.forward(saved.previous, mixed);
    add_to<Scalar>(x, mixed);
    block_.forward(x, segments, saved.block, seed);
  }

  void backward(View<Scalar> dx, const Segments<Scalar>& segments, Activations& saved,
                Gradients<Scalar>& gradients, DropoutSeed seed) const {
    block_.backward(dx, segments, saved.block, gradients, seed);
    auto d_previous = Tensor<Scalar>::scratch(dx.rows(), dx.cols()),
         d_branch = Tensor<Scalar>::scratch(dx.rows(), dx.cols());
    mix_.backward(saved.previous, dx, d_previous, gradients);
    shift_.backward(segments, d_previous, d_branch);
    add_to<Scalar>(dx, d_branch);
  }

 private:
  TokenShift<Scalar> shift_;
  Linear<Scalar> mix_;
  Block<Scalar> block_;
};

/// Against finite differences, on a tiny model in double.
double gradient_error() {
  Transformer<double, ShiftBlock> model({.vocab_size = 5, .width = 4, .heads = 2}, InitOptions());
  Batch<double> batch;
  batch.add_example(std::vector{0, 1, 2, 3}, std::vector{1, 2, 3, 4})
      .add_example(std::vector{4, 2}, std::vector{2, 0});
  Workspace<double> workspace;
  Gradients<double> gradients(model.parameters());
  model.loss_and_backward(batch, workspace, gradients);
  return check_gradients(model.parameters(), gradients, [&] { return model.loss(batch, workspace).sum; })
      .relative_error;
}

int main(int argc, char** argv) try {
  if (argc != 4) throw Error("usage: ", argv[0], " CORPUS FOLDER STEPS");
  const double error = gradient_error();
  std::cout << "gradient error " << error << std::endl;

  using Network = Transformer<float, ShiftBlock>;
  auto job = prepare_training<Network>(hold_out(read_corpus(argv[1])), {.steps = std::stoll(argv[3])});
  Run run(argv[2], job, {.resume = true});
  const TrainProgress progress = run.train();
  std::cout << "from step " << run.resumed_from_step() << " to a loss of " << *progress.best_valid_loss
            << "\n";

  const auto model = load<Network>(argv[2]);
  const std::string cached = generate(model, "", {}, {.max_tokens = 100, .seed = 1}).text;
  const std::string uncached =
      generate(model, "", {}, {.max_tokens = 100, .seed = 1, .use_cache = false}).text;
  std::cout << cached << "\nwithout the cache: " << (uncached == cached ? "the same" : uncached) << "\n";
  return error < 1e-6 && uncached == cached ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << "\n";
  return 1;
}
