#include "frontend/tree/encoding.hpp"

namespace clfit::tree {
namespace {

class Decoder {
 public:
  Decoder(std::string_view bytes, Unit& unit) : rest_(bytes), unit_(unit) {}

  bool read_unit() {
    unit_.types.resize(take_count());
    unit_.variables.resize(take_count());
    unit_.nodes.resize(take_count());
    unit_.functions.resize(take_count());
    take(unit_);
    return is_intact_ && rest_.empty();
  }

  template <class... Values>
  void operator()(Values&... values) {
    (take(values), ...);
  }

 private:
  std::uint64_t take_number() {
    std::uint64_t number = 0;
    for (unsigned shift = 0; shift < 64 && !rest_.empty(); shift += 7) {
      const auto byte = static_cast<std::uint8_t>(rest_.front());
      rest_.remove_prefix(1);
      number |= std::uint64_t{byte & 0x7FU} << shift;
      if (byte < 0x80) return number;
    }
    is_intact_ = false;
    return 0;
  }

  /// Each item takes at least a byte.
  std::size_t take_count() {
    const std::uint64_t count = take_number();
    is_intact_ = is_intact_ && count <= rest_.size();
    return is_intact_ ? count : 0;
  }

  template <class Part>
  const Part* take_pointer(const std::deque<Part>& table) {
    const std::uint64_t number = take_number();
    is_intact_ = is_intact_ && number <= table.size();
    return is_intact_ && number != 0 ? &table[number - 1] : nullptr;
  }

  void take(const Type*& type) { type = take_pointer(unit_.types); }
  void take(const Variable*& variable) { variable = take_pointer(unit_.variables); }
  void take(const Node*& node) { node = take_pointer(unit_.nodes); }
  void take(const Function*& function) { function = take_pointer(unit_.functions); }
  void take(double& real) { real = std::bit_cast<double>(take_number()); }
  void take(std::string& text) {
    const std::size_t size = take_count();
    text = rest_.substr(0, size);
    rest_.remove_prefix(size);
  }

  template <class Value>
  void take(Value& value) {
    if constexpr (std::is_scalar_v<Value>) {
      value = static_cast<Value>(take_number());
    } else if constexpr (requires { value.has_value(); }) {
      if (take_number() != 0) take(value.emplace());
    } else if constexpr (requires { value.size(); }) {
      if constexpr (requires { value.capacity(); }) value.resize(take_count());
      for (auto& item : value) take(item);
    } else {
      visit_fields(value, *this);
    }
  }

  std::string_view rest_;
  Unit& unit_;
  bool is_intact_ = true;
};

}  // namespace

std::shared_ptr<const Unit> decode(std::string_view bytes) {
  auto unit = std::make_shared<Unit>();
  return Decoder(bytes, *unit).read_unit() ? unit : nullptr;
}

}  // namespace clfit::tree
