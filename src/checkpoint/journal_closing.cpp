#include "checkpoint/journal_closing.hpp"

#include <fcntl.h>

#include "checkpoint/journal.hpp"
#include "cluster/wire.hpp"
#include "io/file/descriptor.hpp"
#include "io/file/memory.hpp"

namespace clfit::checkpoint {
namespace {

/// Maps the file. The result is empty unless it is a plain file that can be read.
io::Bytes mapped_if_possible(const std::filesystem::path& path) {
  std::error_code failure;
  const std::uintmax_t size_bytes = std::filesystem::file_size(path, failure);
  if (failure) return {};
  const io::Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  const std::shared_ptr<void> mapping = io::map_file(file.number(), size_bytes, false);
  if (!mapping) return {};
  return {{static_cast<const char*>(mapping.get()), size_bytes}, mapping};
}

}  // namespace

bool ClosedOutput::is_in(const std::filesystem::path& file) const {
  const io::Bytes bytes = mapped_if_possible(file);
  return bytes.view.starts_with(header) && bytes.view.size() - header.size() == data_bytes &&
         hash_of(std::as_bytes(std::span(bytes.view)).last(data_bytes)) == data_hash;
}

std::optional<std::uint64_t> hash_of_tail(const std::filesystem::path& file, std::uint64_t size_bytes) {
  const io::Bytes bytes = mapped_if_possible(file);
  if (bytes.view.size() < size_bytes) return std::nullopt;
  return hash_of(std::as_bytes(std::span(bytes.view)).last(size_bytes));
}

std::string encode_closing(const std::vector<ClosedOutput>& outputs) {
  WireWriter wire;
  for (const ClosedOutput& output : outputs) {
    wire.text(output.path).text(output.header);
    wire.number(output.data_bytes).number(output.data_hash).number(output.replaced_hash);
  }
  return wire.take();
}

std::vector<ClosedOutput> decode_closing(std::string_view bytes) {
  std::vector<ClosedOutput> outputs;
  for (WireReader wire(bytes); !wire.at_end();) {
    outputs.push_back(
        {std::string(wire.text()), std::string(wire.text()), wire.number(), wire.number(), wire.number()});
  }
  return outputs;
}

}  // namespace clfit::checkpoint
