# Writes the C++ file OUTPUT, which defines firmware_image() as the bytes of the file IMAGE.
file(READ ${IMAGE} digits HEX)
string(REGEX REPLACE "(..)" "0x\\1," bytes "${digits}")
file(WRITE ${OUTPUT} "#include <span>
namespace clfit::accel {
std::span<const std::byte> firmware_image() {
  static constexpr unsigned char bytes[] = {${bytes}};
  return std::as_bytes(std::span(bytes));
}
}
")
