#include "inspect/attention_plot.hpp"
#include "numeric_support.hpp"
#include "tinylm/tinylm.hpp"

namespace tinylm::test::attention_weights {

TEST_CASE("a head's weights times its values are what the tiles computed") {
  ParameterTable<float> table;
  const Attention<float> attention(
      table, "attention",
      {.width = 8, .heads = 6, .kv_heads = 2, .head_size = 4, .has_query_key_norm = true, .rope_theta = 100});
  table.allocate();
  Random random(1);
  for (Index id = 0; id < table.size(); ++id)
    table[id].assign(random_tensor(table[id].shape.rows, table[id].shape.cols, random));
  Attention<float>::Activations saved;
  Tensor<float> y(70, 8);
  attention.forward(random_tensor(70, 8, random), {70}, saved, y);
  for (Index head = 0; head < 6; ++head) {
    const Tensor<float> mixed(
        attention.weights(saved, head).lazyProduct(saved.qkv.middleCols(32 + head / 3 * 4, 4)));
    CHECK(distance(mixed, saved.heads.output.middleCols(head * 4, 4)) < 1e-4);
  }
}

TEST_CASE("only the head whose queries are zero attends evenly") {
  for (ModelOptions options : model_kinds(16)) {
    options.qkv_bias = false;
    Transformer<float> network(options, InitOptions{});
    Random random(1);
    for (const Index layer : {0, 1}) {
      Parameter<float>& qkv =
          network.parameters()
              [network.parameters().find(message("blocks.", layer, ".attention.qkv.weight"))->id];
      qkv.value = random_tensor(qkv.shape.rows, qkv.shape.cols, random);
      if (layer == 0) qkv.value.middleRows(network.config().head_size, network.config().head_size).setZero();
      qkv.repack();
    }
    const auto even = Matrix<float>::NullaryExpr(
        9, 9, [](Index i, Index j) { return j <= i ? 1 / static_cast<float>(i + 1) : 0; });
    Index visits = 0;
    network.visit_attention(random_tokens(9, 11, random),
                            [&](Index layer, Index head, const Tensor<float>& weights) {
                              CHECK(layer * options.heads + head == visits++);
                              CHECK((distance(weights, even) < 1e-6) == (layer == 0 && head == 1));
                            });
    CHECK(visits == 2 * options.heads);
  }
}

TEST_CASE("any bytes stay text in a drawing") {
  CHECK(escape_svg("月<a b=\"'\">&") == "月&#60;a b=&#34;&#39;&#34;&#62;&#38;");
  CHECK(escape_svg(std::string("\0\n\xFF\uFFFF\xE6\x9C", 8)) == "␀␊���");
  CHECK(token_label(" 月\n\xE6\x9C") == "␣月\\nE69C");
}

TEST_CASE("a plot puts a weight in its query's row and its key's column") {
  const CharTokenizer tokenizer("月<");
  AttentionPlot plot(tokenizer, tokenizer.encode("月<"), 1);
  plot.add_panel("a&b", Matrix<float>{{1, 0}, {0.25F, 0.75F}});
  const std::string svg = plot.svg();
  for (const char* part : {">月</text>", ">&#60;</text>", ">a&#38;b</text>",
                           "<rect x='0' y='16' width='16' height='16' fill-opacity='0.5'/>"}) {
    CHECK_MESSAGE(svg.contains(part), std::string(part));
  }
  CHECK(svg.find("<rect x='16' y='0'") == std::string::npos);
}

}  // namespace tinylm::test::attention_weights
