#include "clfit/output_files.hpp"

#include <utility>

#include "checkpoint/output_set.hpp"
#include "cluster/rank_coordinator.hpp"

namespace clfit {

OutputFiles::OutputFiles(const Engine& engine, const OutputOptions& options)
    : state_(std::make_shared<detail::OutputSet>(cluster::channel_of(engine), options.resume)) {}

ArrayView OutputFiles::add(const std::filesystem::path& path, const ElementType& type,
                           std::vector<std::size_t> shape, Layout layout) {
  return state_->add(path, {nullptr, type, std::move(shape), layout}, nullptr);
}

ArrayView OutputFiles::add(const std::filesystem::path& path, const ConstArrayView& initial) {
  return state_->add(path, {nullptr, initial.type, initial.shape, initial.layout}, &initial);
}

void OutputFiles::commit() { state_->commit(); }

}  // namespace clfit
