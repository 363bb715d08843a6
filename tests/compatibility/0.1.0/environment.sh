# One function for each environment variable of 0.1.0. It succeeds if the variable has its meaning.

job() { clfit run next.cl --global 64 --in 'a[x:x+2]=a.npy' --out 'b[x]=o.npy' "$@"; }

CLFIT_DEVICE() {
  POCL_DEVICES='basic pthread' CLFIT_DEVICE=pthread job 2>&1 | grep pthread
  POCL_DEVICES='basic pthread' CLFIT_DEVICE=basic job 2>&1 | grep basic
}

CLFIT_CACHE_DIR() {
  CLFIT_CACHE_DIR=$PWD/cache job
  find cache -type f | grep .
  CLFIT_CACHE_DIR= XDG_CACHE_HOME=$PWD/unused job
  test ! -e unused/clfit
}

XDG_CACHE_HOME() {
  unset CLFIT_CACHE_DIR
  XDG_CACHE_HOME=$PWD/cache job
  find cache/clfit -type f | grep .
}

CLFIT_TUNING_FILE() {
  CLFIT_TUNING_FILE=$PWD/mine.txt clfit tune --show | grep "$PWD/mine.txt"
}

XDG_CONFIG_HOME() {
  unset CLFIT_TUNING_FILE
  XDG_CONFIG_HOME=$PWD/config clfit tune --show | grep "$PWD/config/clfit/tuning.txt"
}

HOME() {
  unset CLFIT_CACHE_DIR CLFIT_TUNING_FILE XDG_CACHE_HOME XDG_CONFIG_HOME
  HOME=$PWD/me clfit tune --show | grep "$PWD/me/.config/clfit/tuning.txt"
  HOME=$PWD/me job
  find me/.cache/clfit -type f | grep .
}

CLFIT_MPI() {
  SLURM_STEP_NUM_TASKS=2 CLFIT_MPI=0 job
}

TMPDIR() {
  (TMPDIR=$PWD/absent clfit check -- true 2>&1 || true) | grep 'error\[check-setup\]'
}

NO_COLOR() {
  on_terminal() { script -qec 'clfit check -- blocks app' /dev/null; }
  unset NO_COLOR
  on_terminal | grep $'\33'
  NO_COLOR=1 on_terminal | grep '^warning\['
}

CLFIT_ALMAIF_OPENCL() {
  touch libpocl.so
  CLFIT_ALMAIF_OPENCL=$PWD/libpocl.so clfit accel board units.json -- printenv OCL_ICD_VENDORS | grep "$PWD/libpocl.so"
}
