#include "io/image/tiff/handle.hpp"

#include <algorithm>
#include <array>
#include <cstdio>
#include <memory>
#include <string_view>
#include <utility>

namespace clfit::io {

template <bool is_warning>
int TiffHandle::on_message(TIFF* /*tiff*/, void* handle, const char* /*module*/, const char* format,
                           va_list values) {
  std::array<char, 256> text{};
  std::vsnprintf(text.data(), text.size(), format, values);
  std::string_view message = text.data();
  // Some start with the file's name, which is empty here.
  if (message.starts_with(": ")) message.remove_prefix(2);
  // The JPEG, fax and PackBits decoders merely warn when they make up pixels, so those warnings count as
  // errors.
  bool is_error = !is_warning;
  for (const char* start :
       {"Corrupt JPEG", "Improper JPEG strip", "Premature", "Line length mismatch", "Discarding"})
    is_error |= message.starts_with(start);
  auto& self = *static_cast<TiffHandle*>(handle);
  if (is_error && self.error_.empty()) self.error_ = message;
  return 1;
}

TiffHandle::TiffHandle(const char* mode, std::uint64_t size_bytes, Transfer transfer)
    : transfer_(std::move(transfer)), size_bytes_(size_bytes) {
  const std::unique_ptr<TIFFOpenOptions, void (*)(TIFFOpenOptions*)> options(TIFFOpenOptionsAlloc(),
                                                                             TIFFOpenOptionsFree);
  if (!options) throw std::bad_alloc();
  TIFFOpenOptionsSetErrorHandlerExtR(options.get(), on_message<false>, this);
  TIFFOpenOptionsSetWarningHandlerExtR(options.get(), on_message<true>, this);
  const TIFFReadWriteProc nothing = [](thandle_t, void*, tmsize_t) -> tmsize_t { return 0; };
  const bool reads = mode[0] == 'r';
  tiff_ = TIFFClientOpenExt(
      "", mode, this, reads ? on_transfer : nothing, reads ? nothing : on_transfer, on_seek,
      [](thandle_t) { return 0; },
      [](thandle_t handle) { return static_cast<TiffHandle*>(handle)->size_bytes_; }, nullptr, nullptr,
      options.get());
}

TiffHandle::~TiffHandle() {
  transfer_ = nullptr;
  if (tiff_ != nullptr) TIFFClose(tiff_);
}

std::string TiffHandle::take_error() {
  if (thrown_) std::rethrow_exception(thrown_);
  return std::exchange(error_, {});
}

tmsize_t TiffHandle::on_transfer(thandle_t handle, void* bytes, tmsize_t size_bytes) {
  auto& self = *static_cast<TiffHandle*>(handle);
  if (!self.transfer_ || self.thrown_) return -1;
  try {
    const auto count =
        static_cast<tmsize_t>(self.transfer_(self.offset_bytes_, static_cast<char*>(bytes), size_bytes));
    self.ran_out_ |= count < size_bytes;
    self.offset_bytes_ += count;
    if (count > 0) self.size_bytes_ = std::max(self.size_bytes_, self.offset_bytes_);
    return count;
  } catch (...) {
    self.thrown_ = std::current_exception();
    return -1;
  }
}

toff_t TiffHandle::on_seek(thandle_t handle, toff_t offset_bytes, int whence) {
  auto& self = *static_cast<TiffHandle*>(handle);
  self.offset_bytes_ = offset_bytes + (whence == SEEK_CUR   ? self.offset_bytes_
                                       : whence == SEEK_END ? self.size_bytes_
                                                            : 0);
  return self.offset_bytes_;
}

}  // namespace clfit::io
