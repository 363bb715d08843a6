#include "clang/library.hpp"

#include <unistd.h>

#include <cstdio>
#include <cstdlib>

namespace clfit::parser {
namespace {

namespace protocol = frontend::protocol;

protocol::Message answer_to(const protocol::Message& question) {
  std::optional<protocol::Message> answer;
  if (protocol::send_message(STDIN_FILENO, question)) answer = protocol::receive_message(STDIN_FILENO);
  if (!answer) std::_Exit(EXIT_FAILURE);
  return std::move(*answer);
}

[[noreturn]] void finish(const protocol::Message& result) {
  std::_Exit(protocol::send_message(STDIN_FILENO, result) ? EXIT_SUCCESS : EXIT_FAILURE);
}

}  // namespace

Request receive_request() {
  constexpr std::ptrdiff_t fixed_parts = 8;
  std::optional<protocol::Message> message = protocol::receive_message(STDIN_FILENO);
  if (!message || std::ssize(*message) < fixed_parts || message->front() != protocol::version) {
    std::fputs("clfit-clang serves only the clfit library that it was built with.\n", stderr);
    std::_Exit(EXIT_FAILURE);
  }
  protocol::Message& parts = *message;
  return {.file_name = parts[1],
          .text = std::move(parts[2]),
          .has_32_bit_addresses = parts[3] == "32",
          .compiler_flags = parts[4],
          .keeps_signatures = parts[5] == "1",
          .is_of_binary = parts[6] == "1",
          .folder_count = std::stoul(parts[7]),
          .defines = {parts.begin() + fixed_parts, parts.end()}};
}

std::optional<Header> ask_for_header(std::size_t folder, const std::string& name) {
  protocol::Message answer =
      answer_to({std::string(protocol::header_question), std::to_string(folder), name});
  if (answer.empty()) return std::nullopt;
  return Header{answer.at(0), answer.at(1), std::move(answer.at(2))};
}

bool ask_device(const std::vector<std::string>& questions, DeviceAnswers& answers) {
  protocol::Message question{std::string(protocol::macros_question)};
  question.insert(question.end(), questions.begin(), questions.end());
  const protocol::Message answer = answer_to(question);
  bool defines_any = false;
  for (std::size_t at = 0; at < questions.size(); ++at) {
    const bool is_defined = !answer.at(at).empty();
    answers[questions[at]] = is_defined ? std::optional(answer[at].substr(1)) : std::nullopt;
    defines_any = defines_any || is_defined;
  }
  return defines_any;
}

void finish_with_unit(std::string encoded_unit) {
  finish({std::string(protocol::unit_result), std::move(encoded_unit)});
}

void refuse_as_wrong(std::string message, std::string fix, std::string where) {
  finish({std::string(protocol::build_error_result), std::move(message), std::move(fix), std::move(where)});
}

void refuse_as_too_large(std::string message, std::string fix, std::string where) {
  finish({std::string(protocol::too_large_result), std::move(message), std::move(fix), std::move(where)});
}

}  // namespace clfit::parser
