// Products as jobs, on typed views and on untyped arrays.
#include <gmock/gmock.h>

#include <complex>
#include <numeric>
#include <stop_token>

#include "clfit/clfit.hpp"
#include "support/findings.hpp"
#include "support/temporary_folder.hpp"

namespace clfit::test {
namespace {

using testing::Each;
using testing::ElementsAre;

template <class Value>
ArrayView untyped(std::vector<Value>& elements, std::vector<std::size_t> shape,
                  Layout layout = Layout::row_major) {
  const TypeKind kind = std::is_same_v<Value, int> ? TypeKind::i32
                        : sizeof(Value) == 4       ? TypeKind::f32
                                                   : TypeKind::f64;
  return {elements.data(), numeric_type(kind), std::move(shape), layout};
}

class ProductJobs : public testing::Test {
 protected:
  /// [[1 0 2], [0 3 4]]
  CsrArrays csr() { return {2, 3, untyped(offsets, {3}), untyped(columns, {4}), untyped(values, {4})}; }

  const Engine engine;
  std::vector<int> offsets{0, 2, 4};
  std::vector<int> columns{0, 2, 1, 2};
  std::vector<float> values{1, 2, 3, 4};
  std::vector<float> dense{1, 0, 2, 0, 3, 4};
  std::vector<float> x{1, 10, 100};
  std::vector<float> y{5, 7};
};

TEST_F(ProductJobs, AVectorIsARowOrAColumnAndIsNeverTransposed) {
  const ArrayView vector = untyped(x, {3});
  gemm_job(engine, untyped(dense, {2, 3}), vector, untyped(y, {2}), {.beta = 1, .transpose_b = true}).run();
  EXPECT_THAT(y, ElementsAre(206, 437));
  gemm_job(engine, vector, untyped(dense, {3, 2}, Layout::column_major), untyped(y, {1, 2}),
           {.transpose_a = true})
      .run();
  EXPECT_THAT(y, ElementsAre(201, 430));
  EXPECT_THAT(gemm_result_shape(vector, vector), ElementsAre());
  gemm_job(engine, vector, vector, untyped(y, {})).run();
  EXPECT_THAT(y, ElementsAre(10101, 430));
}

TEST_F(ProductJobs, ADenseOneIsPlannedStoppedAndRunAgain) {
  const std::vector<float> ones(400, 1);
  std::vector<float> c(10'000, -1);
  const Job job =
      gemm_job(Engine({.memory_bytes = 16384}), {ones, {100, 4}}, {ones, {4, 100}}, {c, {100, 100}});
  const Plan plan = job.plan();
  EXPECT_THAT(plan.axes(), ElementsAre("rows", "columns", "depth"));
  EXPECT_GT(plan.slice_count(), 2);
  std::stop_source stop;
  stop.request_stop();
  expect_finding("stopped", {}, [&] { job.run({.stop = stop.get_token()}); });
  EXPECT_THAT(c, Each(-1));
  const Report report = job.run({.trace = true});
  EXPECT_THAT(c, Each(4));
  EXPECT_EQ(report.slices, plan.slice_count());
  EXPECT_FALSE(report.trace.empty());
}

TEST_F(ProductJobs, ASparseOneUpdatesAnOutputFile) {
  const TemporaryFolder folder;
  OutputFiles files(engine, {.resume = true});
  const ArrayView output = files.add(folder.path() / "y.npy", untyped(y, {2}));
  std::vector<float> ones(3, 1);
  spmv_job(engine, csr(), untyped(ones, {3}), output, {.alpha = 2, .beta = -1}).run({.outputs = &files});
  files.commit();
  const FileArray saved = read_array(folder.path() / "y.npy");
  EXPECT_THAT(std::vector(static_cast<const float*>(saved.data), static_cast<const float*>(saved.data) + 2),
              ElementsAre(1, 7));
}

TEST_F(ProductJobs, ASparseOneFollowsItsMatrix) {
  const CsrView view{2, 3, offsets, columns, values};
  for (const Job& job : {spmv_job(engine, view, x, y), spmv_job(SparseMatrix(engine, view), x, y)}) {
    job.run();
    EXPECT_THAT(y, ElementsAre(201, 430));
    offsets[1] = 1;
    job.run();
    EXPECT_THAT(y, ElementsAre(1, 630));
    offsets[1] = 99;
    expect_finding("invalid-matrix", {"99"}, [&] { std::ignore = job.plan(); });
    expect_finding("invalid-matrix", {"99"}, [&] { job.run(); });
    offsets[1] = 2;
  }
}

TEST_F(ProductJobs, ASparseOneChecksAllOfItsMatrixBeforeItsFirstRun) {
  constexpr std::size_t size = 1 << 18;
  std::vector<int> indices(size + 1);
  std::iota(indices.begin(), indices.end(), 0);
  std::vector<int> diagonal(indices.begin(), indices.end() - 1);
  const std::vector<float> ones(size, 1);
  std::vector<float> result(size);
  const Job job = spmv_job(engine, CsrView{size, size, indices, diagonal, ones}, ones, result);
  diagonal[100'001] = 2'000'000'000;
  expect_finding("invalid-matrix", {"2000000000"}, [&] { job.run(); });
}

TEST_F(ProductJobs, UntypedArraysThatDoNotSuitAreRefused) {
  const ArrayView a = untyped(dense, {2, 3});
  const ArrayView vector = untyped(x, {3});
  const ArrayView result = untyped(y, {2});
  std::vector<double> wide(3);
  const ArrayView null{nullptr, a.type, {3}};
  expect_finding("wrong-element-type", {"B", "f64", "needs f32"},
                 [&] { gemm_job(engine, a, untyped(wide, {3}), result); });
  expect_finding("wrong-element-type", {"A", "i32"},
                 [&] { gemm_job(engine, untyped(offsets, {3}), vector, result); });
  expect_finding("usage", {"B", "null"}, [&] { gemm_job(engine, a, null, result); });
  expect_finding("shape-mismatch", {"(2,)", "C has shape (1, 2)"}, [&] {
    gemm_job(engine, a, vector, untyped(y, {1, 2}));
  });
  expect_finding("shape-mismatch", {"GemmOptions::transpose_b"}, [&] { gemm_job(engine, a, a, result); });
  expect_finding("aliased-arrays", {"B and C"}, [&] { gemm_job(engine, a, vector, untyped(x, {2})); });
  expect_finding("value-out-of-range", {"alpha"},
                 [&] { gemm_job(engine, a, vector, result, {.alpha = 1e60}); });
  expect_finding("size-too-large", {"A"}, [&] {
    gemm_job(engine, untyped(dense, {SIZE_MAX / 2, 3}), vector, result);
  });

  expect_finding("usage", {"x", "null"}, [&] { spmv_job(engine, csr(), null, result); });
  expect_finding("shape-mismatch", {"y has shape (3,)"}, [&] { spmv_job(engine, csr(), vector, vector); });
  expect_finding("shape-mismatch", {"transpose it"}, [&] { spmv_job(engine, csr(), a, result); });
  expect_finding("wrong-element-type", {"alpha"}, [&] {
    spmv_job(engine, csr(), vector, result, {.alpha = {0, 1}});
  });
  CsrArrays bad = csr();
  bad.column_indices = bad.values;
  expect_finding("wrong-element-type", {"column indices"}, [&] { spmv_job(engine, bad, vector, result); });
}

class ProductsOfFiles : public testing::Test {
 protected:
  /// Saves a 1 x 1 matrix that holds a 3.
  std::filesystem::path three_as(TypeKind kind) {
    const double three = 3;
    std::filesystem::path path = folder.path() / (kind_name(kind) + ".npy");
    write_array(path, converted({&three, numeric_type(TypeKind::f64), {1, 1}}, kind));
    return path;
  }

  const Engine engine;
  const TemporaryFolder folder;
  const std::filesystem::path output = folder.path() / "out.npy";
};

TEST_F(ProductsOfFiles, AreInTheWidestTypeUnlessAPrecisionIsChosen) {
  using enum TypeKind;
  const auto kind_of_product = [&](TypeKind matrix, TypeKind x, std::optional<TypeKind> precision = {}) {
    spmv_file_job(engine, three_as(matrix), three_as(x), output, precision).run();
    const ConstArrayView product = converted(read_array(output), c128);
    EXPECT_EQ(*static_cast<const std::complex<double>*>(product.data), 9.0);
    return read_array(output).type.kind;
  };
  EXPECT_EQ(kind_of_product(f32, f16), f32);
  EXPECT_EQ(kind_of_product(f32, i8), f64);
  EXPECT_EQ(kind_of_product(c64, f64), c128);
  EXPECT_EQ(kind_of_product(c128, i64, f32), c64);
  expect_finding("usage", {"f16"}, [&] { kind_of_product(f32, f32, f16); });
}

TEST_F(ProductsOfFiles, TakeFactorsInTheSpellingsOfCAndFortran) {
  const std::filesystem::path three = three_as(TypeKind::f32);
  for (const char* text : {"16", " 0x10u", "16.0f", "1.6D+01"}) {
    std::filesystem::remove(output);
    gemm_file_job(engine, three, three, output, {.addend = three, .alpha = text, .beta = "-1"}).run();
    EXPECT_EQ(*static_cast<const float*>(read_array(output).data), 141);
  }
  expect_finding("value-out-of-range", {"alpha is 16777217"},
                 [&] { gemm_file_job(engine, three, three, output, {.alpha = "16777217"}); });
}

TEST_F(ProductsOfFiles, ArePlannedWithoutAnOutputAndRunManyTimes) {
  const std::filesystem::path three = three_as(TypeKind::f32);
  const FileJob only_planned = gemm_file_job(engine, three, three, "");
  EXPECT_EQ(only_planned.plan().slice_count(), 1);
  EXPECT_EQ(only_planned.description, "1 x 1 times 1 x 1, f32");
  expect_finding("usage", {"no output"}, [&] { only_planned.run(); });

  const FileJob job = spmv_file_job(engine, three, "", output);
  EXPECT_EQ(job.plan().slice_count(), 1);
  OutputFiles files(engine, {.resume = true});
  job.run({.outputs = &files});
  EXPECT_FALSE(std::filesystem::exists(output));
  EXPECT_EQ(check_for_journal(output).value().id, FindingId::journal_unused);
  files.commit();
  EXPECT_FALSE(check_for_journal(output));
  std::filesystem::remove(output);
  job.run();
  EXPECT_EQ(*static_cast<const float*>(read_array(output).data), 3);
}

}  // namespace
}  // namespace clfit::test
