// The subcommands of clfit. Each adds itself to the parser and does its work in a callback.
#pragma once

namespace CLI {
class App;
}

namespace clfit::cli {

/// A callback that ends with a status of its own choice throws CLI::RuntimeError(status).
enum ExitStatus {
  done = 0,
  job_failed = 1,
  refused_before_launch = 2,
  check_found_error = 3,
};

void add_devices_command(CLI::App& app);
void add_spmv_command(CLI::App& app);
void add_blur_command(CLI::App& app);
void add_gemm_command(CLI::App& app);
void add_tune_command(CLI::App& app);
void add_run_command(CLI::App& app);

void add_check_command(CLI::App& app);
void add_explain_command(CLI::App& app);

void add_accel_command(CLI::App& app);

void add_describe_command(CLI::App& app);

}  // namespace clfit::cli
