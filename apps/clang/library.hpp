// The other end of the socket: its request, the questions that it answers, and the ways to finish.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "frontend/clang/protocol.hpp"

namespace clfit::parser {

struct Request {
  std::string file_name;
  std::string text;
  bool has_32_bit_addresses = false;
  std::string compiler_flags;
  bool keeps_signatures = false;
  bool is_of_binary = false;
  std::size_t folder_count = 0;
  std::vector<std::string> defines;
};

struct Header {
  std::string identity;  ///< It is the same for all paths to one file.
  std::string file_name;
  std::string text;
};

/// The expansion of each name or call that the device was asked about, or nothing if it has no such macro.
using DeviceAnswers = std::map<std::string, std::optional<std::string>, std::less<>>;

/// Ends the process with a message if the input is not a request of this version.
Request receive_request();

std::optional<Header> ask_for_header(std::size_t folder, const std::string& name);

/// Adds to `answers`, and returns whether the device defines any of the `questions`.
bool ask_device(const std::vector<std::string>& questions, DeviceAnswers& answers);

/// These send the result and end the process, since no exception may pass through Clang.
[[noreturn]] void finish_with_unit(std::string encoded_unit);
[[noreturn]] void refuse_as_wrong(std::string message, std::string fix, std::string where);
[[noreturn]] void refuse_as_too_large(std::string message, std::string fix, std::string where = {});

}  // namespace clfit::parser
