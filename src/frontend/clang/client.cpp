#include "frontend/clang/client.hpp"

#include <fmt/format.h>
#include <sys/stat.h>
#include <algorithm>

#include "base/error.hpp"
#include "base/hash.hpp"
#include "base/host/disk_cache.hpp"
#include "base/text.hpp"
#include "frontend/clang/headers.hpp"
#include "frontend/clang/parser_path.hpp"
#include "frontend/clang/parser_process.hpp"
#include "frontend/tree/encoding.hpp"

namespace clfit::frontend {
namespace {

protocol::Message request_for(std::string_view text, const Options& options) {
  protocol::Message request{std::string(protocol::version),
                            options.file_name,
                            decoded_source(text, options.file_name),
                            std::to_string(options.address_bits),
                            options.compiler_flags,
                            options.keeps_signatures ? "1" : "0",
                            options.is_of_binary ? "1" : "0",
                            std::to_string(header_folders(options).size())};
  request.insert(request.end(), options.defines.begin(), options.defines.end());
  return request;
}

bool is_question(const protocol::Message& message) {
  return message[0] == protocol::header_question || message[0] == protocol::macros_question;
}

protocol::Message answer_to(const protocol::Message& question, const Options& options) {
  if (question.at(0) == protocol::header_question)
    return find_header(options, parsed_number<std::size_t>(question.at(1)).value(), question.at(2));
  protocol::Message answer;
  if (options.device_macros) {
    for (const auto& value : options.device_macros({question.begin() + 1, question.end()}))
      answer.push_back(value ? '=' + *value : "");
  }
  answer.resize(question.size() - 1);
  return answer;
}

/// Another build of clfit-clang may give another tree.
std::string cache_key(const std::filesystem::path& parser, protocol::Message request,
                      const Options& options) {
  struct stat file {};
  stat(parser.c_str(), &file);
  request.push_back(
      fmt::format("{} {} {}.{}", file.st_ino, file.st_size, file.st_ctim.tv_sec, file.st_ctim.tv_nsec));
  request.push_back(options.device_identity);
  return protocol::joined(request);
}

std::string digest_of(const protocol::Message& answer) {
  return std::to_string(hash_of_text(protocol::joined(answer)));
}

/// An entry holds each question with a digest of its answer, and then the tree. The request and the answers
/// are all that clfit-clang knows, so the tree is still right if the questions still get those answers.
std::shared_ptr<const tree::Unit> unit_if_still_right(std::string_view entry, const Options& options) {
  const protocol::Message parts = protocol::split(entry).value_or(protocol::Message());
  if (parts.size() % 2 == 0) return nullptr;
  for (std::size_t at = 0; at + 1 < parts.size(); at += 2) {
    const std::optional<protocol::Message> question = protocol::split(parts[at]);
    if (!question || question->empty()) return nullptr;
    if (question->front() == protocol::macros_question && !options.device_identity.empty()) continue;
    if (digest_of(answer_to(*question, options)) != parts[at + 1]) return nullptr;
  }
  return tree::decode(parts.back());
}

/// A text that Clang refuses goes to the driver, whose compiler runs in this process and may overflow its
/// stack on brackets that are never closed.
void check_bracket_depth(const tree::Unit& unit, const std::string& file_name) {
  constexpr int most_depth = 256;
  for (const std::string_view pair : {"()", "[]", "{}"}) {
    int depth = 0;
    for (const char letter : unit.text) {
      depth = std::max(depth + static_cast<int>(letter == pair[0]) - static_cast<int>(letter == pair[1]), 0);
      if (depth <= most_depth) continue;
      refuse(FindingId::source_too_large,
             fmt::format("in {}, brackets do not match, or nest more than {} deep: {}", file_name, most_depth,
                         unit.parse_error),
             "close each bracket, or split the expression.");
    }
  }
}

}  // namespace

std::shared_ptr<const tree::Unit> parse_with_clang(std::string_view text, const Options& options) {
  const protocol::Message request = request_for(text, options);
  const std::filesystem::path parser = parser_path();
  const DiskCache cache(options.cache_folder.empty() ? "" : options.cache_folder + "/trees", 64_MiB);
  const std::string key = cache_key(parser, request, options);
  if (auto unit = unit_if_still_right(cache.load(key).value_or(""), options)) return unit;

  ParserProcess process(parser);
  protocol::Message entry;
  protocol::Message reply = process.exchange(request);
  while (is_question(reply)) {
    const protocol::Message answer = answer_to(reply, options);
    entry.insert(entry.end(), {protocol::joined(reply), digest_of(answer)});
    reply = process.exchange(answer);
  }
  if (reply.size() == 4) {
    const bool is_too_large = reply[0] == protocol::too_large_result;
    refuse(is_too_large ? FindingId::source_too_large : FindingId::build_error, reply[1], reply[2], reply[3]);
  }
  auto unit = reply[0] == protocol::unit_result ? tree::decode(reply.back()) : nullptr;
  if (!unit) process.refuse_as_failed("gave a result that cannot be read");
  if (!unit->parse_error.empty()) check_bracket_depth(*unit, options.file_name);
  entry.push_back(std::move(reply.back()));
  if (!options.cache_folder.empty()) cache.store(key, protocol::joined(entry));
  return unit;
}

}  // namespace clfit::frontend
