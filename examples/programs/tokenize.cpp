// tinylm-tokenize: text to ids, ids to text, and training a byte-level BPE.
#include <algorithm>
#include <array>
#include <charconv>
#include <filesystem>
#include <iostream>
#include <string>
#include <string_view>
#include <vector>

#include "reading_flags.hpp"
#include "tinylm/core/file.hpp"
#include "tinylm/io/tokenizer_json.hpp"
#include "tinylm/text/bpe_trainer.hpp"

namespace tinylm {
namespace {

struct Arguments {
  std::string tokenizer;
  std::string file;
  EncodeOptions options;
  Paths corpora;
  ReadingFlags reading;
  Index vocab_size = 0;
  std::string out;
  bool overwrite = false;
};

/// Numbers between white space or commas, or the JSON that `encode --json` prints.
std::vector<TokenId> parse_ids(std::string_view text) {
  const auto separates = [](char c) {
    return c == ' ' || c == ',' || c == '\n' || c == '\r' || c == '\t' || c == '[' || c == ']';
  };
  text = without_byte_order_mark(text);
  auto at = std::find_if_not(text.begin(), text.end(), separates);
  if (at != text.end() && *at == '{') {
    const Index most_values =
        std::ssize(text);  // a long text has more ids than any file of settings has values
    const nlohmann::json ids = parse_json(text, "the input", most_values).value("ids", nlohmann::json());
    if (!ids.is_array()) throw InputError("the JSON object has no list of \"ids\"");
    return parse_ids(ids.dump());
  }
  std::vector<TokenId> ids;
  while (at != text.end()) {
    const std::string_view word(at, std::find_if(at, text.end(), separates));
    const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), ids.emplace_back());
    if (error != std::errc() || end != word.data() + word.size()) {
      throw InputError("item ", ids.size(), ", \"", Utf8Stream().push(word.substr(0, 20)),
                       "\", is not a token id");
    }
    at = std::find_if_not(at + word.size(), text.end(), separates);
  }
  return ids;
}

/// On one line. Streaming them one by one would take longer than encoding them did.
void print_ids(const std::vector<TokenId>& ids) {
  constexpr std::ptrdiff_t longest_id = 12;
  std::array<char, 1 << 16> buffer{};
  char* end = buffer.data();
  for (const TokenId& id : ids) {
    if (&id != ids.data()) *end++ = ' ';
    end = std::to_chars(end, end + longest_id, id).ptr;
    if (end - buffer.data() >= std::ssize(buffer) - longest_id) {
      std::cout << std::string_view(buffer.data(), end);
      end = buffer.data();
    }
  }
  std::cout << std::string_view(buffer.data(), end) << '\n';
}

nlohmann::json encode(const Arguments& arguments, bool wants_json) {
  const auto tokenizer = load_tokenizer(arguments.tokenizer);
  const std::vector<TokenId> ids = tokenizer->encode(read_file_or_input(arguments.file), arguments.options);
  if (wants_json) return {{"ids", ids}};
  print_ids(ids);
  return {};
}

nlohmann::json decode(const Arguments& arguments, bool wants_json) {
  const auto tokenizer = load_tokenizer(arguments.tokenizer);
  const std::string text =
      tokenizer->decode(parse_ids(read_file_or_input(arguments.file)), arguments.options.parse_special);
  if (wants_json) return {{"text", text}};
  std::cout << text;
  return {};
}

/// A byte-level BPE learns from any bytes, so only records and other encodings go through the corpus reader.
Corpus read_keeping_bytes(const CorpusFiles::Read& file, const CorpusOptions& options) {
  if (detail::holds_records(file)) {
    Corpus records(Documents::record);
    detail::add_file(records, file, options);
    return records;
  }
  if (options.encoding != CorpusOptions().encoding)
    return Corpus::from_text(read_text_file(file.path, options.encoding));
  return Corpus::from_text(read_file_or_input(file.path));
}

nlohmann::json train_vocabulary(const Arguments& arguments) {
  const CorpusOptions& options = arguments.reading.options;
  const CorpusFiles files = list_aloud(arguments.corpora, options, "corpus");
  check_output_file(arguments.out, paths_read(files), arguments.overwrite);
  std::vector<Corpus> parts;
  parts.reserve(files.read.size());
  for (const CorpusFiles::Read& file : files.read) parts.push_back(read_keeping_bytes(file, options));
  std::vector<std::string_view> views;
  for (const Corpus& part : parts) {
    for (Index i = 0; i < part.size(); ++i) views.insert(views.end(), {part[i].prompt, part[i].text});
  }
  const BpeTokenizer tokenizer = train_bpe(views, arguments.vocab_size);
  write_file_atomically(arguments.out, tokenizer_to_json(tokenizer).dump(1) + '\n');
  std::cerr << "wrote " << tokenizer.size() << " tokens to " << arguments.out
            << (tokenizer.size() < arguments.vocab_size ? ": the corpus has no more pairs to merge\n" : "\n");
  return {{"vocab_size", tokenizer.size()}};
}

}  // namespace
}  // namespace tinylm

int main(int argc, char** argv) {
  tinylm::Program program("tinylm-tokenize", "Turns text into token ids and back, or trains a tokenizer.");
  program.require_subcommand(1);
  tinylm::Arguments arguments;

  CLI::App* encode = program.add_subcommand("encode", "Print the ids of a text");
  CLI::App* decode = program.add_subcommand("decode", "Print the text of the ids that encode printed");
  for (CLI::App* command : {encode, decode}) {
    command->add_option("TOKENIZER", arguments.tokenizer, "A tokenizer.json or a model folder")->required();
    command->add_option("FILE", arguments.file, "The input; - is standard input")->required();
    command->add_flag("--parse-special", arguments.options.parse_special,
                      "Text such as <eos> stands for that control token");
  }
  encode->add_flag("--allow-unknown", arguments.options.allow_unknown,
                   "Encode a character outside a character vocabulary as <unk>");

  CLI::App* train = program.add_subcommand("train", "Train a byte-level BPE");
  tinylm::add_list(*train, "CORPUS", arguments.corpora,
                   "Files or folders, as for tinylm-train; text is taken byte for byte")
      ->required();
  arguments.reading.add_file_flags(*train);
  train->add_flag("--overwrite", arguments.overwrite, "Replace a file that is already there");
  train->add_option("--vocab-size", arguments.vocab_size, "Tokens in all, 259 or more")->required();
  train->add_option("--out", arguments.out, "The tokenizer.json to write")->required();

  return program.run(argc, argv, [&] {
    if (train->parsed()) return tinylm::train_vocabulary(arguments);
    try {
      return (encode->parsed() ? tinylm::encode : tinylm::decode)(arguments, program.wants_json());
    } catch (const tinylm::InputError& error) {
      throw tinylm::InputError(arguments.file, ": ", error.what());
    }
  });
}
