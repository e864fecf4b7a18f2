// The one source of tinylm::compiled. Header-only use needs none of it.
#define TINYLM_EXTERN
#if !defined(TINYLM_COMPILED)
#define TINYLM_COMPILED
#endif
#include "tinylm/tinylm.hpp"
