const clfit::CsrView a{rows, columns, row_offsets, column_indices, values};  // Your own arrays; nothing is copied.
clfit::spmv(engine, a, x, y);                                                // Once.

const clfit::SparseMatrix matrix(engine, a);                                 // Many times.
matrix.multiply(x, y, {.alpha = 2, .beta = 1});                              // y = 2 A x + y
matrix.multiply({xs, {columns, 8}}, {ys, {rows, 8}});                        // A block of 8 vectors.
