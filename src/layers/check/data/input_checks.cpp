// Whether what a kernel reads has been written.
#include "base/element_type.hpp"
#include "layers/check/launch/launch.hpp"
#include "rules/arguments.hpp"

namespace clfit::layer {
namespace {

/// One buffer argument of a launch. Offsets count from the argument's start.
class Input {
 public:
  Input(const CheckedLaunch& launch, std::size_t index)
      : launch_(launch),
        index_(index),
        parameter_(launch.facts.parameters[index]),
        memory_(*launch.kernel.arguments[index].memory),
        storage_(*memory_.storage),
        use_(launch.use_of(index)),
        element_bytes_(parameter_.type.size_bytes) {}

  void check() const {
    if (parameter_.reads == Seen::no || state().misses_commands) return;
    if (storage_.written.first_gap(memory_.bytes).empty()) return check_last_upload();
    const Interval written = written_from(0);
    const Interval gap = first_unwritten_read();
    const bool is_one_run = !written.empty() && written_from(written.end).empty();
    const bool is_repeated =
        is_one_run && storage_.last_upload == placed(written) && storage_.last_upload_count > 1;
    const bool is_count =
        is_one_run && !is_repeated && element_bytes_ > 1 && written.size() != element_bytes_ &&
        (written.size() * element_bytes_ == memory_.bytes.size() || is_count_of_reads(written.size()));
    const bool is_surely_missed = written.empty() || (is_count && read_bytes() == 0);
    if (gap.empty() ? !is_surely_missed || !reads_somewhere() : is_padding_of_last_group(gap)) return;
    if (is_written_through_alias()) return;
    if (is_count) return report_count(written.size(), parameter_.type);
    if (const TypeKind kind = parameter_.type.kind;
        is_one_run && !is_repeated && parameter_.type.lanes > 1 && written.size() > element_bytes_ &&
        written.size() * scalar_bytes(kind) == memory_.bytes.size()) {
      return report_count(written.size(), numeric_type(kind));
    }
    if (written.empty()) {
      return launch_.report(
          index_, FindingId::read_before_write, Severity::warning,
          fmt::format("{} is read by the kernel, but nothing has written any of its {} bytes.", name(),
                      memory_.bytes.size()),
          "upload or fill it first, or create it with CL_MEM_COPY_HOST_PTR. A new buffer is not zeroed.");
    }
    const std::uint64_t pitch_bytes = written_from(written.end).begin - written.begin;
    if (!is_one_run && element_bytes_ > 1 && written.size() > element_bytes_ &&
        written.size() * element_bytes_ == pitch_bytes) {
      launch_.report(index_, FindingId::count_not_bytes, Severity::warning,
                     fmt::format("of each row of {1} bytes in {2}, only {0} were written, and {0} is a row's "
                                 "number of elements.",
                                 written.size(), pitch_bytes, name()),
                     fmt::format("give the width of a region in bytes: {}.", pitch_bytes));
    }
    launch_.report(
        index_, FindingId::read_before_write, Severity::warning,
        fmt::format("{} is read at byte {}, but nothing has written bytes {} to {} of its {}.", name(),
                    gap.begin, gap.begin, gap.end, memory_.bytes.size()),
        is_repeated
            ? fmt::format("the same {0} bytes were uploaded {1} times: advance the offset by {0} each time.",
                          written.size(), storage_.last_upload_count)
            : "write all that the kernel reads; offsets and sizes are in bytes.");
  }

 private:
  [[nodiscard]] std::string name() const { return rules::describe_parameter(launch_.facts, index_); }
  [[nodiscard]] Interval placed(Interval run) const {
    return run.shifted(memory_.bytes.begin).within(memory_.bytes);
  }
  [[nodiscard]] Interval relative(Interval run) const { return run.shifted(0 - memory_.bytes.begin); }
  [[nodiscard]] Interval rest_from(std::uint64_t offset) const {
    return {memory_.bytes.begin + offset, memory_.bytes.end};
  }
  [[nodiscard]] Interval written_from(std::uint64_t offset) const {
    return relative(storage_.written.first_in(rest_from(offset)));
  }
  [[nodiscard]] std::uint64_t read_bytes() const { return use_ != nullptr ? use_->reads.hull().size() : 0; }
  [[nodiscard]] bool is_count_of_reads(std::uint64_t size_bytes) const {
    return size_bytes == divide_up(read_bytes(), element_bytes_);
  }

  /// Whether it reads what it cannot have written itself, at offsets that are not known.
  [[nodiscard]] bool reads_somewhere() const {
    if (use_ != nullptr && use_->has_other_first_reads) return true;
    return parameter_.reads == Seen::yes && !parameter_.may_overwrite &&
           (use_ == nullptr || launch_.is_unclear() || use_->has_other_reads);
  }

  /// Returns the bytes from the first that the kernel reads and nothing has written, up to the next that is
  /// written.
  [[nodiscard]] Interval first_unwritten_read() const {
    if (use_ == nullptr) return {};
    const ByteSet& reads = parameter_.may_overwrite ? use_->first_reads : use_->reads;
    const std::vector<Interval> hull{reads.hull()};
    for (const Interval run :
         !parameter_.may_overwrite && launch_.is_solid(index_, false) ? hull : reads.runs()) {
      // A wide read may take in padding, which the kernel then ignores.
      const Interval gap =
          storage_.written.first_gap(placed(run), std::min(run.size(), use_->widest_read_bytes));
      if (!gap.empty()) return relative(storage_.written.first_gap({gap.begin, memory_.bytes.end}));
    }
    return {};
  }

  /// Programs pad a buffer to whole work-groups in place of a bounds check, and ignore what comes of the
  /// padding.
  [[nodiscard]] bool is_padding_of_last_group(Interval gap) const {
    const std::uint64_t item_bytes = read_bytes() / launch_.item_count();
    const std::uint64_t group_bytes = saturating_multiply(launch_.values.local[0], item_bytes);
    return launch_.values.dimensions == 1 && gap.end == memory_.bytes.size() && gap.end == read_bytes() &&
           gap.size() > item_bytes && gap.size() < group_bytes && gap.begin > group_bytes;
  }

  [[nodiscard]] bool is_written_through_alias() const {
    for (std::size_t other = 0; other < launch_.kernel.arguments.size(); ++other) {
      const auto& alias = launch_.kernel.arguments[other].memory;
      if (other != index_ && alias && alias->storage == memory_.storage &&
          alias->bytes.overlaps(memory_.bytes) && launch_.facts.parameters[other].writes != Seen::no) {
        return true;
      }
    }
    return false;
  }

  /// Looks for a short upload over older contents. A program that updates a part on purpose mostly updates
  /// others too.
  void check_last_upload() const {
    const Interval upload = storage_.last_upload;
    if (storage_.last_upload_count != 1 || storage_.has_inner_upload || upload.begin != memory_.bytes.begin)
      return;
    if (element_bytes_ >= 4 && upload.size() > 4 * element_bytes_ && read_bytes() == memory_.bytes.size() &&
        is_count_of_reads(upload.size())) {
      launch_.report(
          index_, FindingId::count_not_bytes, Severity::warning,
          fmt::format("the last upload replaced only the first {0} of the {1} bytes of {2}, and {0} is its "
                      "number of elements.",
                      upload.size(), memory_.bytes.size(), name()),
          fmt::format("if the whole array was meant, pass the size in bytes: {} * sizeof({}) = {}.",
                      upload.size(), opencl_name(parameter_.type), upload.size() * element_bytes_));
    }
  }

  void report_count(std::uint64_t count, const ElementType& type) const {
    launch_.report(index_, FindingId::count_not_bytes, Severity::warning,
                   fmt::format("only {0} of the {1} bytes of {2} were written before the kernel reads it, "
                               "and {0} is its number of elements.",
                               count, memory_.bytes.size(), name()),
                   fmt::format("pass the size in bytes: {} * sizeof({}) = {}.", count, opencl_name(type),
                               count * type.size_bytes));
  }

  const CheckedLaunch& launch_;
  std::size_t index_;
  const Parameter& parameter_;
  const MemoryRecord& memory_;
  const BufferStorage& storage_;
  const frontend::ArrayUse* use_;
  std::uint64_t element_bytes_;
};

}  // namespace

void check_written(const CheckedLaunch& launch, std::size_t index) { Input(launch, index).check(); }

}  // namespace clfit::layer
