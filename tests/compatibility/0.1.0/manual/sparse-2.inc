clfit::SparseMatrix matrix(engine, a);
const clfit::Optimization result = matrix.optimize({.allow_varying_order = true});
// result.format, result.seconds, result.products_to_pay_off
