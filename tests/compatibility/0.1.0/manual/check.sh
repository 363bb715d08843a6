clfit devices --json > fpga.json        # on the machine with the FPGA
clfit check --like fpga.json -- ./app   # on a laptop
