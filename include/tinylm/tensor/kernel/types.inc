// The vector types of an instruction set, which has just defined `lanes`.

using Floats = float __attribute__((vector_size(lanes * 4)));
using Cells = std::uint32_t __attribute__((vector_size(lanes * 4)));
using Ints = std::int32_t __attribute__((vector_size(lanes * 4)));
using Shorts = std::int16_t __attribute__((vector_size(lanes * 4)));
