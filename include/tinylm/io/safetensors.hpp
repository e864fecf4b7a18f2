// The safetensors format, in which Hugging Face models and ours store their weights.
#pragma once

#include "tinylm/io/safetensors_folder.hpp"
#include "tinylm/io/safetensors_reader.hpp"
#include "tinylm/io/safetensors_writer.hpp"
