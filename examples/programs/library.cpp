#include "library.hpp"

TINYLM_FOR_EACH_TEMPLATE(template, float)
