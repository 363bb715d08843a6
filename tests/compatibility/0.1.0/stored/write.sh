# The commands with which 0.1.0 wrote the JSON files of this folder, and program.bin.
sh examples/accel/make-table.sh units.json
clfit accel pack units.json -o program.bin
clfit accel board units.json --report board-report.json --trace board-trace.json -- true
clfit devices --json >profile.json
clfit check --json check.json --trace check-trace.json -- blocks app
# The second device fails, so that the report has a failure and a warning.
POCL_DEVICES='pthread pthread' OPENCL_LAYERS=$FAULTY_LAYER FAULTY_CRAMPED=1 FAULTY_PACE=50 \
  clfit blur image.npy -o o.npy --sigma 1 --memory 4KiB --device all --report report.json --trace trace.json
