# Tests of the habits in which real OpenCL runtimes differ from PoCL.
