clfit_room(ops
  SOURCES operand_checks.cpp sparse_kernels.cpp sparse_product.cpp
          blur_filter.cpp blur_kernels.cpp blur_pixels.cpp blur_rows.cpp blur_tuning.cpp blur_work.cpp
          gemm_kernels.cpp gemm_product.cpp gemm_sample.cpp gemm_shape.cpp
          gemm_trial.cpp sparse_trial.cpp tuner.cpp tuning.cpp tuning_table.cpp
          column_blocks.cpp converted_product.cpp sliced_ell.cpp sparse_formats.cpp sparse_optimize.cpp
          sparse_matrix.cpp sparse_program.cpp
  USES clfit_run)
clfit_embed(clfit_ops blur_common.cl blur_cpu.cl blur_gpu.cl blur_passes.cl)
clfit_embed(clfit_ops spmv_block.cl spmv_column_blocks.cl spmv_common.cl spmv_cpu.cl
            spmv_gpu.cl spmv_sliced_ell.cl spmv_team.cl spmv_team_rows.cl spmv_team_tiles.cl)
clfit_embed(clfit_ops gemm_common.cl gemm_cpu.cl gemm_direct.cl gemm_gpu_common.cl gemm_hopper.cl
            gemm_tensor_f32.cl gemm_tensor_f64.cl gemm_tiled.cl tuning_defaults.txt)
