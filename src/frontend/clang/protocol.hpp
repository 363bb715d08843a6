// What the library and clfit-clang say to each other over the socket that is the latter's standard input.
//
// The library sends a request. clfit-clang reads no file and knows no device, so it asks questions, each of
// which gets one answer, and it ends with a result.
//
//   request   version, file name, text, address bits, compiler flags, whether to keep signatures,
//             whether it is a binary's source, number of folders, each -D
//   question  "header", folder, name         answer  nothing, or identity, file name, text
//   question  "macros", each name or call    answer  for each, "" or "=" and its expansion
//   result    "unit", the encoded tree
//   result    "build-error" or "source-too-large", message, fix, where
//
// Folder 0 is that of the program's own file, and the others are searched in their order.
#pragma once

#include <sys/socket.h>

#include <cerrno>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace clfit::frontend::protocol {

/// It changes with the messages and with the encoding of trees.
inline constexpr std::string_view version = "5";

inline constexpr std::string_view header_question = "header";
inline constexpr std::string_view macros_question = "macros";
inline constexpr std::string_view unit_result = "unit";
inline constexpr std::string_view build_error_result = "build-error";
inline constexpr std::string_view too_large_result = "source-too-large";

using Message = std::vector<std::string>;

/// Puts each part after its size.
inline std::string joined(const Message& message) {
  std::string bytes;
  for (const std::string& part : message) {
    const auto size = static_cast<std::uint32_t>(part.size());
    bytes.append(reinterpret_cast<const char*>(&size), sizeof size).append(part);
  }
  return bytes;
}

inline std::optional<Message> split(std::string_view bytes) {
  Message message;
  while (!bytes.empty()) {
    std::uint32_t size = 0;
    if (bytes.size() < sizeof size) return std::nullopt;
    std::memcpy(&size, bytes.data(), sizeof size);
    bytes.remove_prefix(sizeof size);
    if (bytes.size() < size) return std::nullopt;
    message.emplace_back(bytes.substr(0, size));
    bytes.remove_prefix(size);
  }
  return message;
}

inline std::string framed(const Message& message) { return joined({joined(message)}); }

/// Returns false if the other side has gone, and raises no SIGPIPE. A signal handler may call it.
inline bool send_framed(int socket, std::string_view bytes) {
  for (std::size_t at = 0; at < bytes.size();) {
    const ssize_t count = ::send(socket, bytes.data() + at, bytes.size() - at, MSG_NOSIGNAL);
    if (count < 0 && errno != EINTR) return false;
    if (count > 0) at += static_cast<std::size_t>(count);
  }
  return true;
}

inline bool send_message(int socket, const Message& message) { return send_framed(socket, framed(message)); }

/// Returns nothing if the other side has gone, or if the socket's time for receiving has passed.
inline std::optional<Message> receive_message(int socket) {
  const auto receive = [&](char* bytes, std::size_t size) {
    for (std::size_t at = 0; at < size;) {
      const ssize_t count = ::recv(socket, bytes + at, size - at, 0);
      if (count == 0 || (count < 0 && errno != EINTR)) return false;
      if (count > 0) at += static_cast<std::size_t>(count);
    }
    return true;
  };
  std::uint32_t size = 0;
  if (!receive(reinterpret_cast<char*>(&size), sizeof size)) return std::nullopt;
  std::string bytes(size, '\0');
  return receive(bytes.data(), size) ? split(bytes) : std::nullopt;
}

}  // namespace clfit::frontend::protocol
