// Every reader of text gives the same result in every encoding that a byte-order mark can state.
#include <nlohmann/json.hpp>

#include <algorithm>

#include "base/text_encoding.hpp"
#include "files.hpp"
#include "frontend/clang/client.hpp"
#include "io/json/strict_json.hpp"
#include "support/findings.hpp"

namespace clfit::io {
namespace {

using test::expect_finding;
using testing::ElementsAre;
using Encodings = FileTest;

template <class Unit>
std::string units_of(std::basic_string_view<Unit> text, bool is_big_endian) {
  std::string bytes = bytes_of(std::vector(text.begin(), text.end()));
  for (auto unit = bytes.begin(); is_big_endian && unit != bytes.end(); unit += sizeof(Unit))
    std::reverse(unit, unit + sizeof(Unit));
  return bytes;
}

std::vector<std::string> saved_forms(const std::string& utf8, std::u16string_view utf16,
                                     std::u32string_view utf32) {
  return {utf8,
          utf8.substr(3),
          units_of(utf16, false),
          units_of(utf16, true),
          units_of(utf32, false),
          units_of(utf32, true)};
}

/// The compiler does the encoding, so the expected text does not come from iconv.
#define SAVED_FORMS(text) saved_forms("\ufeff" text, u"\ufeff" text, U"\ufeff" text)

TEST_F(Encodings, AFileIsDecodedByItsMark) {
  for (const std::string& bytes : SAVED_FORMS("\u00e9\u6e29\n\ufeff\U0001F600"))
    EXPECT_EQ(decode_text_file(bytes, "a"), "\u00e9\u6e29\n\U0001F600");
  for (const std::string& bytes : SAVED_FORMS("")) EXPECT_EQ(decode_text_file(bytes, "a"), "");
  EXPECT_EQ(decode_text_file("// caf\xe9", "a"), "// caf\xe9");
}

TEST_F(Encodings, AKnownEncodingIsDecodedOrRefused) {
  EXPECT_EQ(decode_text("caf\xe9", "ISO-8859-1"), "caf\u00e9");
  EXPECT_EQ(decode_text(std::string(99, '\x80'), "CP1252").size(), 3 * 99);
  expect_finding("damaged-file", {"k.cl", "UTF-16"}, [] { decode_text_file("\xff\xfez", "k.cl"); });
  expect_finding("damaged-file", {"UTF-16"}, [] { decode_text_file("\xff\xfe\x3d\xd8zz", "k.cl"); });
  expect_finding("unsupported-format", {"RUNES"}, [] { decode_text("a", "RUNES"); });
}

TEST_F(Encodings, ArraysAreTheSameInEach) {
  for (const auto& forms :
       {SAVED_FORMS("\u00e9,\u6e29\r\n1.5,-2\r\n"),
        SAVED_FORMS("%%MatrixMarket matrix array real general\n% \U0001F600\n1 2\n1.5\n-2\n")}) {
    for (const std::string& bytes : forms)
      EXPECT_THAT(values_of<double>(read_array(file(bytes))), ElementsAre(1.5, -2));
  }
  for (const std::string& bytes : SAVED_FORMS(""))
    expect_finding("truncated-file", {}, [&] { read_array(file(bytes)); });
}

TEST_F(Encodings, ASurrogatePairMayStraddleTwoBlocks) {
  std::u16string text = u"\ufeff# x";
  for (int count = 0; count < 40000; ++count) text += count == 20000 ? u"x\U0001F600" : u"\U0001F600";
  EXPECT_THAT(values_of<double>(read_array(file(units_of<char16_t>(text + u"\n7\n", false)))),
              ElementsAre(7));
}

TEST_F(Encodings, JsonIsTheSameInEach) {
  for (const std::string& bytes : SAVED_FORMS("{\"name\": \"\U0001F600\"}"))
    EXPECT_EQ(parse_strict_json({"a.json"}, bytes, FindingId::bad_profile, "").at("name"), "\U0001F600");
}

TEST_F(Encodings, AKernelIsTheSameInEach) {
  for (const std::string& bytes : SAVED_FORMS("#define A \"\U0001F600\"\r\nA"))
    EXPECT_EQ(frontend::parse_with_clang(bytes, {})->text, "#line 2 \"<source>\"\n\"\U0001F600\"\n");
}

}  // namespace
}  // namespace clfit::io
