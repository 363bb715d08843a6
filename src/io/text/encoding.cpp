#include "io/text/encoding.hpp"

#include <fmt/format.h>
#include <iconv.h>

#include <cerrno>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "base/bytes.hpp"

namespace clfit::io {

std::optional<Input::Source> recoded_as_utf8(Input& input) {
  using namespace std::string_view_literals;
  const std::string_view mark = input.peek(4);
  const bool is_utf32 = mark == "\xff\xfe\0\0"sv || mark == "\0\0\xfe\xff"sv;
  if (!is_utf32 && !mark.starts_with("\xff\xfe") && !mark.starts_with("\xfe\xff")) return std::nullopt;
  const char* const encoding = is_utf32 ? "UTF-32" : "UTF-16";
  iconv_t opened = ::iconv_open("UTF-8", encoding);
  if (reinterpret_cast<std::intptr_t>(opened) == -1) {
    refuse_at({input.name()}, FindingId::unsupported_format,
              fmt::format("the file is {} text, which this system cannot convert", encoding),
              "save it as UTF-8.");
  }
  return [&input, encoding, converter = std::shared_ptr<void>(opened, ::iconv_close),
          converted = std::string()](std::span<char> target) mutable {
    while (converted.empty() && !input.peek(1).empty()) {
      std::string stored(input.peek(64_KiB));
      converted.resize(2 * stored.size());
      char* from = stored.data();
      char* to = converted.data();
      std::size_t from_bytes = stored.size();
      std::size_t to_bytes = converted.size();
      ::iconv(converter.get(), &from, &from_bytes, &to, &to_bytes);
      if (from == stored.data()) refuse_damaged({input.name()}, fmt::format("it is not valid {}", encoding));
      converted.resize(to - converted.data());
      input.read({stored.data(), from});
    }
    const std::size_t count = converted.copy(target.data(), target.size());
    converted.erase(0, count);
    return count;
  };
}

}  // namespace clfit::io
