// Arrays that must not compile. The test defines one of the names below, and looks for that mistake's
// message.
#include <vector>

#include "clfit/argument.hpp"

#if defined(BITS)
using Array = std::vector<bool>;
#elif defined(NESTED)
using Array = std::vector<std::vector<float> >;
#elif defined(UNPROVEN)
struct Array {
  [[nodiscard]] float* data() const;
  [[nodiscard]] std::size_t size() const;
};
#endif

clfit::Argument pass(Array& array) { return clfit::in(array); }
