#include "io/text/encoding.hpp"

#include <string>
#include <string_view>

#include "base/bytes.hpp"

namespace clfit::io {

std::optional<Input::Source> decode_text_stream(Input& input) {
  const std::string_view start = input.peek(512);
  const char* const encoding = marked_encoding(start);
  if (encoding == nullptr) {
    input.skip(start.size() - without_byte_order_mark(start).size());
    return std::nullopt;
  }
  return [&input, decoder = TextDecoder(encoding, input.name()),
          text = std::string()](std::span<char> target) mutable {
    while (text.empty() && !input.peek(1).empty()) {
      const std::string_view block = input.peek(64_KiB);
      std::string_view rest = block;
      text = decoder.decode_some(rest);
      input.skip(block.size() - rest.size());
    }
    const std::size_t count = text.copy(target.data(), target.size());
    text.erase(0, count);
    return count;
  };
}

}  // namespace clfit::io
