#include "io/archive/inflate.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <new>
#include <utility>

#include "base/bytes.hpp"

#define ZLIB_CONST
#include <zlib.h>

namespace clfit::io {

struct Inflater::State {
  Place place;
  Wrapper wrapper;
  Supplier supplier;
  std::string_view pending;
  z_stream stream{};
  bool finished = false;

  bool has_input() {
    if (pending.empty()) pending = supplier();
    return !pending.empty();
  }

  // Parallel compressors write several gzip members in a row, and tapes pad with zeros.
  bool start_next_member() {
    while (wrapper == Wrapper::gzip && has_input()) {
      pending.remove_prefix(std::min(pending.find_first_not_of('\0'), pending.size()));
      if (!pending.empty()) return inflateReset(&stream) == Z_OK;
    }
    return false;
  }

  [[noreturn]] void refuse_stream() const {
    const std::string_view reason = stream.msg != nullptr ? stream.msg : "unknown fault";
    if (reason == "incorrect data check" || reason == "incorrect length check") {
      refuse_damaged(place, "its contents do not match their checksum");
    }
    refuse_damaged(place, fmt::format("its compressed data is not valid ({})", reason));
  }
};

Inflater::Inflater(Place place, Wrapper wrapper, Supplier supplier)
    : state_(std::make_unique<State>(State{std::move(place), wrapper, std::move(supplier)})) {
  const int window_bits = wrapper == Wrapper::gzip   ? MAX_WBITS + 16
                          : wrapper == Wrapper::zlib ? MAX_WBITS
                                                     : -MAX_WBITS;
  if (inflateInit2(&state_->stream, window_bits) != Z_OK) throw std::bad_alloc();
}

Inflater::~Inflater() { inflateEnd(&state_->stream); }

std::size_t Inflater::read(std::span<char> target) {
  State& state = *state_;
  z_stream& stream = state.stream;
  std::size_t filled = 0;
  while (filled < target.size() && !state.finished) {
    state.has_input();
    // zlib counts in 32 bits.
    const auto input_bytes = static_cast<uInt>(std::min<std::size_t>(state.pending.size(), 1_GiB));
    const auto output_bytes = static_cast<uInt>(std::min<std::size_t>(target.size() - filled, 1_GiB));
    stream.next_in = reinterpret_cast<const Bytef*>(state.pending.data());
    stream.avail_in = input_bytes;
    stream.next_out = reinterpret_cast<Bytef*>(target.data() + filled);
    stream.avail_out = output_bytes;
    const int status = inflate(&stream, Z_NO_FLUSH);
    state.pending.remove_prefix(input_bytes - stream.avail_in);
    filled += output_bytes - stream.avail_out;
    if (status == Z_BUF_ERROR) refuse_truncated(state.place, "its compressed data ends early");
    if (status == Z_MEM_ERROR) throw std::bad_alloc();
    if (status != Z_OK && status != Z_STREAM_END) state.refuse_stream();
    state.finished = status == Z_STREAM_END && !state.start_next_member();
  }
  return filled;
}

std::uint32_t checksum_of(std::string_view bytes) {
  return crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
}

}  // namespace clfit::io
