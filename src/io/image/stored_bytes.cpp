#include "io/image/stored_bytes.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/bytes.hpp"

namespace clfit::io {

StoredBytes::StoredBytes(std::unique_ptr<Input> input) : place_{input->name()}, input_(std::move(input)) {
  if (input_->seekable_bytes() == 0) held_ = input_->contents();
  size_bytes_ = held_.owner ? held_.view.size() : input_->seekable_bytes();
}

StoredBytes::StoredBytes(Place place, std::string bytes)
    : place_(std::move(place)), size_bytes_(bytes.size()) {
  const auto owner = std::make_shared<std::string>(std::move(bytes));
  held_ = {*owner, owner};
}

std::string StoredBytes::copy(std::uint64_t offset_bytes, std::uint64_t size_bytes) const {
  std::string bytes(std::min(size_bytes, size_bytes_ - std::min(offset_bytes, size_bytes_)), '\0');
  bytes.resize(read(offset_bytes, bytes));
  return bytes;
}

std::size_t StoredBytes::read(std::uint64_t offset_bytes, std::span<char> target) const {
  if (offset_bytes >= size_bytes_) return 0;
  if (held_.owner) return held_.view.copy(target.data(), target.size(), offset_bytes);
  return input_->read_at(offset_bytes, target);
}

void StoredBytes::read_all(std::uint64_t offset_bytes, void* to, std::size_t size_bytes) const {
  if (read(offset_bytes, {static_cast<char*>(to), size_bytes}) < size_bytes) refuse_cut_off();
}

void StoredBytes::refuse_cut_off(std::string_view where) const {
  refuse_truncated(place_, fmt::format("it ends after {} bytes, {}", size_bytes_, where));
}

std::string_view StoredBytes::view(std::uint64_t offset_bytes, std::size_t size_bytes) {
  if (offset_bytes >= size_bytes_) return {};
  size_bytes = std::min<std::uint64_t>(size_bytes, size_bytes_ - offset_bytes);
  if (offset_bytes < buffer_offset_bytes_ ||
      offset_bytes + size_bytes > buffer_offset_bytes_ + buffer_.size()) {
    buffer_.resize(std::max<std::size_t>(size_bytes, 4_KiB));
    buffer_.resize(read(offset_bytes, buffer_));
    buffer_offset_bytes_ = offset_bytes;
  }
  return std::string_view(buffer_).substr(offset_bytes - buffer_offset_bytes_, size_bytes);
}

}  // namespace clfit::io
