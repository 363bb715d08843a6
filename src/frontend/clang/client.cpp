#include "frontend/clang/client.hpp"

#include "base/error.hpp"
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

}  // namespace

std::shared_ptr<const tree::Unit> parse_with_clang(std::string_view text, const Options& options) {
  const protocol::Message request = request_for(text, options);
  ParserProcess process(parser_path());
  protocol::Message reply = process.exchange(request);
  while (is_question(reply)) reply = process.exchange(answer_to(reply, options));
  if (reply.size() == 4) {
    const bool is_too_large = reply[0] == protocol::too_large_result;
    refuse(is_too_large ? FindingId::source_too_large : FindingId::build_error, reply[1], reply[2], reply[3]);
  }
  auto unit = reply[0] == protocol::unit_result ? tree::decode(reply.back()) : nullptr;
  if (!unit) process.refuse_as_failed("gave a result that cannot be read");
  return unit;
}

}  // namespace clfit::frontend
