// Uses each name of the C++ reference of 0.1.0 as that page describes it. It is compiled and linked, not run.
#include <clfit/argument.hpp>
#include <clfit/blur.hpp>
#include <clfit/clfit.hpp>
#include <clfit/element_type.hpp>
#include <clfit/engine.hpp>
#include <clfit/error.hpp>
#include <clfit/gemm.hpp>
#include <clfit/kernel.hpp>
#include <clfit/limits.hpp>
#include <clfit/range.hpp>
#include <clfit/report.hpp>
#include <clfit/sparse.hpp>
#include <clfit/structs.hpp>
#include <clfit/version.hpp>
#include <clfit/views.hpp>
#include <clfit/window.hpp>

#include <iostream>
#include <stop_token>
#include <string>
#include <vector>

namespace reference {

template <class... Values>
void use(const Values&...) {}

struct Pair {
  int key;
  float value;
};
CLFIT_STRUCT(Pair, key, value);

void devices(cl_command_queue queue, cl_mem buffer) {
  using clfit::DeviceType;
  const clfit::DeviceInfo info = clfit::devices()[0];
  use(info.name + info.vendor + info.platform + info.version + info.driver_version, info.type == DeviceType::cpu,
      DeviceType::gpu, DeviceType::accelerator, DeviceType::custom);
  const clfit::Limits limits = info.limits;
  use(limits.memory_bytes, limits.max_alloc_bytes, limits.alignment_bytes, limits.local_memory_bytes,
      limits.constant_buffer_bytes, limits.max_constant_args, limits.max_parameter_bytes,
      limits.max_work_group_items, limits.max_work_item_sizes[0], limits.compute_units, limits.address_bits,
      limits.has_f64, limits.shares_host_memory);
  const clfit::EngineOptions options{.device = "gpu",
                                     .memory_bytes = 1,
                                     .max_alloc_bytes = 1,
                                     .transfer = clfit::Transfer::copy,
                                     .trace = true,
                                     .on_progress = [](std::size_t, std::size_t) {},
                                     .timeout_seconds = 1.5,
                                     .max_launch_seconds = 1.5,
                                     .stop = std::stop_source().get_token()};
  const clfit::Engine engine(options), adopted(queue, options), copy = engine;
  use(adopted, copy, engine.device().name, engine.queue() == queue, clfit::Transfer::automatic);
  std::vector<float> host(4);
  const clfit::DeviceArray<float> zeros(engine, 4), filled(engine, host), own(engine, buffer);
  zeros.write(host);
  filled.read(host);
  host = own.read();
  use(zeros.size(), zeros.handle() == buffer, clfit::DeviceArray<float>::value_type{});
}

void kernels(const clfit::Engine& engine, const std::vector<std::byte>& binary) {
  using namespace clfit::ids;
  const clfit::KernelOptions options{
      .defines = {"A=1"}, .include_folders = {"include"}, .compiler_flags = "-w", .rebase = true};
  const clfit::Kernel kernel(engine, "source", "name", options);
  use(clfit::Kernel::from_file(engine, "k.cl", "name", options), clfit::Kernel::from_binary(engine, binary, "name"),
      clfit::Kernel::built_in(engine, "name"));
  std::vector<float> a(4);
  std::vector<Pair> pairs(4);
  const std::vector<int> table(5);
  std::vector<std::vector<float>> arrays(2);
  clfit::Strips strips(arrays);
  strips.add(a);
  const clfit::DeviceArray<float> resident(engine, strips.size());
  const clfit::Index index = (2 * x + y - z) / 2 + gx * 3 + gy + gz + clfit::entry(table, x + 1);
  const clfit::Subscript subscript = clfit::between(index, index + 2);
  const clfit::Id id = x;
  use(index.constant(), subscript.begin, subscript.end, id.dimension, id.of_group, id == y);
  const clfit::Argument argument = clfit::in(a, all, subscript).shaped({2, 2}).with_flags(1);
  const clfit::Launch launch = kernel.bind(
      clfit::Range{.global = {4, 4}, .local = {2, 2}, .offset = {0, 0}}, argument, 1, 2.5, Pair{}, resident,
      clfit::out(a).merged(clfit::Merge::add), clfit::overwrite(a, x), clfit::inout(pairs, x),
      clfit::replicate(Pair{}), clfit::local_memory(16), clfit::count(x), clfit::count(x, 9),
      clfit::count<unsigned>(y), clfit::start(x), clfit::in(strips, x),
      clfit::in(strips, clfit::Lockstep{.record_elements = 2}));
  const clfit::Event event = launch.enqueue();
  event.wait();
  const cl_event handle = event.handle();
  use(handle, launch.run().slices, launch.verify().slices, clfit::Merge::min, clfit::Merge::max);
}

void types(const clfit::ElementType& type) {
  using enum clfit::TypeKind;
  const clfit::Field& field = type.fields[0];
  use(type.kind == i8, type.size_bytes, type.lanes, type.name, field.name, field.offset_bytes, field.type.kind,
      field.shape, u8, i16, u16, i32, u32, i64, u64, f16, f32, f64, c64, c128, boolean, pointer, record, opaque);
}

void operations(const clfit::Engine& engine) {
  std::vector<double> a(4), b(4);
  const std::vector<long> offsets(3);
  const clfit::DeviceArray<double> resident(engine, 4);
  const clfit::DenseShape shape{.rows = 2, .columns = 2, .layout = clfit::Layout::column_major, .leading_dimension = 2};
  const clfit::GemmOptions<double> options{
      .alpha = 2, .beta = 1, .transpose_a = true, .transpose_b = true, .plain_fma = true};
  clfit::gemm(engine, clfit::DenseView{a, shape}, clfit::DenseView{resident, shape}, {b, shape}, options);

  const clfit::IndexView indices(offsets.data(), offsets.size());
  use(indices.size(), indices.kind(), indices.bytes(), indices[0], clfit::Layout::row_major);
  indices.visit([](const auto* first) { use(*first); });
  const clfit::CsrView<double> csr{
      .rows = 2, .columns = 2, .row_offsets = offsets, .column_indices = indices, .values = a};
  clfit::spmv(engine, csr, a, b, clfit::Scaling<double>{.alpha = 2, .beta = 1});
  clfit::SparseMatrix matrix(engine, csr);
  matrix.multiply(resident, b, {.alpha = 2});
  const clfit::Optimization result = matrix.optimize(clfit::OptimizeOptions{.allow_varying_order = true});
  use(result.format == clfit::SparseFormat::csr, clfit::SparseFormat::sliced_ell, clfit::SparseFormat::column_blocks,
      result.seconds, result.products_to_pay_off.has_value());

  const clfit::ImageShape image{.rows = 2, .columns = 2, .channels = 1, .row_stride_samples = 2};
  clfit::blur(engine, clfit::ImageView(resident, image), clfit::ImageView(b, image),
              clfit::Gaussian{.sigma_x = 1, .sigma_y = 1, .border = clfit::Border::reflect});
  clfit::filter(engine, clfit::ImageView(a, image), clfit::ImageView(b, image),
                clfit::SeparableFilter{.taps_x = {1}, .taps_y = {1}, .border = clfit::Border::mirror});
  use(clfit::Border::nearest, clfit::Border::wrap, clfit::Border::constant);
}

void reports(const clfit::Report& report, const clfit::Error& error) {
  use(report.slices, report.resumed_slices, report.seconds, report.peak_device_bytes, report.uploaded_bytes,
      report.downloaded_bytes, report.kernel == "direct");
  const clfit::DeviceShare& share = report.devices[0];
  use(share.name, share.slices, share.rank, share.failure.empty());
  const clfit::TraceSpan& span = report.trace[0];
  use(span.lane == clfit::TraceSpan::Lane::upload, clfit::TraceSpan::Lane::kernel, clfit::TraceSpan::Lane::download,
      span.name, span.slice, span.device, span.bytes, span.start_seconds, span.end_seconds);
  const clfit::TimeSpent& spent = report.time_spent;
  use(spent.upload_seconds, spent.kernel_seconds, spent.download_seconds, spent.limit == "host");
  const clfit::Finding& finding = report.warnings[0];
  const std::string id = finding.id, fix = finding.fix;
  use(id, fix, finding.id == "does-not-fit", finding.severity == clfit::Severity::warning, clfit::Severity::error);
  std::cout << finding.id << finding.message << finding.fix << finding.where << spent.limit << error.what()
            << clfit::to_string(error.finding()) << clfit::version_string;
  use(error.stage() == clfit::Error::Stage::before_launch, clfit::Error::Stage::running, CLFIT_VERSION_MAJOR,
      CLFIT_VERSION_MINOR, CLFIT_VERSION_PATCH);
}

}  // namespace reference
