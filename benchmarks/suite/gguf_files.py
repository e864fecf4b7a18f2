"""The models that llama.cpp is timed on. They have random weights, and are kept between runs."""

import sys
from pathlib import Path

from suite.runs import output_of
from suite.setup import PEERS, Setup, package

TYPES = {"int8": "Q8_0", "bf16": "BF16", "f32": "f32"}


def of_shape(setup: Setup, shape: str, weights: str) -> Path:
    path = setup.need("gguf") / f"{shape}-{TYPES[weights]}.gguf"
    if path.exists():
        return path
    package("gguf")
    unfinished = path.with_suffix(".part")
    if weights == "f32":
        output_of(sys.executable, PEERS / "random_gguf.py", shape, unfinished)
    else:
        output_of(
            setup.need("llama", "llama-quantize"), of_shape(setup, shape, "f32"), unfinished, TYPES[weights]
        )
    return unfinished.rename(path)


def gpt2_with_vocabulary(setup: Setup) -> Path:
    """llama-server, unlike llama-bench, cannot run a model that has no tokenizer."""
    path = setup.need("gguf") / "gpt2-Q8_0-with-vocabulary.gguf"
    if path.exists():
        return path
    package("gguf")
    import gguf

    tokenizer = setup.need("gpt2")
    source = gguf.GGUFReader(of_shape(setup, "gpt2", "int8"))
    writer = gguf.GGUFWriter(path.with_suffix(".part"), "gpt2")
    for name, field in source.fields.items():
        if name.startswith("gpt2."):
            writer.add_key_value(name, field.contents(), field.types[0])
    ids = gguf.BpeVocab(tokenizer).vocab
    # It also fails on text that is not UTF-8, which random weights would write. Ġ is a space and Ċ a newline.
    tokens = [t if t.strip("ĠĊ").isascii() else f"word{ids[t]}" for t in sorted(ids, key=ids.__getitem__)]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("gpt-2")
    writer.add_token_list(tokens)
    gguf.SpecialVocab(tokenizer, load_merges=True).add_to_gguf(writer, quiet=True)
    for tensor in source.tensors:
        writer.add_tensor(tensor.name, tensor.data, raw_dtype=tensor.tensor_type)
    for write in (
        writer.write_header_to_file,
        writer.write_kv_data_to_file,
        writer.write_tensors_to_file,
        writer.close,
    ):
        write()
    return path.with_suffix(".part").rename(path)
