// Moves weights between a parameter table and safetensors files.
#pragma once

#include "tinylm/io/weights_reader.hpp"
#include "tinylm/io/weights_writer.hpp"
