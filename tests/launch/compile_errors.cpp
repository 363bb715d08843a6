// Arrays that must not compile. The test defines one of the names below, and looks for that mistake's
// message.
#include <vector>

#include "clfit/argument.hpp"

#if defined(BITS)
using Array = std::vector<bool>;
#elif defined(NESTED)
using Array = std::vector<std::vector<float> >;
#elif defined(LIST)
using Array = std::initializer_list<float>;
clfit::Argument pass_temporary() { return clfit::in(Array{1, 2}); }
#elif defined(CONST_VIEW)
using Array = clfit::ConstArrayView;
clfit::Argument pass_as_output(Array& array) { return clfit::out(array); }
#elif defined(UNPROVEN)
struct Array {
  [[nodiscard]] float* data() const;
  [[nodiscard]] std::size_t size() const;
};
#endif

clfit::Argument pass(Array& array) { return clfit::in(array); }
